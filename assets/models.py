"""The study's models, fitted in each fold and scored across folds."""

from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from panelgrove.cache.build import Build, Check
from panelgrove.cache.capacity import folds_at_once
from panelgrove.cache.entry import Entry
from panelgrove.cache.pool import Pool
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.sources import files_of_predictions
from panelgrove.cache.stage import stage
from panelgrove.errors import GuardError
from panelgrove.panel.columns import feature_names
from panelgrove.panel.fold import Fold, read_folds
from panelgrove.panel.keys import KEYS
from panelgrove.study import Study
from panelgrove.study.models import FileModel
from panelgrove.tables.models import MODEL_SCORES, PANEL_TREES, PREDICTION_FILES

if TYPE_CHECKING:
    from panelgrove.models import Job

AS_OF = Check(
    "one_to_one_regime_join",
    "Each date gets one regime value, from no later than its decision time.",
    GuardError,
)


@stage(
    group="models",
    settings=("models", "panel.date", "panel.entity", "panel.frequency"),
    files=files_of_predictions,
    exports=PREDICTION_FILES,
)
def prediction_files(labeled_panel: Entry, settings: Study) -> dict[str, pl.DataFrame]:
    """The development rows of any files of predictions among the models."""
    models = [model for model in settings.models if isinstance(model, FileModel)]
    if not models:
        return {}
    from panelgrove.models.prediction_files import match_predictions

    keys = labeled_panel.read("labeled_panel", KEYS)
    rows, counts = zip(*(match_predictions(m, keys, settings.panel) for m in models), strict=True)
    return {"given": pl.concat(rows), "prediction_accounting": pl.concat(counts)}


def fitting_at_once(labeled_panel: Entry, fold: Fold) -> int:
    """How many folds of this one's size fit in memory."""
    table = labeled_panel.tables["labeled_panel"]
    rows = sum(part.rows for part in table.parts if part.overlaps(fold.train_start, fold.val_end))
    return folds_at_once(rows, len(feature_names(table.columns)))


def _at_once(build: Build) -> int:
    assert build.fold is not None
    return fitting_at_once(build.inputs["labeled_panel"], build.fold)


@stage(
    group="models",
    settings=(
        "trees",
        "models",
        "fit_label",
        "frontier",
        "label",
        "panel",
        "triage.min_obs",
        "regimes.max_stale_days",
    ),
    checks=(AS_OF,),
    exports=PANEL_TREES,
    at_once=_at_once,
)
def panel_trees(
    labeled_panel: Entry,
    fold_triage: pl.DataFrame,
    prediction_files: Entry,
    folds: Entry,
    fold: Fold,
    settings: Study,
    build: Build,
    pool: Pool,
    market_features: pl.DataFrame | None = None,
    regime_probabilities: pl.DataFrame | None = None,
) -> dict[str, pl.DataFrame]:
    """Every model of the fold, with its validation predictions."""
    from panelgrove.models import fold_tables, plan_jobs
    from panelgrove.models.workload import fold_sizes, require_time

    timestamps = labeled_panel.read("labeled_panel", ["timestamp"])["timestamp"]
    sizes = fold_sizes(timestamps, read_folds(folds.read("folds")), fold_triage, settings)
    require_time(sizes, settings)
    states, problem = None, None
    if market_features is not None and regime_probabilities is not None:
        decisions = fold.decision_times(labeled_panel.read("calendar"))
        states, problem = market_states(market_features, regime_probabilities, decisions, settings)
    build.check(AS_OF, problem and f"Fold {fold.fold} {problem} {GuardError.REMEDY}")
    fit = partial(_run, labeled_panel, prediction_files, fold, fold_triage, states, settings)
    # A forest keeps all of the fold's threads busy, so it has them to itself.
    jobs = plan_jobs(settings)
    turns = [[job for job in jobs if ("forest" in job.models) == alone] for alone in (False, True)]
    results = [result for turn in turns for result in pool.map(fit, turn, _at_once(build))]
    tables = fold_tables(results, fold, settings)
    splits = tables["tree_nodes"]["split_feature"].drop_nulls()
    build.show({"splits": len(splits), "split on": ", ".join(splits)})
    return tables


def market_states(
    features: pl.DataFrame, probabilities: pl.DataFrame, decisions: pl.DataFrame, settings: Study
) -> tuple[pl.DataFrame, str | None]:
    """The market's split variables as each date knew them, and any fault of that join."""
    from panelgrove.regimes import as_of, indicator_columns

    indicators = features.select("timestamp", *indicator_columns(settings.trees.indicators))
    daily = probabilities.select("timestamp", "p_volatile")
    states = as_of(
        daily.join(indicators, on="timestamp", maintain_order="left"), decisions, settings.regimes
    )
    late = states.filter(pl.col("observed") > pl.col("decision_time"))
    sound = late.is_empty() and states["timestamp"].equals(decisions["timestamp"])
    problem = (
        f"has {states.height} regime values for {decisions.height} dates, and {late.height} come "
        "from after the decision time."
    )
    return states.drop("decision_time", "observed"), None if sound else problem


def _run(
    ranked: Entry,
    files: Entry,
    fold: Fold,
    triage: pl.DataFrame,
    states: pl.DataFrame | None,
    settings: Study,
    job: "Job",
) -> Any:
    from panelgrove.models import FoldData, run_job

    data = FoldData(
        panel=StoredPanel.of(ranked, settings).load(fold.train_start, fold.val_end),
        fold=fold,
        triage=triage,
        states=states,
        returns=past_returns(ranked, settings) if settings.trees.needs_returns else None,
        given=files.read_dates("given", fold.val_start, fold.val_end) if files.tables else None,
    )
    return run_job(data, job, settings)


def past_returns(ranked: Entry, settings: Study) -> pl.DataFrame:
    """Single-period returns where the file has them, or else labels from when they are known."""
    if "returns" in ranked.tables:
        return ranked.read("returns", ["symbol", "period", "value"])
    labels = ranked.read("labeled_panel", ["symbol", "period", "label"]).drop_nulls()
    return labels.select("symbol", pl.col("period") + settings.label.horizon, value="label")


@stage(
    group="models",
    settings=("baseline", "label.horizon", "panel.entity", "triage.min_obs"),
    exports=MODEL_SCORES,
)
def model_scores(
    predictions: pl.DataFrame, tree_nodes: pl.DataFrame, settings: Study, build: Build
) -> dict[str, pl.DataFrame]:
    """Each model's validation IC over all folds, tested against the baseline's."""
    from panelgrove.models import recurring_splits, score_models

    tables = score_models(predictions, settings)
    scores = tables["model_scores"].select("model", "ic_mean").iter_rows()
    build.show({f"{model} IC": ic for model, ic in scores})
    return {**tables, "recurring_splits": recurring_splits(tree_nodes)}


STAGES = [prediction_files, panel_trees, model_scores]
