"""Each node's predictions and scores on labelled rows, and the same metrics for any predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.frames import as_floats
from panelgrove.trees.data.labeled_rows import LabeledRows
from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.leaves.logit import check_two_class
from panelgrove.trees.metrics import MIN_CELL_ROWS, summarise
from panelgrove.trees.nodes.node import PanelTreeNode
from panelgrove.trees.nodes.routing import Routes, predict_layers, route
from panelgrove.trees.parameters import check_number
from panelgrove.trees.search.node_fitter import predict_rows


@dataclass(frozen=True)
class NodePredictions:
    """Each node's predictions of the rows that reach it: `own` by its id, for its `routes`."""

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


@dataclass(frozen=True)
class NodeEvalResult:
    """The scores of every node of a tree on the rows given to `evaluate`.

    `oos_*` scores a node's own model on its rows, and `subtree_oos_*` the leaves below it.

    Parameters
    ----------
    per_node_df
        One row for each node, as the kind of frame that was scored.
    per_node_metrics
        Each node's scores, by its id.
    leaf_assignments
        The id of each row's leaf.
    metrics
        The metrics that were computed.

    Examples
    --------
    >>> result = PanelTreeEngine().fit(X, y).evaluate(X, y, metrics=["r2"])
    >>> r2_of_the_tree = result.per_node_metrics[0]["subtree_oos_r2"]
    """

    per_node_df: Any
    per_node_metrics: dict[int, dict[str, float]]
    leaf_assignments: np.ndarray
    metrics: tuple[str, ...]

    def _repr_html_(self) -> str:
        return self.per_node_df._repr_html_()


def score_name(metric: str) -> str:
    return "oos_rank_ic_mean" if metric == "rank_ic" else f"oos_{metric}"


def score_nodes(
    predicted: NodePredictions,
    metrics: Sequence[str],
    min_rows: int = MIN_CELL_ROWS,
    subtrees: bool = True,
    periods_per_year: float = 1.0,
) -> dict[int, dict[str, float]]:
    """Each node's scores by its id: of its own model and, with `subtrees`, of its leaves."""
    labeled, nodes = predicted.labeled, list(predicted.root.walk())
    by_leaves = predicted.by_leaves() if subtrees else None

    def score(node: PanelTreeNode) -> dict[str, float]:
        rows = predicted.routes[node.node_id]
        label, weights = labeled.label[rows], labeled.weights[rows]
        period = None if labeled.period is None else labeled.period[rows]

        def by(prediction: np.ndarray) -> dict[str, float]:
            scores = summarise(
                metrics, label, prediction, weights, period, min_rows, periods_per_year
            )
            return {score_name(metric): value for metric, value in scores.items()}

        own = by(predicted.own[node.node_id])
        subtree = {} if by_leaves is None else own if node.is_leaf else by(by_leaves[rows])
        return {"n_oos": len(rows), **own} | {f"subtree_{k}": v for k, v in subtree.items()}

    return dict(zip((node.node_id for node in nodes), thread_map(score, nodes), strict=True))


def scores_table(
    nodes: Sequence[PanelTreeNode], scores: dict[int, dict[str, float]], metrics: Sequence[str]
) -> pl.DataFrame:
    records = []
    for node in nodes:
        record = {
            "node_id": node.node_id,
            "depth": node.depth,
            "is_leaf": node.is_leaf,
            "split_feature": node.split_feature,
            "split_threshold": np.nan if node.is_leaf else node.split_threshold,
            "train_r2": node.metrics["r2"],
            **scores[node.node_id],
        }
        for metric in metrics:
            name = score_name(metric)
            left, right = [scores[child.node_id][name] for child in node.children] or [np.nan] * 2
            record |= {f"left_{name}": left, f"right_{name}": right}
            record[f"delta_oos_{metric}"] = left - right
        records.append(record)
    return pl.DataFrame(records, schema_overrides={"split_feature": pl.String}).fill_nan(None)


def evaluate_regression(y_true: Any, y_pred: Any, weights: Any = None) -> dict[str, float]:
    """The weighted `r2` and `mse` of predictions, and `n_samples`. No rows score NaN.

    Example:
        >>> evaluate_regression([1, 2, 3], [1, 2, 4])["r2"]
        0.5
    """
    label, prediction = _read(y_true=y_true, y_pred=y_pred)
    weights = np.ones(len(label)) if weights is None else _read(y_true=label, weights=weights)[1]
    if len(label) and (weights.min() < 0 or weights.max() == 0):
        raise InputError("weights are negative, or all zero. Give some rows a positive weight.")
    return summarise(("r2", "mse"), label, prediction, weights, None) | {"n_samples": len(label)}


def evaluate_classification(y_true: Any, y_proba: Any, threshold: float = 0.5) -> dict[str, float]:
    """The `precision` and `f1` at `threshold`, `auc`, `logloss` and `n_samples` of predictions.

    `y_proba` is the probability of class 1. With one class only, `auc` is NaN.

    Example:
        >>> evaluate_classification([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])["auc"]
        0.75
    """
    label, probability = _read(y_true=y_true, y_proba=y_proba)
    check_two_class(label)
    check_number("threshold", threshold, 0, 1)
    called, weights = (probability >= threshold).astype(float), np.ones(len(label))
    return (
        summarise(("precision", "f1"), label, called, weights, None)
        | summarise(("auc", "logloss"), label, probability, weights, None)
        | {"n_samples": len(label)}
    )


def _read(**given: Any) -> list[np.ndarray]:
    first, second = arrays = [as_floats(values, name) for name, values in given.items()]
    names = " and ".join(given)
    if first.ndim != 1 or first.shape != second.shape:
        raise InputError(f"{names} do not align. Give one value of each for every row.")
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise InputError(f"{names} must be finite. Drop the rows that are missing or infinite.")
    return arrays
