"""The tables that describe a fitted tree."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from panelgrove.panel.panel import Panel
from panelgrove.trees import PanelTreeEngine
from panelgrove.trees.data.labeled_rows import LabeledRows
from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.inspection.mosaic import mosaic_cells
from panelgrove.trees.inspection.node_scores import NodePredictions, score_name, score_nodes
from panelgrove.trees.metrics import CLASSIFICATION

_SHORT_NAMES = {"r2": "r2", "rank_ic": "ic", "auc": "auc"}
_SHOWN = (
    *("node_id", "parent_id", "depth", "rule", "is_leaf", "n_samples"),
    *("split_feature", "split_threshold", "split_score", "p_value"),
)


def coefficients(tree: PanelTreeEngine) -> pl.DataFrame:
    """Each leaf's intercept and slopes."""
    features = [None, *tree.feature_names_]
    rows = [
        (leaf.node_id, feature, coefficient)
        for leaf in tree.get_leaves()
        for feature, coefficient in zip(features, leaf.predictor.coefficients.tolist(), strict=True)
    ]
    schema = {"node_id": pl.Int64, "feature": pl.String, "coefficient": pl.Float64}
    table = pl.DataFrame(rows, schema, orient="row")
    return table.with_columns(term=pl.col("feature").fill_null("intercept"))


@dataclass(frozen=True)
class InSample:
    """What a tree's tables say of its training window, so that the rows need not be kept."""

    nodes: dict[int, dict[str, Any]]
    mosaic: pl.DataFrame
    min_obs: int
    two_class: bool

    @classmethod
    def of(
        cls, tree: PanelTreeEngine, matrix: RegressionMatrix, panel: Panel, min_obs: int
    ) -> Self:
        fitted = NodePredictions.in_sample(tree.root, matrix)
        two_class, missing = panel.spec.variant == "two_class", _missing_shares(fitted, panel)
        metrics = _node_metrics(two_class)
        scores = score_nodes(fitted, metrics, min_obs, subtrees=False)
        nodes = {
            node.node_id: {
                **{name: getattr(node, name) for name in _SHOWN},
                **{
                    f"train_{_SHORT_NAMES[m]}": scores[node.node_id][score_name(m)] for m in metrics
                },
                "missing_share": missing[node.node_id],
                "split_is_rank": None if node.is_leaf else node.split_feature not in panel.fills,
            }
            for node in tree.root.walk()
        }
        return cls(nodes, _mosaic(fitted, "train", two_class, min_obs), min_obs, two_class)

    def beside_validation(
        self, tree: PanelTreeEngine, later: LabeledRows
    ) -> dict[str, pl.DataFrame]:
        """The tables `tree_nodes` and `tree_mosaic`."""
        predicted = NodePredictions.of(tree.root, tree.feature_names_, later)
        metrics, periods = _node_metrics(self.two_class), _scored_periods(predicted, self.min_obs)
        nodes, validation = [], score_nodes(predicted, metrics, self.min_obs)
        for node in self.nodes:
            scores = validation[node]
            record = self.nodes[node] | {
                "val_samples": scores["n_oos"],
                "val_periods": periods[node],
            }
            for metric in metrics:
                short, name = _SHORT_NAMES[metric], score_name(metric)
                record[f"val_{short}"] = scores[name]
                record[f"val_subtree_{short}"] = scores[f"subtree_{name}"]
            nodes.append(record)
        mosaics = [self.mosaic]
        if len(later.label):
            mosaics.append(_mosaic(predicted, "validation", self.two_class, self.min_obs))
        return {
            "tree_nodes": pl.DataFrame(nodes, infer_schema_length=None),
            "tree_mosaic": pl.concat(mosaics).sort("node_id", "timestamp"),
        }


def _node_metrics(two_class: bool) -> list[str]:
    return ["r2", "rank_ic", *(["auc"] if two_class else [])]


def _mosaic(predicted: NodePredictions, window: str, two_class: bool, min_obs: int) -> pl.DataFrame:
    metrics = ["r2", "rank_ic", "mean", *(CLASSIFICATION if two_class else ())]
    cells = mosaic_cells(predicted, metrics, min_obs).rename({"mean": "mean_label"})
    dates = predicted.labeled.dates.gather(cells["period"])
    return cells.with_columns(timestamp=dates, window=pl.lit(window))


def _missing_shares(training: NodePredictions, panel: Panel) -> dict[int, float]:
    """The share of each node's rows that lack a ranked feature of its rule."""
    positions = training.labeled.positions
    lacking = {training.root.node_id: np.zeros(len(positions), dtype=bool)}
    for node in training.root.walk():
        below = lacking[node.node_id]
        if node.split_feature is not None and node.split_feature not in panel.fills:
            ranks = panel.ranks[panel.features.index(node.split_feature)]
            below = below | np.isnan(ranks[positions])
        lacking |= {child.node_id: below for child in node.children}
    return {node: float(lacking[node][its].mean()) for node, its in training.routes.items()}


def _scored_periods(predicted: NodePredictions, min_obs: int) -> dict[int, int]:
    """The dates on which each node has enough rows for an IC."""
    labeled, routes = predicted.labeled, predicted.routes
    period = np.zeros(len(labeled.label), dtype=int) if labeled.period is None else labeled.period
    return {node: int((np.bincount(period[its]) >= min_obs).sum()) for node, its in routes.items()}
