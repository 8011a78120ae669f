"""The study's models, fitted in each fold and scored across folds."""

from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from panelgrove.cache.build import Build, Check
from panelgrove.cache.entry import Entry
from panelgrove.cache.pool import Pool
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.sources import files_of_predictions
from panelgrove.cache.stage import Stage, stage
from panelgrove.errors import GuardError
from panelgrove.inputs.capacity import folds_at_once, require_room_for_keys
from panelgrove.inputs.files import expand
from panelgrove.panel.fold import Fold, read_folds
from panelgrove.panel.keys import KEYS, feature_names
from panelgrove.panel.spec import SPEC_KEYS, PanelSpec
from panelgrove.study import Study
from panelgrove.study.models import BlendModel, ClassModel, FileModel
from panelgrove.tables.candidates import CANDIDATE_MODELS
from panelgrove.tables.models import MODEL_SCORES, PANEL_TREES, PREDICTION_FILES
from panelgrove.tables.table import OWN

if TYPE_CHECKING:
    from panelgrove.panel.panel import Panel

FITTING = (*SPEC_KEYS, "models", "trees", "frontier", "fit_label", "triage.min_obs")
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

    for model in models:
        require_room_for_keys(expand(model.predictions, "models"))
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
    settings=(*FITTING, "regimes.max_stale_days"),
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
    states, problem = None, None
    if market_features is not None and regime_probabilities is not None:
        decisions = fold.decision_times(labeled_panel.read("calendar"))
        states, problem = market_states(market_features, regime_probabilities, decisions, settings)
    problem = problem and f"Fold {fold.fold} {problem} {GuardError.REMEDY}"
    build.check(AS_OF, problem, judged=market_features is not None)
    stored, count = StoredPanel.of(labeled_panel, settings), folds.tables["folds"].rows
    fit = partial(_fit, stored, prediction_files, fold_triage, states, settings, count)
    (tables,) = pool.map(fit, [fold])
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


def fold_panel(stored: StoredPanel, fold: Fold, settings: Study) -> "Panel":
    """The fold's rows, with past returns if some model may read them."""
    panel = stored.load(fold.train_start, fold.val_end)
    own = any(isinstance(model, ClassModel) for model in settings.models)
    return panel.replace(returns=stored.returns()) if own or settings.trees.needs_returns else panel


def _fit(
    stored: StoredPanel,
    files: Entry,
    ledger: pl.DataFrame,
    states: pl.DataFrame | None,
    settings: Study,
    folds: int,
    fold: Fold,
) -> dict[str, pl.DataFrame]:
    """Only tables come back, so no fitted object leaves the process that fitted it."""
    from panelgrove.models import fit_fold
    from panelgrove.models.catalog import study_models

    given = files.read_dates("given", fold.val_start, fold.val_end) if files.tables else None
    panel = fold_panel(stored, fold, settings).replace(ledger=ledger, market=states)
    return fit_fold(study_models(settings, given, folds), panel, fold).tables()


@stage(group="models")
def model_tables(panel_trees: Entry, fold: Fold) -> dict[str, pl.DataFrame]:
    """What the `tables` of your own models gave, each as `own_<name>`."""
    return {name: panel_trees.read(name) for name in panel_trees.tables if name.startswith(OWN)}


@stage(
    group="models",
    settings=(
        *SPEC_KEYS,
        "baseline",
        "models",
        "triage.min_obs",
        "triage.min_periods",
        "triage.leak_ic",
    ),
    exports=MODEL_SCORES,
)
def model_scores(
    predictions: pl.DataFrame,
    tree_nodes: pl.DataFrame,
    labeled_panel: Entry,
    folds: pl.DataFrame,
    settings: Study,
    build: Build,
) -> dict[str, pl.DataFrame]:
    """Each model's validation IC over all folds, tested against the baseline's."""
    from panelgrove.evaluation.firm_history import firm_history
    from panelgrove.models.scoring import recurring_splits, score_models

    spec = PanelSpec.of(settings)
    blends = {m.name: m.blend for m in settings.models if isinstance(m, BlendModel)}
    history = None
    if spec.has_firms:
        labels = labeled_panel.read("labeled_panel", [*KEYS, "label"])
        history = firm_history(labels, read_folds(folds))
    tables = score_models(predictions, spec, settings.baseline, settings.triage, blends, history)
    scores = tables["model_scores"].select("model", "ic_mean").iter_rows()
    build.show({f"{model} IC": ic for model, ic in scores})
    return {**tables, "recurring_splits": recurring_splits(tree_nodes)}


@stage(
    group="models",
    settings=(*FITTING, "candidates", "baseline"),
    exports=CANDIDATE_MODELS,
)
def candidate_models(
    labeled_panel: Entry,
    folds: pl.DataFrame,
    fold_triage: pl.DataFrame,
    settings: Study,
    pool: Pool,
) -> pl.DataFrame:
    """The baseline model's validation IC with and without each candidate, with a paired test."""
    from panelgrove.models import candidates
    from panelgrove.models.catalog import baseline_models
    from panelgrove.panel.names import matching

    stored = StoredPanel.of(labeled_panel, settings)
    names = matching(settings.candidates, stored.features, "candidates")
    windows = [fold for fold in read_folds(folds) if fold.fold in fold_triage["fold"]]
    at_once = min(fitting_at_once(labeled_panel, fold) for fold in windows)
    refit = partial(_refit, stored, fold_triage, names, settings)
    rows = pl.concat(pool.map(refit, windows, at_once, unit="folds"))
    model = [*baseline_models(settings)][-1]
    return candidates.candidate_models(rows, names, model, stored.spec, settings.triage.min_obs)


def _refit(
    stored: StoredPanel, ledgers: pl.DataFrame, names: list[str], settings: Study, fold: Fold
) -> pl.DataFrame:
    from panelgrove.models.candidates import paired_predictions
    from panelgrove.models.catalog import baseline_models

    panel = fold_panel(stored, fold, settings).replace(ledger=ledgers.filter(fold=fold.fold))
    return paired_predictions(partial(baseline_models, settings), panel, fold, names)


def stages_for(study: Study) -> list[Stage]:
    classes = [model.load_class() for model in study.models if isinstance(model, ClassModel)]
    described = any(hasattr(kind, "tables") for kind in classes)
    optional = [(model_tables, described), (candidate_models, study.candidates)]
    return [prediction_files, panel_trees, model_scores, *(s for s, wanted in optional if wanted)]
