"""The `tree` model of one fold: its pruning, and the tables that describe it."""

import polars as pl

from panelgrove.errors import InputError
from panelgrove.models.estimators import make_tree
from panelgrove.models.fold_data import FoldInputs
from panelgrove.trees import PanelTreeEngine
from panelgrove.trees.metrics import CLASSIFICATION
from panelgrove.trees.mosaic import mosaic_cells
from panelgrove.trees.node_scores import score_name, score_nodes
from panelgrove.trees.pruning import pruning_path, tune_alpha
from panelgrove.trees.sample import Sample

_SHORT_NAMES = {"r2": "r2", "rank_ic": "ic", "auc": "auc"}


def prune_tree(tree: PanelTreeEngine, inputs: FoldInputs) -> pl.DataFrame:
    """Prune `tree` as the study asks, and return the curve that the choice was made on."""
    alpha = inputs.study.trees.prune
    if alpha == "tuned":
        alpha, curve = _tune(inputs, tree.root.n_samples)
    else:
        curve = _path(tree)
    tree.prune(alpha)
    last_reached = pl.col("ccp_alpha").filter(pl.col("ccp_alpha") <= alpha).max()
    return curve.with_columns(chosen=pl.col("ccp_alpha") == last_reached)


def _path(tree: PanelTreeEngine) -> pl.DataFrame:
    names = {"ccp_alphas": "ccp_alpha", "total_scores": "total_score"}
    return pl.DataFrame(pruning_path(tree.root)).rename(names)


def _tune(inputs: FoldInputs, rows: int) -> tuple[float, pl.DataFrame]:
    """Grow a trial tree on the start of the training window, and score its prunings on the end."""
    study, first, stop = inputs.study, inputs.training.start, inputs.training.stop
    settings, horizon = study.trees, study.label.horizon
    cut = stop - max(1, round(settings.prune_share * (stop - first)))
    if cut - horizon <= first:
        raise InputError(
            f"{stop - first} training periods are too few to tune the pruning. "
            "Lengthen folds.train, or give trees.prune a number."
        )
    trial = make_tree(study).fit_design(inputs.design(slice(first, cut - horizon)))
    later, metric = inputs.sample(slice(cut, stop)), settings.prune_metric
    alpha, curve = tune_alpha(trial.root, inputs.regressors, later, metric, study.triage.min_obs)
    # A loss reduction is a sum over rows, where every other score is a mean.
    scale = rows / trial.root.n_samples if settings.criterion == "loss_reduction" else 1.0
    path = _path(trial).with_columns(
        pl.col("ccp_alpha", "total_score") * scale, tuning_score=curve[f"oos_{metric}"]
    )
    return alpha * scale, path


def describe_tree(
    tree: PanelTreeEngine, inputs: FoldInputs, training: Sample
) -> dict[str, pl.DataFrame]:
    min_obs, two_class = inputs.study.triage.min_obs, inputs.study.label.variant == "two_class"
    samples = {"train": training, "validation": inputs.sample(inputs.validation)}
    metrics = ["r2", "rank_ic", *(["auc"] if two_class else [])]
    train, val = (
        score_nodes(
            tree.root, inputs.regressors, sample, metrics, min_obs, subtrees=name != "train"
        )
        for name, sample in samples.items()
    )
    shown = "node_id parent_id depth rule is_leaf split_feature split_threshold split_score p_value"
    nodes = []
    for node in tree.root.walk():
        record = {name: getattr(node, name) for name in (*shown.split(), "n_samples")}
        record["val_samples"] = val[node.node_id]["n_oos"]
        for metric in metrics:
            short, name = _SHORT_NAMES[metric], score_name(metric)
            record[f"train_{short}"] = train[node.node_id][name]
            record[f"val_{short}"] = val[node.node_id][name]
            record[f"val_subtree_{short}"] = val[node.node_id][f"subtree_{name}"]
        nodes.append(record)

    cell_metrics = ["r2", "rank_ic", "mean", *(CLASSIFICATION if two_class else ())]
    mosaics = []
    for window, sample in samples.items():
        if len(sample.label):
            cells = mosaic_cells(tree, sample, cell_metrics, min_obs)
            dates = sample.dates.gather(cells["period"])
            mosaics.append(cells.with_columns(timestamp=dates, window=pl.lit(window)))
    mosaic = pl.concat(mosaics).rename({"mean": "mean_label"}).sort("node_id", "timestamp")
    return {"tree_nodes": pl.DataFrame(nodes, infer_schema_length=None), "tree_mosaic": mosaic}
