"""Triage, the regime model and the models, refitted on one window to score the newest period."""

import polars as pl

from panelgrove.evaluation import fold_triage, period_statistics
from panelgrove.live.explaining import explained_scores
from panelgrove.live.input_monitors import market_volatility
from panelgrove.live.stored_model import recipe_of
from panelgrove.models import fit_fold
from panelgrove.models.catalog import study_models
from panelgrove.models.stored import definition_of
from panelgrove.panel.fold import Fold
from panelgrove.panel.panel import Panel
from panelgrove.regimes import market_features
from panelgrove.regimes.stored import FittedRegime
from panelgrove.study import Study
from panelgrove.study.models import model_names

NO_CONTRIBUTIONS = "A class of your own gives no contributions, so its scores have no reasons."
WITHHELD = (
    "Its contributions are withheld, and its reasons pass over {}: beside the last period's scores "
    "they would show a sealed result."
)
STOPPED = "Validation stopped it as a suspected leak, so its scores get no weights."
NOT_SCORED = "A file of predictions cannot be refitted, so it is not scored."


def refit_regime(
    market: pl.DataFrame, calendar: pl.DataFrame, fold: Fold, study: Study
) -> tuple[FittedRegime, pl.DataFrame, pl.DataFrame]:
    """The regime, each period's market variables, and the table `live_regime`."""
    known = market.filter(pl.col("timestamp") <= fold.score_to)
    regime = FittedRegime.fit(known, fold, study.regimes, study.trees.indicators)
    states = regime.states(known, fold.decision_times(calendar))
    volatility = market_volatility(market_features(known, study.regimes), fold)
    return regime, states, states.tail(1).select("timestamp", "p_volatile").hstack(volatility)


def refit_and_score(
    panel: Panel,
    fold: Fold,
    regime: FittedRegime | None,
    study: Study,
    withheld: list[str],
    stopped: list[str],
) -> dict[str, pl.DataFrame]:
    """`scores` without their weights, `score_contributions`, `live_models` and `live_triage`.

    The contributions add up to the score, so if any feature is `withheld`, all of them are.
    The note of a `stopped` model says that it is.
    """
    statistics, length = period_statistics(panel, study.triage), study.folds.validation
    ledger = fold_triage(statistics, fold, panel.spec, study.triage, length, study.families)
    fit = fit_fold(study_models(study), panel.replace(ledger=ledger), fold)
    scores, contributions, recipe = [], [], recipe_of(study, regime)
    models: list[tuple[str, str | None, str | None]] = []
    for name in model_names(study.models):
        if (model := fit.models.get(name)) is None:
            models.append((name, None, NOT_SCORED))
            continue
        keys = fit.unlabelled.rows.select("timestamp", "symbol", model=pl.lit(name))
        scored, explained = explained_scores(model, fit.unlabelled, keys, withheld)
        scores.append(scored)
        contributions.append(explained.clear() if withheld else explained)
        note = WITHHELD.format(", ".join(withheld)) if withheld else None
        note = NO_CONTRIBUTIONS if explained.is_empty() else note
        note = STOPPED if name in stopped else note
        models.append((name, definition_of(model, recipe=recipe), note))
    schema = dict.fromkeys(("model", "definition", "note"), pl.String)
    fits = pl.DataFrame(models, schema, orient="row")
    return {
        "scores": pl.concat(scores),
        "score_contributions": pl.concat(contributions),
        "live_models": fits.select(
            "model", "note", "definition", train_start=fold.train_start, train_end=fold.train_end
        ),
        "live_triage": ledger.drop("fold"),
    }
