"""One fold's regime model, with its probabilities and diagnostics."""

import math

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.fold import Fold
from panelgrove.regimes.alignment import refuse_holes
from panelgrove.regimes.features import DAYS_PER_YEAR
from panelgrove.regimes.model import RegimeModel
from panelgrove.study.regimes import RegimeSettings

FIT_TABLES = ("regime_probabilities", "regime_diagnostics", "regime_states", "regime_models")


def fit_fold_regimes(
    features: pl.DataFrame, fold: Fold, settings: RegimeSettings
) -> dict[str, pl.DataFrame]:
    """Fit the model on the fold's training days, and filter to the end of its validation window.

    Args:
        features: The result of `market_features`.
        fold: Its training days run from `fit_from` to `fit_to`.
        settings: A study's `regimes` section.
    """
    open_days = features.drop_nulls("close")["timestamp"]
    refuse_holes(open_days, fold.fit_from, fold.score_to, settings.max_stale_days)
    warmed_up = after_warm_up(features, settings)
    training = training_days(warmed_up, fold)
    model = _fit(training, fold, settings)
    # A first decision that falls on a closed day reads the last open day before it.
    first = open_days.filter(open_days <= fold.fit_from).max() or fold.fit_from
    days = warmed_up.filter(pl.col("timestamp").is_between(pl.lit(first), fold.score_to))
    filtered = model.filter(days.select(settings.inputs).to_numpy())
    probabilities = days.select(
        "timestamp",
        p_volatile=pl.Series(filtered[:, -1]),
        state=pl.Series(filtered.argmax(axis=1), dtype=pl.Int64),
        part=pl.when(pl.col("timestamp") <= fold.fit_to)
        .then(pl.lit("train"))
        .when(pl.col("timestamp") < fold.score_from)
        .then(pl.lit("gap"))
        .otherwise(pl.lit("validation")),
    )
    tables = (
        probabilities,
        _diagnostics(model, training.drop_nulls(settings.inputs)["timestamp"], probabilities),
        _state_summary(model, probabilities),
        pl.DataFrame({"definition": [model.to_json()]}),
    )
    return {name: with_fold(table, fold) for name, table in zip(FIT_TABLES, tables, strict=True)}


def after_warm_up(features: pl.DataFrame, settings: RegimeSettings) -> pl.DataFrame:
    """The days from the first one that has every input of the model."""
    return features.filter(pl.all_horizontal(pl.col(settings.inputs).is_not_null()).cum_max())


def training_days(features: pl.DataFrame, fold: Fold) -> pl.DataFrame:
    """The days between the first and last decision times of the fold's training window."""
    return features.filter(pl.col("timestamp").is_between(fold.fit_from, fold.fit_to))


def with_fold(table: pl.DataFrame, fold: Fold) -> pl.DataFrame:
    return table.with_columns(fold=pl.lit(fold.fold, pl.Int64)).select("fold", *table.columns)


def _fit(training: pl.DataFrame, fold: Fold, settings: RegimeSettings) -> RegimeModel:
    window = f"Fold {fold.fold} trains from {fold.fit_from} to {fold.fit_to}"
    inputs = training.select(settings.inputs)
    usable = inputs.drop_nulls().height
    if usable < settings.min_fit_days:
        raise InputError(
            f"{window}, where the market series has {usable} usable days after warm-up. That is "
            f"too short: the regime model needs {settings.min_fit_days}. Start the series earlier, "
            "lengthen folds.train, use fewer folds, or lower regimes.min_fit_days."
        )
    model = RegimeModel(
        settings.n_states,
        settings.n_restarts,
        settings.seed,
        settings.max_iterations,
        settings.tolerance,
        settings.separation_level,
    )
    try:
        return model.fit(inputs.to_numpy())
    except InputError as error:
        raise InputError(f"{window}, on the market's {settings.inputs}. {error}") from error


def _diagnostics(model: RegimeModel, seen: pl.Series, probabilities: pl.DataFrame) -> pl.DataFrame:
    validation = probabilities.filter(part="validation")
    return pl.select(
        fit_first_day=seen[0],
        fit_last_day=seen[-1],
        fit_days=model.n_days_,
        log_likelihood=model.log_likelihood_,
        restarts=model.n_restarts,
        restarts_failed=model.n_failed_,
        iterations=model.n_iter_,
        converged=model.converged_,
        separation_p=pl.lit(model.separation_p_, pl.Float64),
        regimes_found=model.regimes_found_,
        note=pl.lit(model.verdict()),
        validation_days=validation.height,
        validation_volatile_days=(validation["state"] == model.n_states - 1).sum(),
        validation_p_volatile=pl.lit(validation["p_volatile"].mean(), pl.Float64),
    ).cast({pl.Int32: pl.Int64})


def _state_summary(model: RegimeModel, probabilities: pl.DataFrame) -> pl.DataFrame:
    def occupancy(part: str) -> np.ndarray:
        states = probabilities.filter(part=part)["state"].to_numpy()
        return np.bincount(states, minlength=model.n_states) / (len(states) or math.nan)

    return pl.DataFrame(
        {
            "state": range(model.n_states),
            "occupancy": occupancy("train"),
            "validation_occupancy": occupancy("validation"),
            "duration": np.nan_to_num(model.durations_, posinf=math.nan),
            "volatility": np.sqrt(DAYS_PER_YEAR * model.covars_[:, 0, 0]),
            "mean_return": DAYS_PER_YEAR * model.means_[:, 0],
        },
        nan_to_null=True,
    )
