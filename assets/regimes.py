"""Market regimes, refitted in each fold, and what they are good for."""

import polars as pl

from panelgrove.cache.build import Build, Check
from panelgrove.cache.entry import Entry
from panelgrove.cache.stage import stage
from panelgrove.errors import GuardError
from panelgrove.panel.fold import Fold, read_folds
from panelgrove.study import Study
from panelgrove.tables.regimes import REGIME_DESIGNS, REGIME_EFFECTS, REGIME_PROBABILITIES

TRAINING_ONLY = Check(
    "fitted_on_training_dates", "The regime model saw only its fold's training days.", GuardError
)


@stage(
    group="regimes",
    settings="regimes",
    checks=(TRAINING_ONLY,),
    exports=REGIME_PROBABILITIES,
)
def regime_probabilities(
    market_features: pl.DataFrame, fold: Fold, settings: Study, build: Build
) -> dict[str, pl.DataFrame]:
    """A hidden Markov model fitted on the fold's training days, and each day's filtered
    probability of the volatile state."""
    from panelgrove.regimes import fit_fold_regimes

    tables = fit_fold_regimes(market_features, fold, settings.regimes)
    fit = tables["regime_diagnostics"].row(0, named=True)
    first, last = fit["fit_first_day"], fit["fit_last_day"]
    problem = (
        f"Fold {fold.fold}'s regime model was fitted on {first} to {last}, outside its training "
        f"days of {fold.fit_from} to {fold.fit_to}. {GuardError.REMEDY}"
    )
    build.check(TRAINING_ONLY, None if fold.fit_from <= first and last <= fold.fit_to else problem)
    build.show({"training days": fit["fit_days"], "regimes found": fit["regimes_found"]})
    return tables


@stage(
    group="regimes",
    settings="regimes",
    exports=REGIME_DESIGNS,
)
def regime_designs(
    market_features: pl.DataFrame, regime_probabilities: pl.DataFrame, fold: Fold, settings: Study
) -> dict[str, pl.DataFrame]:
    """Forecasts of the market without the regime, with it as a feature, and with a model per
    state."""
    from panelgrove.regimes import compare_fold_designs

    return compare_fold_designs(market_features, regime_probabilities, fold, settings.regimes)


@stage(
    group="regimes",
    settings=("regimes", "label.horizon"),
    exports=REGIME_EFFECTS,
)
def regime_effects(
    ic_timeseries: pl.DataFrame,
    triage_ledger: pl.DataFrame,
    market_features: pl.DataFrame,
    regime_probabilities: pl.DataFrame,
    regime_designs: pl.DataFrame,
    folds: Entry,
    settings: Study,
) -> dict[str, pl.DataFrame]:
    """Whether regimes matter: each feature's validation IC by state, and the designs across
    folds."""
    from panelgrove.regimes import (
        as_of,
        design_differences,
        ic_by_regime,
        summarize_designs,
        trend_days,
    )

    calendar = folds.read("calendar")
    states = pl.concat(
        as_of(
            regime_probabilities.filter(fold=fold.fold).select("timestamp", "state"),
            fold.decision_times(calendar).filter(pl.col("timestamp") >= fold.val_start),
            settings.regimes,
        )
        for fold in read_folds(folds.read("folds"))
    )
    by_state = ic_by_regime(
        ic_timeseries,
        states,
        settings.regimes,
        horizon=settings.label.horizon,
        ledger=triage_ledger,
    )
    return {
        "ic_by_regime": by_state,
        "regime_design_summary": summarize_designs(regime_designs),
        "regime_differences": design_differences(regime_designs),
        "regime_trend_days": trend_days(market_features),
    }


STAGES = [regime_probabilities, regime_designs, regime_effects]
