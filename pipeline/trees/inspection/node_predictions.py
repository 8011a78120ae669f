"""What each node's own model predicts for the labelled rows that reach it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from panelgrove.trees.data.labeled_rows import LabeledRows
from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.nodes.node import PanelTreeNode
from panelgrove.trees.nodes.routing import Routes, predict_layers, route
from panelgrove.trees.search.node_fitter import predict_rows


@dataclass(frozen=True)
class NodePredictions:
    """`own` has each node's predictions by its id, for its rows in `routes`."""

    root: PanelTreeNode
    labeled: LabeledRows
    routes: Routes
    own: dict[int, np.ndarray]

    @classmethod
    def of(
        cls,
        root: PanelTreeNode,
        regressors: Sequence[str],
        labeled: LabeledRows,
        leaves_only: bool = False,
    ) -> Self:
        routes, nodes = route(root, labeled.column, np.arange(len(labeled.label))), [*root.walk()]
        deepest = max(node.depth for node in nodes)
        layers = [
            [node for node in nodes if node.depth == depth or (node.is_leaf and node.depth < depth)]
            for depth in range(deepest if leaves_only else 0, deepest + 1)
        ]
        predictions = predict_layers(layers, routes, labeled.column, regressors)
        pairs = zip(layers, predictions, strict=True)
        own = {n.node_id: every[routes[n.node_id]] for layer, every in pairs for n in layer}
        return cls(root, labeled, routes, own)

    @classmethod
    def in_sample(cls, root: PanelTreeNode, matrix: RegressionMatrix) -> Self:
        """On the rows of a regression matrix, whose columns need not be built again."""
        routes = route(root, matrix.labeled.column, np.arange(len(matrix.z)))
        own = {n.node_id: predict_rows(n.predictor, matrix, routes[n.node_id]) for n in root.walk()}
        return cls(root, matrix.labeled, routes, own)

    def by_leaves(self) -> np.ndarray:
        """The tree's prediction of every row."""
        prediction = np.empty(len(self.labeled.label))
        for leaf in self.root.leaves():
            prediction[self.routes[leaf.node_id]] = self.own[leaf.node_id]
        return prediction
