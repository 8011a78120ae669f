"""The `tree` model of one fold: its pruning, and the tables that describe it."""

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.models.estimators import make_tree
from panelgrove.models.preparation import PreparedFold
from panelgrove.trees import PanelTreeEngine
from panelgrove.trees.inspection.mosaic import mosaic_cells
from panelgrove.trees.inspection.node_scores import NodePredictions, score_name, score_nodes
from panelgrove.trees.metrics import CLASSIFICATION
from panelgrove.trees.nodes.pruning import pruning_path, tune_alpha

_SHORT_NAMES = {"r2": "r2", "rank_ic": "ic", "auc": "auc"}


def prune_tree(tree: PanelTreeEngine, prepared: PreparedFold) -> pl.DataFrame:
    """Prune `tree` as the study asks, and return the curve that the choice was made on."""
    alpha = prepared.study.trees.prune
    if alpha == "tuned":
        alpha, curve = _tune(prepared, tree.root.n_samples)
    else:
        curve = _path(tree)
    tree.prune(alpha)
    last_reached = pl.col("ccp_alpha").filter(pl.col("ccp_alpha") <= alpha).max()
    return curve.with_columns(chosen=pl.col("ccp_alpha") == last_reached)


def _path(tree: PanelTreeEngine) -> pl.DataFrame:
    names = {"ccp_alphas": "ccp_alpha", "total_scores": "total_score"}
    return pl.DataFrame(pruning_path(tree.root)).rename(names)


def _tune(prepared: PreparedFold, rows: int) -> tuple[float, pl.DataFrame]:
    """Grow a trial tree on the start of the training window, and score its prunings on the end."""
    study, first, stop = prepared.study, prepared.training.start, prepared.training.stop
    settings, horizon = study.trees, study.label.horizon
    cut = stop - max(1, round(settings.prune_share * (stop - first)))
    if cut - horizon <= first:
        raise InputError(
            f"{stop - first} training periods are too few to tune the pruning. "
            "Lengthen folds.train, or give trees.prune a number."
        )
    trial = make_tree(study).fit_matrix(prepared.regression_matrix(slice(first, cut - horizon)))
    later, metric = prepared.labeled_rows(slice(cut, stop)), settings.prune_metric
    alpha, curve = tune_alpha(trial.root, prepared.regressors, later, metric, study.triage.min_obs)
    # A loss reduction is a sum over rows, where every other score is a mean.
    scale = rows / trial.root.n_samples if settings.criterion == "loss_reduction" else 1.0
    path = _path(trial).with_columns(
        pl.col("ccp_alpha", "total_score") * scale, tuning_score=curve[f"oos_{metric}"]
    )
    return alpha * scale, path


def describe_tree(tree: PanelTreeEngine, prepared: PreparedFold) -> dict[str, pl.DataFrame]:
    """The tables `tree_nodes` and `tree_mosaic`."""
    min_obs, two_class = prepared.study.triage.min_obs, prepared.study.label.variant == "two_class"
    later = prepared.labeled_rows(prepared.validation)
    training = NodePredictions.in_sample(tree.root, prepared.training_matrix)
    validation = NodePredictions.of(tree.root, prepared.regressors, later)
    metrics = ["r2", "rank_ic", *(["auc"] if two_class else [])]
    train = score_nodes(training, metrics, min_obs, subtrees=False)
    val, periods = score_nodes(validation, metrics, min_obs), _scored_periods(validation, min_obs)
    shown = "node_id parent_id depth rule is_leaf split_feature split_threshold split_score p_value"
    nodes, missing = [], _missing_shares(training, prepared)
    for node in tree.root.walk():
        record = {name: getattr(node, name) for name in (*shown.split(), "n_samples")}
        record["val_samples"] = val[node.node_id]["n_oos"]
        record["missing_share"] = missing[node.node_id]
        record["split_is_rank"] = None if node.is_leaf else node.split_feature not in prepared.fills
        record["val_periods"] = periods[node.node_id]
        for metric in metrics:
            short, name = _SHORT_NAMES[metric], score_name(metric)
            record[f"train_{short}"] = train[node.node_id][name]
            record[f"val_{short}"] = val[node.node_id][name]
            record[f"val_subtree_{short}"] = val[node.node_id][f"subtree_{name}"]
        nodes.append(record)

    cell_metrics = ["r2", "rank_ic", "mean", *(CLASSIFICATION if two_class else ())]
    mosaics = []
    for window, predicted in (("train", training), ("validation", validation)):
        if len(predicted.labeled.label):
            cells = mosaic_cells(predicted, cell_metrics, min_obs)
            dates = predicted.labeled.dates.gather(cells["period"])
            mosaics.append(cells.with_columns(timestamp=dates, window=pl.lit(window)))
    mosaic = pl.concat(mosaics).rename({"mean": "mean_label"}).sort("node_id", "timestamp")
    return {"tree_nodes": pl.DataFrame(nodes, infer_schema_length=None), "tree_mosaic": mosaic}


def _missing_shares(training: NodePredictions, prepared: PreparedFold) -> dict[int, float]:
    """The share of each node's rows that lack a ranked feature of its rule."""
    panel, rows = prepared.data.panel, prepared.rows(prepared.training)
    positions = training.labeled.positions
    lacking = {training.root.node_id: np.zeros(len(positions), dtype=bool)}
    for node in training.root.walk():
        below = lacking[node.node_id]
        if node.split_feature is not None and node.split_feature not in prepared.fills:
            ranks = panel.ranks[panel.features.index(node.split_feature), rows]
            below = below | np.isnan(ranks[positions])
        lacking |= {child.node_id: below for child in node.children}
    return {node: float(lacking[node][its].mean()) for node, its in training.routes.items()}


def _scored_periods(predicted: NodePredictions, min_obs: int) -> dict[int, int]:
    """The dates on which each node has enough rows for an IC."""
    labeled, routes = predicted.labeled, predicted.routes
    period = np.zeros(len(labeled.label), dtype=int) if labeled.period is None else labeled.period
    return {node: int((np.bincount(period[its]) >= min_obs).sum()) for node, its in routes.items()}
