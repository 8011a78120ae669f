"""Triage, the regime model and the models, refitted on one window to score the newest period."""

from functools import cache

import polars as pl

from panelgrove.evaluation import fold_triage, period_statistics
from panelgrove.live.explaining import explained_scores
from panelgrove.live.input_monitors import market_volatility
from panelgrove.live.regime import FittedRegime
from panelgrove.live.stored_model import definition_of
from panelgrove.models import FoldData, PreparedFold, fit_model
from panelgrove.panel.fold import Fold
from panelgrove.panel.panel import Panel
from panelgrove.regimes import market_features
from panelgrove.study import Study
from panelgrove.study.models import FileModel, model_names

NO_CONTRIBUTIONS = "A class of your own gives no contributions, so its scores have no reasons."
NOT_SCORED = "A file of predictions cannot be refitted, so it is not scored."


def refit_regime(
    market: pl.DataFrame, calendar: pl.DataFrame, fold: Fold, study: Study
) -> tuple[FittedRegime, pl.DataFrame, pl.DataFrame]:
    """The regime, each period's market variables, and the table `live_regime`."""
    known = market.filter(pl.col("timestamp") <= fold.score_to)
    features = market_features(known, study.regimes, study.trees.indicators)
    regime = FittedRegime.fit(features, fold, study)
    states = regime.states(known, fold.decision_times(calendar))
    summary = (
        states.tail(1).select("timestamp", "p_volatile").hstack(market_volatility(features, fold))
    )
    return regime, states, summary


def refit_and_score(
    panel: Panel,
    fold: Fold,
    regime: FittedRegime | None,
    states: pl.DataFrame | None,
    returns: pl.DataFrame | None,
    study: Study,
) -> dict[str, pl.DataFrame]:
    """`scores` without their weights, `score_contributions`, `live_models` and `live_triage`."""
    triage = fold_triage(period_statistics(panel, study), fold, study)
    prepared = PreparedFold(FoldData(panel, fold, triage, states, returns), study)
    column = cache(prepared.columns(prepared.validation))
    own = {model.name: model for model in study.models if not isinstance(model, str)}
    scores, contributions = [], []
    models: list[tuple[str, str | None, str | None]] = []
    for name in model_names(study.models):
        if isinstance(model := own.get(name, name), FileModel):
            models.append((name, None, NOT_SCORED))
            continue
        fitted, _ = fit_model(model, prepared)
        keys = prepared.validation_rows.select("timestamp", "symbol", model=pl.lit(name))
        scored, explained = explained_scores(fitted, column, keys)
        scores.append(scored)
        contributions.append(explained)
        note = NO_CONTRIBUTIONS if explained.is_empty() else None
        models.append((name, definition_of(fitted, regime, study), note))
    schema = dict.fromkeys(("model", "definition", "note"), pl.String)
    fits = pl.DataFrame(models, schema, orient="row")
    return {
        "scores": pl.concat(scores),
        "score_contributions": pl.concat(contributions),
        "live_models": fits.select(
            "model", "note", "definition", train_start=fold.train_start, train_end=fold.train_end
        ),
        "live_triage": triage.drop("fold"),
    }
