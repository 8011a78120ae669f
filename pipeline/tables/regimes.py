"""The tables about the market's regimes, and about what they are good for."""

from panelgrove.tables.table import FEATURE, FOLD, Table

_DAY = {"timestamp": "The market day"}
_STATE = {
    "p_volatile": "The filtered probability of the volatile state",
    "state": "The most probable state, from 0 for the calmest",
}
_TARGET = {"target, target_end": "The sum of the next returns, and the day when it is known"}
_DESIGN = {"estimator, design": "What forecasts the market, and how it uses the regime"}
_ERROR = {
    "days": "The validation days that were scored",
    "rmse, r2, target_std": "The forecasts' error and fit, and the target's deviation",
}

MARKET_FEATURES = (
    Table(
        "market_features",
        "The daily inputs of the regime model and of the market's forecasts.",
        {
            **_DAY,
            "close, returns": "The index, and its log return in percent",
            "volatility, momentum_short, momentum_long": "Its recent deviation and returns",
            **_TARGET,
            "*": "`index_deviation` where there is a volatility index, and any indicators",
        },
        timing="point_in_time",
    ),
)

REGIME_PROBABILITIES = (
    Table(
        "regime_probabilities",
        "Each day's regime in each fold, from the last market day at or before its first decision.",
        {**FOLD, **_DAY, **_STATE, "part": "`train`, `gap` or `validation`"},
        timing="point_in_time",
        chart="regime_probability",
    ),
    Table(
        "regime_diagnostics",
        "How each fold's regime model was fitted.",
        {
            **FOLD,
            "fit_first_day, fit_last_day, fit_days": "Its training days",
            "log_likelihood": "That of the standardised inputs",
            "restarts, restarts_failed, iterations, converged": "The course of the fit",
            "separation_p, regimes_found, note": "Whether the states differ in next-day variance",
            "validation_days, validation_volatile_days": "Its validation days, and the volatile "
            "ones",
            "validation_p_volatile": "Their mean probability of the volatile state",
        },
        timing="training",
    ),
    Table(
        "regime_states",
        "Each state of each fold's regime model.",
        {
            **FOLD,
            "state": "The state, from 0 for the calmest",
            "occupancy, validation_occupancy": "Its share of training and of validation days",
            "duration": "The days that it is expected to last",
            "volatility, mean_return": "The market's figures in it, in percent a year",
        },
        timing="training",
    ),
    Table(
        "regime_models",
        "Each fold's regime model.",
        {**FOLD, "definition": "The model as JSON, for `RegimeModel.from_json`"},
        timing="training",
    ),
)

REGIME_DESIGNS = (
    Table(
        "regime_designs",
        "How well each design forecasts the market in each fold.",
        {**FOLD, **_DESIGN, "experts, train_days": "The models fitted, and their days", **_ERROR},
        timing="summary",
        chart="design_errors",
    ),
    Table(
        "regime_errors",
        "The same within each state.",
        {**FOLD, **_DESIGN, "state": "The state", **_ERROR},
        timing="summary",
    ),
    Table(
        "regime_importances",
        "What each design relies on.",
        {
            **FOLD,
            **_DESIGN,
            "feature": "The market's feature",
            "importance": "For `gradient_boosting` the share of the rise in squared error on up to "
            "500 training days when a feature is shuffled, for an estimator of yours "
            "its `feature_importances_`, or for a linear model of the absolute "
            "scaled coefficients. Experts are weighted by their days",
        },
        timing="training",
        chart="importances",
    ),
    Table(
        "regime_forecasts",
        "Each design's forecast on each validation day.",
        {**FOLD, **_DESIGN, **_DAY, **_STATE, "forecast": "The forecast of the target", **_TARGET},
        timing="point_in_time",
        chart="forecast_errors",
    ),
)

REGIME_EFFECTS = (
    Table(
        "ic_by_regime",
        "Each feature's validation IC in each state.",
        {
            **FEATURE,
            "ic_*, periods_*, episodes_*": "The mean IC, the periods and their unbroken runs, for "
            "`calm`, `volatile` and any `state_K` between",
            "difference": "Volatile less calm, over periods",
            "t, p_value, tested_on": "The test of that difference, and what it was made on",
            "fdr_p, fdr_sig": "The p-value after false-discovery control, and whether it passes",
            "welch_t": "Welch's t, which decides nothing at a horizon of 1",
            "note": "Why there is no test",
        },
        timing="summary",
        chart=("ic_by_regime", "feature_regimes"),
    ),
    Table(
        "regime_design_summary",
        "Each design over all folds.",
        {
            **_DESIGN,
            "folds, folds_improved": "The folds, and those in which it beat the baseline",
            "rmse_mean, rmse_std, rmse_worst, r2_mean": "Its errors and fit across them",
            "difference_mean, difference_std": "Its RMSE less the same fold's baseline",
        },
        timing="summary",
    ),
    Table(
        "regime_differences",
        "Each design against its fold's baseline.",
        {**FOLD, **_DESIGN, "rmse, baseline_rmse, difference": "The two errors, and the gap"},
        timing="summary",
    ),
    Table(
        "regime_trend_days",
        "The trend regimes of the development period. It is empty unless the market has `high`, "
        "`low` and `volume`.",
        {"regime": "The trend regime", "days, share": "Its days, and their share of all"},
        timing="summary",
    ),
)
