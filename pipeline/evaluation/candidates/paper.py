"""The estimates of a paper's tables: sorted portfolios, Fama-MacBeth regressions and the GRS test.

`hac_t` is Newey-West's, which journals print. `p_value` is the mean test's, with the firm term.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from scipy.special import fdtrc

from panelgrove.evaluation.alphas import factor_models, factors_earned, regress
from panelgrove.evaluation.candidates.sorts import Sample, weightings
from panelgrove.evaluation.trading.sorts import spaced_dates
from panelgrove.inputs.factors import RISK_FREE
from panelgrove.numerics.arithmetic import mean_over_first_axis
from panelgrove.numerics.inference import mean_test, newey_west_lags

SPREAD, INTERCEPT = "spread", "(intercept)"
_TESTED = {**dict.fromkeys(("estimate", "hac_t", "p_value"), pl.Float64), "n_periods": pl.Int64}
_SCHEMAS: dict[str, dict[str, Any]] = {
    "sorts": {**dict.fromkeys(("feature", "weights", "factors", "group"), pl.String), **_TESTED}
    | {"firms": pl.Float64},
    "fama_macbeth": {"feature": pl.String, "regression": pl.Int64, "term": pl.String, **_TESTED}
    | dict.fromkeys(("r_squared", "adjusted_r_squared", "firms"), pl.Float64),
    "grs": dict.fromkeys(("feature", "weights", "factors"), pl.String)
    | dict.fromkeys(("statistic", "p_value", "mean_absolute_alpha"), pl.Float64)
    | dict.fromkeys(("n_portfolios", "n_periods"), pl.Int64),
}
_MOST_PAIRS = 6
"""With more controls than a page has columns for, they enter only all together."""

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Benchmarks:
    """What returns are set against, on each of a panel's dates."""

    models: dict[str, np.ndarray]
    """`none`, and any `market` and `all`: their factors' returns."""
    names: list[str]
    risk_free: np.ndarray | None
    """What makes a label an excess return, or None if that is unknown."""

    @classmethod
    def of(
        cls, sample: Sample, factors: pl.DataFrame | None, market: str | None, excess: bool
    ) -> "Benchmarks":
        """`factors` may have the column `RISK_FREE`. `excess` says that labels are net of it."""
        spec, dates = sample.panel.spec, sample.panel.calendar.rename({"known_time": "earned"})
        models, names = {"none": np.empty((len(dates), 0))}, list[str]()
        rate = np.zeros(len(dates)) if excess else None
        if factors is not None:
            risky = factors.drop(RISK_FREE, strict=False)
            names = risky.drop("timestamp").columns
            for model, own, returns in factor_models(risky, dates, spec.horizon, spec, market):
                if len(own) > 1 or "market" not in models:
                    models[model] = returns
            if RISK_FREE in factors and not excess:
                delayed = (dates["timestamp"], spec.delay) if spec.delay else None
                earned = dates["earned"], spec.horizon, spec.frequency, delayed
                rate = factors_earned(factors.select("timestamp", RISK_FREE), *earned)[:, 0]
        return cls(models, names, rate)


def paper_estimates(
    sample: Sample, controls: Mapping[str, Sequence[str]], benchmarks: Benchmarks
) -> dict[str, pl.DataFrame]:
    """`sorts`, `fama_macbeth` and `grs`, for each key of `controls`."""
    rows: dict[str, list[Row]] = {name: [] for name in _SCHEMAS}
    for feature, against in controls.items():
        for weights in weightings(sample):
            for table, *row in _sorted_portfolios(sample, feature, weights, benchmarks):
                rows[table].append((feature, weights, *row))
        pairs = [[name] for name in against] if 1 < len(against) <= _MOST_PAIRS else []
        for number, others in enumerate([[], *pairs, *([against] if against else [])], start=1):
            rows["fama_macbeth"] += [
                (feature, number, *row) for row in _fama_macbeth(sample, feature, others)
            ]
    return {
        name: pl.DataFrame(rows[name], schema, orient="row").fill_nan(None)
        for name, schema in _SCHEMAS.items()
    }


def _sorted_portfolios(
    sample: Sample, feature: str, weights: str, benchmarks: Benchmarks
) -> Iterator[Row]:
    """Rows of `sorts` and of `grs`, each after its table's name."""
    panel, horizon = sample.panel, sample.panel.spec.horizon
    group = sample.groups(feature, sample.settings.breakpoints)
    spread = sample.end_groups(group, weights)
    returns, firms = sample.group_returns(group, weights)
    returns[np.isnan(spread.values)] = np.nan
    filled = np.flatnonzero(~np.isnan(returns).all(axis=0))
    rate = benchmarks.risk_free
    returns = returns[:, filled] - (0 if rate is None else rate[:, None])
    sizes = mean_over_first_axis(np.where(np.isnan(returns), np.nan, firms[:, filled]))
    spaced = panel.dates.is_in(spaced_dates(panel.calendar, horizon).implode()).to_numpy()
    for model, x in benchmarks.models.items():
        for number, y, size in zip(filled + 1, returns.T, sizes, strict=True):
            alpha, t, periods = _newey_west(y, x, horizon)
            yield "sorts", model, str(number), alpha, t, None, periods, size
        alpha, t, periods = _newey_west(spread.values, x, horizon)
        fit = regress(spread.values[:, None], x, horizon, np.array([spread.firm_se]))
        yield "sorts", model, SPREAD, alpha, t, fit.p_value[0, 0], periods, None
        if x.size:
            # An unknown risk-free rate adds the same to every alpha, and cancels in differences.
            tested = returns[:, 1:] - returns[:, :1] if rate is None else returns
            yield "grs", model, *grs_test(tested[spaced], x[spaced])


def _newey_west(y: np.ndarray, x: np.ndarray, horizon: int) -> tuple[float, float, int]:
    """The constant of `y` on `x`, its t, and the number of dates that have them all."""
    from statsmodels.regression.linear_model import OLS

    rows = np.column_stack([y, np.ones(len(y)), x])
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) <= rows.shape[1] or np.linalg.matrix_rank(rows) < rows.shape[1]:
        return np.nan, np.nan, len(rows)
    options = {"maxlags": newey_west_lags(len(rows), horizon), "use_correction": True}
    fit = OLS(rows[:, 0], rows[:, 1:]).fit(cov_type="HAC", cov_kwds=options)
    return fit.params[0], fit.tvalues[0], len(rows)


def grs_test(returns: np.ndarray, factors: np.ndarray) -> tuple[float, float, float, int, int]:
    """Gibbons, Ross and Shanken's test that all alphas are zero, on the dates that have everything.

    Returns F, its p-value, the mean absolute alpha, and the numbers of portfolios and of dates.
    """
    rows = np.column_stack([returns, np.ones(len(returns)), factors])
    rows, n = rows[~np.isnan(rows).any(axis=1)], returns.shape[1]
    if not n or len(rows) < rows.shape[1] or np.linalg.matrix_rank(rows) < rows.shape[1]:
        return np.nan, np.nan, np.nan, n, len(rows)
    y, x, freedom = rows[:, :n], rows[:, n:], len(rows) - n - factors.shape[1]
    weights = np.linalg.pinv(x)
    alphas, errors = weights[0] @ y, y - x @ (weights @ y)
    distance = alphas @ np.linalg.solve(errors.T @ errors, alphas) / (weights[0] @ weights[0])
    statistic = distance * freedom / n
    return statistic, fdtrc(n, freedom, statistic), np.abs(alphas).mean(), n, len(rows)


def _fama_macbeth(sample: Sample, feature: str, controls: Sequence[str]) -> Iterator[Row]:
    """Every term of the regression whose first slope `Sample.slopes` gives, on the same dates."""
    panel, names = sample.panel, [feature, *controls]
    own, label = sample.slopes(feature, [controls])[0], panel.rows["label"].to_numpy()
    ranks = np.column_stack([sample.ranks(name) for name in names]).astype(np.float64)
    slopes, fits = np.full((len(own.values), len(names) + 1), np.nan), []
    for date, (start, stop) in enumerate(pairwise(panel.starts)):
        if np.isnan(own.values[date]):
            continue
        x, y = ranks[start:stop], label[start:stop]
        x = np.nan_to_num((x - 0.5) / (~np.isnan(x)).sum(axis=0).clip(1) - 0.5)
        x, y = np.column_stack([x, np.ones(len(x))])[~np.isnan(y)], y[~np.isnan(y)]
        found, _, rank, _ = np.linalg.lstsq(x, y)
        # A control without values on this date, or a copy of others, has no slope of its own.
        identified = rank == x.shape[1] or np.isclose(np.diag(np.linalg.pinv(x) @ x), 1)
        slopes[date] = np.where(identified, found, np.nan)
        left = (y - x @ found).var() / (y.var() or np.nan)
        fits.append((1 - left, 1 - left * (len(y) - 1) / (len(y) - rank), len(y)))
    fit = mean_over_first_axis(np.array(fits).reshape(-1, 3))
    for place, (term, series) in enumerate(zip([*names, INTERCEPT], slopes.T, strict=True)):
        test = mean_test(series, horizon=panel.spec.horizon)
        p_value = None if place else sample.test(own).p_value
        yield term, test.mean, test.hac_t, p_value, test.n, *fit
