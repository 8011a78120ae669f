"""Scoring every node of a fitted tree on labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from panelgrove.numerics.parallel import thread_map
from panelgrove.trees.data.labeled_rows import LabeledRows
from panelgrove.trees.metrics import MIN_CELL_ROWS, summarise
from panelgrove.trees.nodes.node import PanelTreeNode
from panelgrove.trees.nodes.routing import predict_layers, route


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
    """

    per_node_df: Any
    per_node_metrics: dict[int, dict[str, float]]
    leaf_assignments: np.ndarray
    metrics: tuple[str, ...]


def score_name(metric: str) -> str:
    return "oos_rank_ic_mean" if metric == "rank_ic" else f"oos_{metric}"


def score_nodes(
    root: PanelTreeNode,
    regressors: Sequence[str],
    labeled: LabeledRows,
    metrics: Sequence[str],
    min_rows: int = MIN_CELL_ROWS,
    subtrees: bool = True,
    periods_per_year: float = 1.0,
) -> dict[int, dict[str, float]]:
    routes = route(root, labeled.column, np.arange(len(labeled.label)))
    nodes = list(root.walk())
    layers = [
        [node for node in nodes if node.depth == depth or (node.is_leaf and node.depth < depth)]
        for depth in range(max(node.depth for node in nodes) + 1)
    ]
    predictions = predict_layers(layers, routes, labeled.column, regressors)

    def score(node: PanelTreeNode) -> dict[str, float]:
        rows = routes[node.node_id]
        label, weights = labeled.label[rows], labeled.weights[rows]
        period = None if labeled.period is None else labeled.period[rows]

        def by(prediction: np.ndarray) -> dict[str, float]:
            scores = summarise(
                metrics, label, prediction[rows], weights, period, min_rows, periods_per_year
            )
            return {score_name(metric): value for metric, value in scores.items()}

        own = by(predictions[node.depth])
        subtree = {} if not subtrees else own if node.is_leaf else by(predictions[-1])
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
