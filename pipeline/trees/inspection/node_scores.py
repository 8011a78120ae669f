"""Scoring every node of a fitted tree on labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from panelgrove.numerics.parallel import thread_map
from panelgrove.trees.inspection.node_predictions import NodePredictions
from panelgrove.trees.metrics import MIN_CELL_ROWS, summarise
from panelgrove.trees.nodes.node import PanelTreeNode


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
