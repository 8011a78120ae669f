"""Market regimes, refitted in each fold, and what they are good for."""

import polars as pl

from panelgrove.assets.timeline import SEAL
from panelgrove.cache.pool import Pool
from panelgrove.cache.stage import Build, Check, Stage, each_fold, once
from panelgrove.errors import GuardError
from panelgrove.panel.fold import Fold

TRAINING_ONLY = Check(
    "fitted_on_training_dates", "The regime model saw only its fold's training days.", GuardError
)


def _market_features(build: Build, pool: Pool) -> None:
    from panelgrove.regimes import market_features

    seal = build.read("folds", "seal").item()
    features = market_features(build.read("market").filter(pl.col("timestamp") < seal), build.study)
    sealed = features.filter(pl.col("timestamp") >= seal)["timestamp"]
    problem = f"{len(sealed)} market days are on or after the seal of {seal}. {GuardError.REMEDY}"
    build.check(SEAL, problem if len(sealed) else None)
    build.draft.write(market_features=features)


def _regime_probabilities(build: Build) -> None:
    from panelgrove.regimes import fit_fold_regimes

    fold = build.fold
    tables = fit_fold_regimes(build.read("market_features"), fold, build.study)
    fit = tables["regime_diagnostics"].row(0, named=True)
    first, last = fit["fit_first_day"], fit["fit_last_day"]
    problem = (
        f"Fold {fold.fold}'s regime model was fitted on {first} to {last}, outside its training "
        f"days of {fold.fit_from} to {fold.fit_to}. {GuardError.REMEDY}"
    )
    build.check(TRAINING_ONLY, None if fold.fit_from <= first and last <= fold.fit_to else problem)
    build.draft.write(**tables)
    build.draft.figures = {"training days": fit["fit_days"], "regimes found": fit["regimes_found"]}


def _regime_designs(build: Build) -> None:
    from panelgrove.regimes import compare_fold_designs

    inputs = build.read("market_features"), build.read("regime_probabilities")
    build.draft.write(**compare_fold_designs(*inputs, build.fold, build.study))


def _regime_effects(build: Build, pool: Pool) -> None:
    from panelgrove.regimes import as_of, ic_by_regime, summarize_designs

    probabilities, calendar = build.read("regime_probabilities"), build.read("folds", "calendar")
    states = pl.concat(
        as_of(
            probabilities.filter(fold=fold.fold).select("timestamp", "state"),
            decision_times(calendar, fold).filter(pl.col("timestamp") >= fold.val_start),
            build.study,
        )
        for fold in build.folds
    )
    build.draft.write(
        ic_by_regime=ic_by_regime(build.read("ic_timeseries"), states, build.study),
        regime_design_summary=summarize_designs(build.read("regime_designs")),
    )


def decision_times(calendar: pl.DataFrame, fold: Fold) -> pl.DataFrame:
    """When each of a fold's periods is decided."""
    inside = pl.col("timestamp").is_between(fold.train_start, fold.val_end)
    return calendar.filter(inside).select("timestamp", "decision_time")


MARKET_FEATURES = Stage(
    "market_features",
    "development",
    "The market's daily returns, volatility, momentum and indicators, up to the seal.",
    once(_market_features),
    needs=("market", "folds"),
    settings=("regimes", "trees.indicators"),
    checks=(SEAL,),
    exports=("market_features",),
)
REGIME_PROBABILITIES = Stage(
    "regime_probabilities",
    "regimes",
    "A hidden Markov model fitted on the fold's training days, and each day's filtered probability "
    "of the volatile state.",
    each_fold(_regime_probabilities),
    needs=("market_features", "folds"),
    settings=("regimes",),
    per_fold=True,
    checks=(TRAINING_ONLY,),
    exports=("regime_probabilities", "regime_diagnostics", "regime_states", "regime_models"),
    chart="regime_probability",
)
REGIME_DESIGNS = Stage(
    "regime_designs",
    "regimes",
    "Forecasts of the market without the regime, with it as a feature, and with a model per state.",
    each_fold(_regime_designs),
    needs=("market_features", "regime_probabilities", "folds"),
    settings=("regimes",),
    per_fold=True,
    exports=("regime_designs", "regime_errors", "regime_importances", "regime_forecasts"),
    chart="design_errors",
)
REGIME_EFFECTS = Stage(
    "regime_effects",
    "regimes",
    "Whether regimes matter: each feature's validation IC by state, and the designs across folds.",
    once(_regime_effects),
    needs=("ic_timeseries", "regime_probabilities", "regime_designs", "folds"),
    settings=("regimes", "label.horizon"),
    exports=("ic_by_regime", "regime_design_summary"),
    chart="ic_by_regime",
)
