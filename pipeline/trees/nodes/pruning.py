"""Cost-complexity pruning: a subtree stays only if its splits pay for its leaves."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.trees.data.labeled_rows import LabeledRows
from panelgrove.trees.metrics import MIN_CELL_ROWS, higher_is_better, summarise
from panelgrove.trees.nodes.node import PanelTreeNode
from panelgrove.trees.nodes.routing import predict_nodes, route


def _total_score(node: PanelTreeNode) -> float:
    return sum(below.split_score or 0.0 for below in node.walk())


def _score_per_split(node: PanelTreeNode) -> float:
    return _total_score(node) / (len(node.leaves()) - 1)


def prune(node: PanelTreeNode, alpha: float) -> None:
    """From the bottom up, collapse each subtree that scores at most `alpha` a split."""
    for child in node.children:
        prune(child, alpha)
    if not node.is_leaf and _score_per_split(node) <= alpha * (1 + 1e-12):
        node.collapse()


def pruning_steps(root: PanelTreeNode) -> list[tuple[float, PanelTreeNode]]:
    """Each alpha at which the weakest link goes, and the tree that it leaves. The first is 0."""
    steps = [(0.0, root)]
    while not root.is_leaf:
        alpha = min(_score_per_split(node) for node in root.walk() if not node.is_leaf)
        root = root.copy()
        prune(root, alpha)
        steps.append((alpha, root))
    return steps


def pruning_path(root: PanelTreeNode) -> dict[str, np.ndarray]:
    alphas, trees = zip(*pruning_steps(root), strict=True)
    return {
        "ccp_alphas": np.array(alphas),
        "n_leaves": np.array([len(tree.leaves()) for tree in trees]),
        "total_scores": np.array([_total_score(tree) for tree in trees]),
    }


def tune_alpha(
    root: PanelTreeNode,
    regressors: Sequence[str],
    labeled: LabeledRows,
    metric: str,
    min_rows: int = MIN_CELL_ROWS,
    periods_per_year: float = 1.0,
) -> tuple[float, pl.DataFrame]:
    """The alpha whose tree predicts `labeled` best, the smaller tree on a tie, and the curve."""
    routes = route(root, labeled.column, np.arange(len(labeled.label)))
    curve = []
    for alpha, tree in pruning_steps(root):
        prediction = predict_nodes(tree.leaves(), routes, labeled.column, regressors)
        scores = summarise(
            [metric],
            labeled.label,
            prediction,
            labeled.weights,
            labeled.period,
            min_rows,
            periods_per_year,
        )
        curve.append((alpha, len(tree.leaves()), scores[metric]))
    signed_scores = np.array([higher_is_better(metric, score) for *_, score in curve])
    if np.isnan(signed_scores).all():
        raise InputError(f"The validation rows give no {metric}. Use more rows, or another metric.")
    best = np.flatnonzero(signed_scores >= np.nanmax(signed_scores) - 1e-12)[-1]
    columns = ["ccp_alpha", "n_leaves", f"oos_{metric}"]
    return curve[best][0], pl.DataFrame(curve, columns, orient="row").fill_nan(None)
