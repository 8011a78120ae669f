"""A fitted tree as tables, as text, as Graphviz source and as a picture."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from panelgrove.trees.inspection.node_scores import NodeEvalResult, score_name
from panelgrove.trees.inspection.plots import draw_tree
from panelgrove.trees.metrics import CLASSIFICATION
from panelgrove.trees.nodes.node import PanelTreeNode

if TYPE_CHECKING:
    from panelgrove.trees.fitted_tree import FittedTree

LEAF_FILL, NODE_FILL, EDGE_COLOR = "#DCEBF7", "#FBEBCB", "#566573"


@dataclass(frozen=True)
class _Captions:
    """What is written about a node, in every form of the tree."""

    evaluation: NodeEvalResult | None
    show_child_diff: bool
    metric_keys: Sequence[str] | None

    def lines(self, node: PanelTreeNode) -> list[str]:
        usual = CLASSIFICATION[:3] if "auc" in node.metrics else ("r2", "sharpe")
        keys = self.metric_keys or usual
        scores = [f"{key}={node.metrics[key]:.4f}" for key in keys if key in node.metrics]
        lines = [f"[Leaf {node.node_id}]", ", ".join([*scores, f"n={node.n_samples}"])]
        if not node.is_leaf:
            tested = "" if node.p_value is None else f", p={node.p_value:.3f}"
            lines[0] = f"[Node {node.node_id}] {node.condition()}"
            lines.append(f"Δ={node.split_score:.4g}{tested}")
        if self.evaluation is not None:
            own = self.evaluation.per_node_metrics[node.node_id]
            lines += [f"OOS {m}={_signed(own[score_name(m)])}" for m in self.evaluation.metrics]
            lines.append(f"OOS n={own['n_oos']}")
        return lines

    def differences(self, node: PanelTreeNode) -> list[str]:
        if node.is_leaf or self.evaluation is None or not self.show_child_diff:
            return []
        left, right = (self.evaluation.per_node_metrics[child.node_id] for child in node.children)
        return [
            f"L - R {metric}={_signed(left[score_name(metric)] - right[score_name(metric)])}"
            for metric in self.evaluation.metrics
        ]

    def box(self, node: PanelTreeNode) -> str:
        return "\n".join(self.lines(node) + self.differences(node))


class NodeReporter:
    """A view of a fitted tree as tables, text, Graphviz source or a picture.

    A method's `evaluation`, from `engine.evaluate`, adds out-of-sample scores to it.

    Parameters
    ----------
    engine
        The fitted `PanelTreeEngine`.

    Examples
    --------
    >>> text = NodeReporter(PanelTreeEngine().fit(X, y)).print_tree()
    """

    def __init__(self, engine: "FittedTree") -> None:
        self.engine = engine

    def summary(self) -> Any:
        return self.engine.get_node_report()

    def leaf_summary(self) -> Any:
        return self.engine.report(self.engine.get_leaves())

    def print_tree(
        self,
        node: PanelTreeNode | None = None,
        evaluation: NodeEvalResult | None = None,
        show_child_diff: bool = False,
        metric_keys: Sequence[str] | None = None,
    ) -> str:
        """The tree, or the subtree at `node`, as text. The first child is the left one."""
        captions = _Captions(evaluation, show_child_diff, metric_keys)

        def lines(node: PanelTreeNode, branch: str, indent: str) -> Iterator[str]:
            yield branch + " | ".join(captions.lines(node))
            if differences := captions.differences(node):
                yield f"{indent}│ ↳ {', '.join(differences)}"
            if node.left and node.right:
                yield from lines(node.left, f"{indent}├── ", f"{indent}│   ")
                yield from lines(node.right, f"{indent}└── ", f"{indent}    ")

        return "\n".join(lines(node or self.engine.root, "", ""))

    def to_graphviz(
        self,
        evaluation: NodeEvalResult | None = None,
        show_child_diff: bool = False,
        leaf_fill: str = LEAF_FILL,
        node_fill: str = NODE_FILL,
        edge_color: str = EDGE_COLOR,
        font_name: str = "Helvetica",
        metric_keys: Sequence[str] | None = None,
    ) -> str:
        """The tree as DOT source."""
        captions = _Captions(evaluation, show_child_diff, metric_keys)
        font = f"fontname={_quoted(font_name)}"
        lines = [
            f'node [shape=box, style="rounded,filled", {font}];',
            f"edge [color={_quoted(edge_color)}, {font}];",
        ]
        for node in self.engine.root.walk():
            label, fill = _quoted(captions.box(node)), leaf_fill if node.is_leaf else node_fill
            lines.append(f"n{node.node_id} [label={label}, fillcolor={_quoted(fill)}];")
            for child, answer in zip(node.children, ("yes", "no"), strict=False):
                lines.append(f"n{node.node_id} -> n{child.node_id} [label={answer}];")
        return "\n".join(["digraph PanelTree {", *(f"  {line}" for line in lines), "}"])

    def plot_tree(
        self,
        evaluation: NodeEvalResult | None = None,
        show_child_diff: bool = False,
        title: str = "Panel tree",
        leaf_color: str = LEAF_FILL,
        node_color: str = NODE_FILL,
        text_color: str = "#1C2833",
        figsize: tuple[float, float] | None = None,
        save_path: str | Path | None = None,
        metric_keys: Sequence[str] | None = None,
    ) -> tuple[Any, Any]:
        """The tree drawn with matplotlib, as its figure and axes."""
        captions = _Captions(evaluation, show_child_diff, metric_keys)
        boxes = {
            node: (captions.box(node), leaf_color if node.is_leaf else node_color)
            for node in self.engine.root.walk()
        }
        return draw_tree(boxes, title, text_color, EDGE_COLOR, figsize, save_path)


def _signed(score: float) -> str:
    return "n/a" if math.isnan(score) else f"{score:+.4f}"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return '"' + escaped.replace("\n", "\\n") + '"'
