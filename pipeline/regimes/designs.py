"""Market forecasts in three designs: no regime, the regime as a feature, and an expert a state."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import loaded_libraries
from panelgrove.panel.fold import Fold
from panelgrove.panel.frames import Frame, like, to_polars
from panelgrove.regimes.features import BASE_FEATURES, indicator_columns
from panelgrove.regimes.fitting import training_days, with_fold
from panelgrove.study.regimes import RegimeSettings

DESIGN_TABLES = ("regime_designs", "regime_errors", "regime_importances", "regime_forecasts")
DESIGNS = ("baseline", "regime_as_feature", "mixture_of_experts")
_KEYS = ["estimator", "design"]


@dataclass(frozen=True)
class _Sample:
    """Scaled features, with the regime probability last, beside each day's state and target."""

    x: np.ndarray
    state: np.ndarray
    target: np.ndarray


def compare_fold_designs(
    features: pl.DataFrame,
    probabilities: pl.DataFrame,
    fold: Fold,
    settings: RegimeSettings,
    estimators: Mapping[str, Any] | None = None,
) -> dict[str, pl.DataFrame]:
    """Fit each design with each estimator on the fold's training days, and score it after them.

    Args:
        features: The result of `market_features`.
        probabilities: This fold's `regime_probabilities`.
        fold: Training days whose target reaches its validation window are dropped.
        settings: A study's `regimes` section.
        estimators: Regressors by name, cloned for every fit. Default: ridge and gradient boosting.
    """
    from panelgrove.regimes.estimators import default_estimators

    estimators = estimators or default_estimators()
    days = features.join(probabilities.select("timestamp", "p_volatile", "state"), on="timestamp")
    names, training, validation = _split(days.sort("timestamp"), fold, settings)
    train, test = _scaled(training, validation, names)
    forecasts, fits, importances = [], [], []
    # Folds already fill the cores. OpenMP's limit belongs to the thread that sets it.
    with loaded_libraries().select(user_api="openmp").limit(limits=1):
        for (name, estimator), design in product(estimators.items(), DESIGNS):
            forecast, models = _forecast(design, estimator, train, test, settings)
            forecasts.append(
                validation.with_columns(
                    estimator=pl.lit(name), design=pl.lit(design), forecast=pl.Series(forecast)
                )
            )
            fits.append((name, design, len(models), training.height))
            shares = zip(names, _importances(models), strict=False)
            importances += [(name, design, *share) for share in shares]

    daily = pl.concat(forecasts).select(
        *_KEYS, "timestamp", "state", "p_volatile", "forecast", "target", "target_end"
    )
    fitted = pl.DataFrame(fits, [*_KEYS, "experts", "train_days"], orient="row")
    states = fitted.select(_KEYS).join(
        pl.DataFrame({"state": range(settings.n_states)}), how="cross", maintain_order="left_right"
    )
    schema = {**dict.fromkeys([*_KEYS, "feature"], pl.String), "importance": pl.Float64}
    tables = (
        _with_errors(fitted, daily),
        _with_errors(states, daily),
        pl.DataFrame(importances, schema, orient="row"),
        daily,
    )
    return {name: with_fold(table, fold) for name, table in zip(DESIGN_TABLES, tables, strict=True)}


def summarize_designs(regime_designs: Frame) -> Frame:
    """Each design's error over the folds, and its fold-by-fold difference from the baseline.

    The folds are few and share training days, so the differences carry no test.

    Args:
        regime_designs: That table, for all the folds.
    """
    rmse, difference = pl.col("rmse"), pl.col("difference")
    summary = (
        _beside_baseline(regime_designs)
        .group_by(_KEYS, maintain_order=True)
        .agg(
            folds=rmse.count().cast(pl.Int64),
            rmse_mean=rmse.mean(),
            rmse_std=rmse.std(),
            rmse_worst=rmse.max(),
            r2_mean=pl.col("r2").mean(),
            difference_mean=difference.mean(),
            difference_std=difference.std(),
            folds_improved=(difference < 0).sum().cast(pl.Int64),
        )
    )
    return like(summary, regime_designs)


def design_differences(regime_designs: Frame) -> Frame:
    """Each design's error in each fold, less that of the same estimator without the regime.

    Args:
        regime_designs: That table, for all the folds.
    """
    paired = _beside_baseline(regime_designs).filter(pl.col("design") != "baseline")
    return like(paired.drop("r2"), regime_designs)


def _beside_baseline(regime_designs: Frame) -> pl.DataFrame:
    folds = to_polars(regime_designs).select("fold", *_KEYS, "rmse", "r2").fill_nan(None)
    baseline = folds.filter(design="baseline").select("fold", "estimator", baseline_rmse="rmse")
    return (
        folds.join(baseline, on=["fold", "estimator"], how="left")
        .with_columns(difference=pl.col("rmse") - pl.col("baseline_rmse"))
        .sort("estimator", pl.col("design").cast(pl.Enum(DESIGNS)), "fold")
    )


def design_features(features: pl.DataFrame, settings: RegimeSettings) -> list[str]:
    """The columns that every design reads."""
    base = [name for name in BASE_FEATURES if name in features.columns]
    return [*base, *indicator_columns(settings.indicators)]


def _split(
    days: pl.DataFrame, fold: Fold, settings: RegimeSettings
) -> tuple[list[str], pl.DataFrame, pl.DataFrame]:
    """The fold's columns, and its training and validation days on which they all exist."""
    training = training_days(days, fold).filter(pl.col("target_end") < fold.score_from)
    # A volatility index that starts late would otherwise cost the fold most of its days.
    needed = settings.min_feature_coverage * training.height
    names = [name for name in design_features(days, settings) if training[name].count() >= needed]
    training = training.drop_nulls([*names, "target"])
    if not names or training.height <= len(names) + 1:
        raise InputError(
            f"Fold {fold.fold} has {training.height} training days with every market feature and "
            "a target known before validation starts. Start the market series earlier, lengthen "
            "folds.train, or shorten regimes.target_days."
        )
    validation = days.filter(pl.col("timestamp").is_between(fold.score_from, fold.score_to))
    return [*names, "p_volatile"], training, validation.drop_nulls(names)


def _scaled(training: pl.DataFrame, validation: pl.DataFrame, names: list[str]) -> list[_Sample]:
    """Both sets of days, in the standard units of the training days."""
    x = training.select(names).to_numpy()
    center, scale = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 1.0)
    return [
        _Sample(
            (days.select(names).to_numpy() - center) / scale,
            days["state"].to_numpy(),
            days["target"].to_numpy(),
        )
        for days in (training, validation)
    ]


def _forecast(
    design: str, estimator: Any, train: _Sample, test: _Sample, settings: RegimeSettings
) -> tuple[np.ndarray, list[tuple[Any, int]]]:
    """The design's forecasts, and its fitted models with the number of days behind each.

    A state too thin for an expert is served by the nearest state that has one, the calmer on a
    tie. If no state has one, a single model serves them all.
    """
    from sklearn.base import clone

    columns = slice(None) if design == "regime_as_feature" else slice(-1)
    experts = np.flatnonzero(np.bincount(train.state) >= settings.min_expert_days)
    if design == "mixture_of_experts" and len(experts):
        nearest = experts[np.abs(test.state[:, None] - experts).argmin(axis=1)]
        routes = [(train.state == state, nearest == state) for state in experts]
    else:
        routes = [(np.full(len(train.x), True), np.full(len(test.x), True))]
    forecast, models = np.empty(len(test.x)), []
    for fit_rows, forecast_rows in routes:
        model = clone(estimator, safe=False)
        model.fit(train.x[fit_rows, columns], train.target[fit_rows])
        if forecast_rows.any():
            forecast[forecast_rows] = np.ravel(model.predict(test.x[forecast_rows, columns]))
        models.append((model, int(fit_rows.sum())))
    return forecast, models


def _importances(models: list[tuple[Any, int]]) -> list[float]:
    """Shares of the importances, or of the absolute coefficients, with experts weighted by days."""
    shares = []
    for model, days in models:
        weights = getattr(model, "feature_importances_", getattr(model, "coef_", None))
        if weights is None:
            return []
        weights = np.abs(np.ravel(weights))
        shares.append(days * weights / (weights.sum() or 1))
    return (np.sum(shares, axis=0) / sum(days for _, days in models)).tolist()


def _with_errors(groups: pl.DataFrame, daily: pl.DataFrame) -> pl.DataFrame:
    """Add each group's error beside the target's own deviation, over the days that have one."""
    keys = [column for column in groups.columns if column in daily.columns]
    scored = daily.drop_nulls("target").partition_by(keys, as_dict=True)
    rows = []
    for key in groups.select(keys).rows():
        days = scored.get(key)
        rmse = deviation = math.nan
        if days is not None:
            target = days["target"].to_numpy()
            rmse = math.sqrt(np.mean((days["forecast"].to_numpy() - target) ** 2))
            deviation = float(target.std())
        r2 = 1 - (rmse / deviation) ** 2 if deviation > 0 else math.nan
        rows.append((0 if days is None else days.height, rmse, r2, deviation))
    errors = pl.DataFrame(rows, ["days", "rmse", "r2", "target_std"], orient="row")
    return groups.hstack(errors.fill_nan(None))
