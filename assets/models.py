"""Panel trees and their baseline, fitted in each fold and scored across folds."""

from typing import TYPE_CHECKING, Any

import polars as pl

from panelgrove.assets.ranks import load_ranked
from panelgrove.assets.regimes import decision_times
from panelgrove.cache.capacity import folds_at_once
from panelgrove.cache.pool import Pool
from panelgrove.cache.stage import Build, Check, Stage, once
from panelgrove.errors import GuardError
from panelgrove.panel.columns import feature_names

if TYPE_CHECKING:
    from panelgrove.models import Job

SETTINGS = ("trees", "models", "label", "panel.frequency", "triage.min_obs")

AS_OF = Check(
    "one_to_one_regime_join",
    "Each date gets one regime value, from no later than its decision time.",
    GuardError,
)


def _panel_trees(builds: list[Build], pool: Pool) -> None:
    from panelgrove.models import fold_tables, plan_jobs

    study, jobs = builds[0].study, plan_jobs(builds[0].study)
    states = [_states(build) for build in builds]
    work = [(build, s, job) for build, s in zip(builds, states, strict=True) for job in jobs]
    results = pool.map(_run, work, at_once=min(map(_at_once, builds)))
    for position, build in enumerate(builds):
        own = results[position * len(jobs) : (position + 1) * len(jobs)]
        tables = fold_tables(own, build.fold, study)
        build.draft.write(**tables)
        splits = tables["tree_nodes"]["split_feature"].drop_nulls()
        build.draft.figures = {"splits": len(splits), "split on": ", ".join(splits)}


def _at_once(build: Build) -> int:
    table, fold = build.entry("labeled_panel").tables["labeled_panel"], build.fold
    rows = sum(part.rows for part in table.parts if part.overlaps(fold.train_start, fold.val_end))
    return folds_at_once(rows, len(feature_names(table.columns)))


def _states(build: Build) -> pl.DataFrame | None:
    """The market's split variables, as each of the fold's dates knew them."""
    from panelgrove.regimes import as_of, indicator_columns

    if build.study.market is None:
        build.check(AS_OF, None)
        return None
    columns = indicator_columns(build.study.trees.indicators)
    daily = build.read("regime_probabilities").select("timestamp", "p_volatile")
    daily = daily.join(
        build.read("market_features").select("timestamp", *columns),
        on="timestamp",
        maintain_order="left",
    )
    decisions = decision_times(build.read("folds", "calendar"), build.fold)
    states = as_of(daily, decisions, build.study)
    late = states.filter(pl.col("observed") > pl.col("decision_time"))
    sound = late.is_empty() and states["timestamp"].equals(decisions["timestamp"])
    problem = (
        f"Fold {build.fold.fold} has {states.height} regime values for {decisions.height} dates, "
        f"and {late.height} come from after the decision time. {GuardError.REMEDY}"
    )
    build.check(AS_OF, None if sound else problem)
    return states.drop("decision_time", "observed")


def _run(work: tuple[Build, pl.DataFrame | None, "Job"]) -> Any:
    from panelgrove.models import FoldData, run_job

    build, states, job = work
    fold, entry = build.fold, build.entry("labeled_panel")
    data = FoldData(
        panel=load_ranked(entry, fold.train_start, fold.val_end),
        fold=fold,
        triage=build.read("fold_triage"),
        states=states,
        returns=_past_returns(build) if build.study.trees.needs_returns else None,
    )
    return run_job(data, job, build.study)


def _past_returns(build: Build) -> pl.DataFrame:
    """Single-period returns where the file has them, or else labels from when they are known."""
    entry = build.entry("labeled_panel")
    if "returns" in entry.tables:
        return entry.read("returns", ["symbol", "period", "value"])
    labels = entry.read("labeled_panel", ["symbol", "period", "label"]).drop_nulls()
    return labels.select("symbol", pl.col("period") + build.study.label.horizon, value="label")


def _model_scores(build: Build, pool: Pool) -> None:
    from panelgrove.models import recurring_splits, score_models

    tables = score_models(build.read("panel_trees", "predictions"), build.study)
    splits = recurring_splits(build.read("panel_trees", "tree_nodes"))
    build.draft.write(**tables, recurring_splits=splits)
    scores = tables["model_scores"].select("model", "ic_mean").iter_rows()
    build.draft.figures = {f"{model} IC": ic for model, ic in scores}


PANEL_TREES = Stage(
    "panel_trees",
    "models",
    "The fold's panel tree and pooled ridge, and any ensembles, with their validation predictions.",
    _panel_trees,
    needs=("labeled_panel", "folds", "fold_triage", "market_features", "regime_probabilities"),
    settings=SETTINGS,
    per_fold=True,
    checks=(AS_OF,),
    exports=("tree_nodes", "predictions", "tree_mosaic", "tree_pruning", "fitted_models"),
    chart="tree",
)
MODEL_SCORES = Stage(
    "model_scores",
    "models",
    "Each model's validation IC over all folds, tested against pooled ridge's.",
    once(_model_scores),
    needs=("panel_trees",),
    settings=SETTINGS,
    exports=("model_scores", "model_ic", "recurring_splits"),
    chart="cumulative_ic",
)
