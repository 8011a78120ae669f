"""Alphas: regressions over time of spreads and portfolios on the factors of the same periods."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.evaluation.arrays import FeatureGrid
from panelgrove.inputs.factors import factor_frequency, market_factor
from panelgrove.numerics.inference import MIN_HORIZONS, cosine_terms, cosine_variance, two_sided
from panelgrove.panel.periods import Periods
from panelgrove.panel.spec import PanelSpec
from panelgrove.portfolio.simulator import Sleeves
from panelgrove.study.data import Frequency

_SPARE_PERIODS = 6
"""With fewer periods beyond the coefficients, there is no regression."""
_FITS_INTO = {
    "daily": ("daily", "weekly", "monthly", "quarterly", "annual"),
    "weekly": ("weekly",),
    "monthly": ("monthly", "quarterly", "annual"),
    "quarterly": ("quarterly", "annual"),
}
# A weekend and its holidays can part a period's first or last trading day from its edge.
_CLOSED = np.timedelta64(4, "D")
_LONGEST_HOLIDAY = np.timedelta64(14, "D")
_ALPHAS = {
    **dict.fromkeys(("alpha", "t", "p_value", "annual_alpha", "r_squared"), pl.Float64),
    "n_periods": pl.Int64,
}
_LOADINGS = {"factor": pl.String, **dict.fromkeys(("loading", "t", "p_value"), pl.Float64)}

Keys = tuple[str, str, str]


@dataclass(frozen=True)
class Fits:
    """Several series' regressions. What could not be computed is NaN.

    `estimate`, `t` and `p_value` are (series, terms), with the constant first.
    """

    estimate: np.ndarray
    t: np.ndarray
    p_value: np.ndarray
    r_squared: np.ndarray
    periods: np.ndarray


def regress(y: np.ndarray, x: np.ndarray, horizon: int, firm_se: np.ndarray) -> Fits:
    """Each column of `y` on a constant and `x`, over the dates that have them all.

    A coefficient is a weighted sum over dates, so its error is the mean of the weighted residuals,
    and the mean test applies. Residuals are scaled up for their leverage, as in HC2. The constant's
    variance also gets the firm term, whose root is `firm_se`.
    """
    regressors = np.column_stack([np.ones(len(x)), x])
    estimate, t, p_value = np.full((3, y.shape[1], regressors.shape[1]), np.nan)
    usable = ~np.isnan(y) & ~np.isnan(regressors).any(axis=1, keepdims=True)
    r_squared, alike = np.full(y.shape[1], np.nan), dict[bytes, list[int]]()
    for series, dates in enumerate(usable.T):
        alike.setdefault(dates.tobytes(), []).append(series)
    for chosen in alike.values():
        dates = usable[:, chosen[0]]
        a, b, n = regressors[dates], y[dates][:, chosen], int(dates.sum())
        if n < regressors.shape[1] + _SPARE_PERIODS:
            continue
        weights = np.linalg.pinv(a, 1e-10)
        coefficients = weights @ b
        errors = b - a @ coefficients
        left, total = (errors**2).sum(axis=0), n * b.var(axis=0)
        estimate[chosen] = coefficients.T
        r_squared[chosen] = 1 - left / np.where(total > 0, total, np.nan)
        if n < MIN_HORIZONS * horizon:
            continue
        leverage = np.einsum("tk,kt->t", a, weights)
        errors *= np.sqrt((1 - 1 / n) / np.maximum(1 - leverage, 1e-12))[:, None]
        terms = min(cosine_terms(n, horizon), n - regressors.shape[1])
        variance = cosine_variance(n * weights * errors.T[:, None, :], terms)
        variance[:, 0] += np.nan_to_num(firm_se[chosen]) ** 2
        # A perfect fit leaves only rounding, and so no test.
        tested = (left > 1e-20 * (b**2).sum(axis=0))[:, None] & (variance > 0)
        t[chosen] = coefficients.T / np.sqrt(np.where(tested, variance, np.nan))
        p_value[chosen] = two_sided(t[chosen], terms)
    return Fits(estimate, t, p_value, r_squared, usable.sum(axis=0))


def factors_earned(
    factors: pl.DataFrame,
    earned: pl.Series,
    span: int,
    frequency: Frequency,
    delayed: tuple[pl.Series, int] | None = None,
) -> np.ndarray:
    """(dates, factors): each factor compounded over the `span` periods that end on `earned`.

    It is NaN where the factors do not cover those periods whole. `delayed` gives the rows' dates
    and a delay in trading days. Daily factors follow it, and longer ones keep to whole periods.
    """
    ends, values = factors["timestamp"], factors.drop("timestamp").to_numpy()
    result = np.full((len(earned), values.shape[1]), np.nan)
    if factors.height < 2 or earned.is_empty():
        return result
    own, days = factor_frequency(ends), ends.to_numpy()
    if frequency not in _FITS_INTO[own]:
        usable = "daily" if frequency == "daily" else f"daily or {frequency}"
        raise InputError(
            f"The factors are {own}, which does not add up to the panel's {frequency} periods. "
            f"Give a file of {usable} factors."
        )
    last = earned.to_numpy()
    stops = np.searchsorted(days, last, side="right")
    if frequency == "daily":
        starts = stops - span
        whole = (starts >= 0) & (days[stops - 1] == last)
    else:
        periods = Periods(frequency)
        first = periods.first_day(periods.number(earned) - span + 1)
        if delayed is not None:
            decided = periods.number(delayed[0])
            first = periods.first_day(decided + 1)
            if own != "daily":
                earned = pl.Series(periods.last_day(decided + span))
                stops = np.searchsorted(days, earned.to_numpy(), side="right")
        starts = np.searchsorted(days, first)
        if own == "daily":
            starts += delayed[1] if delayed else 0
            whole = _traded_throughout(days, first, last, starts, stops)
        else:
            number = Periods(own).number
            whole = stops - starts == number(earned) - number(pl.Series(first)) + 1
    for date in np.flatnonzero(whole):
        rows = values[starts[date] : stops[date]]
        result[date] = rows[0] if len(rows) == 1 else np.prod(1 + rows, axis=0) - 1
    return result


def _traded_throughout(
    days: np.ndarray, first: np.ndarray, last: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """Whether the file has days in each window, reaches both its edges, and has no hole in it."""
    whole = (stops > starts) & (days[0] <= first + _CLOSED) & (days[-1] >= last - _CLOSED)
    for hole in np.flatnonzero(np.diff(days) > _LONGEST_HOLIDAY):
        whole &= (days[hole] >= last - _CLOSED) | (days[hole + 1] <= first + _CLOSED)
    return whole


def factor_models(
    factors: pl.DataFrame, dates: pl.DataFrame, span: int, spec: PanelSpec, market: str | None
) -> Iterator[tuple[str, list[str], np.ndarray]]:
    """`market` if there is one, and then `all`: each with its factors' names and returns.

    `dates` has each return's timestamp and the day on which it was `earned`. `market` names the
    market's factor. By default, it is found by its name.
    """
    names = factors.drop("timestamp").columns
    delayed = (dates["timestamp"], spec.delay) if spec.delay else None
    returns = factors_earned(factors, dates["earned"], span, spec.frequency, delayed)
    if (market := market_factor(names, market)) is not None:
        yield "market", [market], returns[:, [names.index(market)]]
    yield "all", names, returns


def feature_alphas(
    spreads: pl.DataFrame,
    tradability: pl.DataFrame,
    factors: pl.DataFrame,
    spec: PanelSpec,
    market: str | None = None,
) -> dict[str, pl.DataFrame]:
    """`factor_alphas` and `factor_loadings`, from `spread_timeseries`."""
    grid, horizon = FeatureGrid.of(spreads), spec.horizon
    dates = spreads.select("timestamp", "earned").unique().sort("timestamp")
    earned = dates["earned"]
    weightings = {"equal": "spread"} | ({"value": "spread_vw"} if spec.has_size else {})
    tables, summary = _AlphaTables(("feature", "factors", "weights")), tradability.sort("feature")
    for model, names, x in factor_models(factors, dates, horizon, spec, market):
        if model == "all" and np.isnan(x).any(axis=1).all():
            raise InputError(
                f"The factors cover none of the periods from {earned[0]} to {earned[-1]}, in which "
                "the labels were earned. Check factors.path, and that every factor has values then."
            )
        for weights, column in weightings.items():
            fits = regress(grid[column], x, horizon, summary[f"{column}_firm_se"].to_numpy())
            keys = [(feature, model, weights) for feature in grid.features]
            tables.add(keys, names, fits, spec.periods_per_year / horizon)
    return tables.frames("factor")


def portfolio_alphas(
    returns: pl.DataFrame,
    calendar: pl.DataFrame,
    factors: pl.DataFrame,
    spec: PanelSpec,
    market: str | None = None,
    *,
    has_returns: bool,
) -> dict[str, pl.DataFrame]:
    """`portfolio_alphas` and `portfolio_loadings`, from `portfolio_returns`.

    `has_returns` says whether the label gives single-period returns, by which sleeves are valued.
    """
    tables = _AlphaTables(("model", "factors", "basis"))
    bases = ["gross", "net"] if spec.has_firms else ["gross"]
    for (name,), rows in returns.sort("timestamp").group_by("model", maintain_order=True):
        periods = calendar.join(rows, on="timestamp", how="semi")["period"]
        sleeves = Sleeves.of(periods, spec, has_returns=has_returns)
        span, y = 1 if sleeves.marked else spec.horizon, rows.select(bases).to_numpy()
        for model, names, x in factor_models(factors, rows, span, spec, market):
            # A row that books one sleeve's whole return holds that share of the capital.
            fits = regress(y, x / sleeves.overlap, sleeves.overlap, np.zeros(len(bases)))
            tables.add([(name, model, basis) for basis in bases], names, fits, sleeves.per_year)
    return tables.frames("portfolio")


class _AlphaTables:
    """The rows of a table of alphas and of its table of loadings, as regressions add them."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self.alphas: list[tuple[Any, ...]] = []
        self.loadings: list[tuple[Any, ...]] = []

    def add(self, keys: list[Keys], factors: list[str], fits: Fits, per_year: float) -> None:
        tested = np.stack([fits.estimate, fits.t, fits.p_value], axis=2).tolist()
        for at, (key, (alpha, *loadings)) in enumerate(zip(keys, tested, strict=True)):
            fit = alpha[0] * per_year, fits.r_squared[at], fits.periods[at]
            self.alphas.append((*key, *alpha, *fit))
            self.loadings += [(*key, f, *one) for f, one in zip(factors, loadings, strict=True)]

    def frames(self, prefix: str) -> dict[str, pl.DataFrame]:
        def frame(rows: list[tuple[Any, ...]], schema: dict[str, Any]) -> pl.DataFrame:
            table = pl.DataFrame(rows, dict.fromkeys(self.keys, pl.String) | schema, orient="row")
            return table.fill_nan(None).sort(self.keys[0], maintain_order=True)

        return {
            f"{prefix}_alphas": frame(self.alphas, _ALPHAS),
            f"{prefix}_loadings": frame(self.loadings, _LOADINGS),
        }
