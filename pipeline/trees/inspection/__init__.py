"""Reading a fitted tree: its nodes' scores, its mosaic, and the tree as text or a picture."""

from panelgrove.trees.inspection.layout import tree_layout
from panelgrove.trees.inspection.mosaic import MosaicVisualizer
from panelgrove.trees.inspection.node_scores import NodeEvalResult
from panelgrove.trees.inspection.reporter import NodeReporter

__all__ = ["MosaicVisualizer", "NodeEvalResult", "NodeReporter", "tree_layout"]
