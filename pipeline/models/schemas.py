"""The schemas of the tables that the models publish."""

from typing import Any

import polars as pl

from panelgrove.trees.metrics import CLASSIFICATION

FOREST_TABLES = ("forest_scores", "forest_membership")
FOLD_TABLES = (
    *("predictions", "tree_nodes", "tree_mosaic", "tree_pruning", "fitted_models"),
    *("model_coefficients", "frontier_bets", *FOREST_TABLES),
)
_TERM = dict.fromkeys(("term", "feature", "other"), pl.String)


def _floats(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Float64)


MODEL_TABLES: dict[str, dict[str, Any]] = {
    "predictions": {
        "fold": pl.Int64,
        "model": pl.String,
        "timestamp": pl.Date,
        "decision_time": pl.Date,
        "symbol": pl.String,
        **_floats("prediction", "label"),
    },
    "tree_nodes": {
        **dict.fromkeys(("fold", "node_id", "parent_id", "depth"), pl.Int64),
        "rule": pl.String,
        "is_leaf": pl.Boolean,
        "split_feature": pl.String,
        **_floats("split_threshold", "split_score", "p_value"),
        "n_samples": pl.Int64,
        **_floats("train_r2", "train_ic", "train_auc"),
        **dict.fromkeys(("val_samples", "val_periods"), pl.Int64),
        "missing_share": pl.Float64,
        "split_is_rank": pl.Boolean,
        **_floats("val_r2", "val_ic", "val_auc"),
        **_floats("val_subtree_r2", "val_subtree_ic", "val_subtree_auc"),
    },
    "tree_mosaic": {
        "fold": pl.Int64,
        "node_id": pl.Int64,
        "timestamp": pl.Date,
        "window": pl.String,
        "n_obs": pl.Int64,
        **_floats("r2", "rank_ic", "mean_label", *CLASSIFICATION),
    },
    "tree_pruning": {
        "fold": pl.Int64,
        "ccp_alpha": pl.Float64,
        "n_leaves": pl.Int64,
        **_floats("total_score", "tuning_score"),
        "chosen": pl.Boolean,
    },
    "fitted_models": {"fold": pl.Int64, "model": pl.String, "definition": pl.String},
    "model_coefficients": {
        "fold": pl.Int64,
        "model": pl.String,
        "node_id": pl.Int64,
        **_TERM,
        "coefficient": pl.Float64,
    },
    "frontier_bets": {"fold": pl.Int64, **_TERM, **_floats("weight", "share")},
    "forest_scores": {
        **dict.fromkeys(("fold", "n_trees"), pl.Int64),
        "metric": pl.String,
        "oob_score": pl.Float64,
    },
    "forest_membership": {
        "fold": pl.Int64,
        **dict.fromkeys(("timestamp", "decision_time"), pl.Date),
        "symbol": pl.String,
        "membership": pl.Float64,
    },
    "model_scores": {
        "model": pl.String,
        **_floats("ic_mean", "t", "hac_t", "p_value", "p_holm"),
        **_floats("ic_net_of_history", "net_of_history_p"),
        "reason": pl.String,
        "n_periods": pl.Int64,
        "coverage": pl.Float64,
        "baseline": pl.String,
        **_floats("ic_vs_baseline", "vs_baseline_t", "vs_baseline_p", "vs_baseline_p_holm"),
        "vs_baseline_reason": pl.String,
        **_floats("ic_vs_ridge", "vs_ridge_t", "vs_ridge_p"),
        "stopped": pl.Boolean,
    },
    "model_ic": {"model": pl.String, "timestamp": pl.Date, "ic": pl.Float64},
    "recurring_splits": {
        "split_feature": pl.String,
        "n_folds": pl.Int64,
        "share_of_folds": pl.Float64,
        **dict.fromkeys(("n_splits", "n_at_root", "min_depth"), pl.Int64),
        **_floats("median_threshold", "median_p_value"),
    },
}


def conform(name: str, frame: pl.DataFrame | None) -> pl.DataFrame:
    """`frame` in the table's schema, with null for NaN and for the columns that it lacks."""
    schema = MODEL_TABLES[name]
    frames = [pl.DataFrame(schema=schema), *([] if frame is None else [frame])]
    joined = pl.concat(frames, how="diagonal_relaxed")
    return joined.select(*schema).cast(pl.Schema(schema)).fill_nan(None)
