"""Regime and volatility indicators, as Polars expressions that also work under `.over(symbol)`.

Rows are in date order. Windows trail and include the current row. A value is null during warm-up
and while its window holds a missing input.
"""

import math
import re
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.ranking import read_only
from panelgrove.regimes import indicator_kernels as kernels

Column: TypeAlias = str | pl.Expr

MARKET_REGIMES = {-1: "range_bound", 0: "transitional", 1: "trending"}
_SHORTEST_BLOCK = 4
_BLOCK_LENGTHS = 6


def realized_volatility(
    returns: Column, window: int = 20, periods_per_year: float = 252
) -> pl.Expr:
    """The annualised standard deviation of the last `window` returns.

    Args:
        returns: A column name or an expression of returns.
        window: The rows in a window.
        periods_per_year: The deviation is multiplied by its square root.

    Example:
        >>> days = market.with_columns(volatility=realized_volatility(pl.col("close").pct_change()))
    """
    _at_least(2, window=window)
    _require(periods_per_year > 0, "periods_per_year must be positive.")
    scale = math.sqrt(periods_per_year)
    return _over_arrays(lambda r: _run(kernels.deviation, r, window, scale), returns)


def garch_forecast(
    returns: Column,
    horizon: int = 1,
    alpha: float = 0.1,
    beta: float = 0.85,
    omega: float | None = None,
    warm_up: int = 20,
) -> pl.Expr:
    """The GARCH(1, 1) deviation of the single return `horizon` rows ahead, in the returns' units.

    A missing return is passed by prediction.

    Args:
        returns: A column name or an expression of returns.
        horizon: 1 is the next row.
        alpha: The weight of the latest squared return.
        beta: The weight of the previous variance. With `alpha`, it must sum to less than 1.
        omega: The constant, which should come from a fit on training data. By default it makes the
            long-run variance the mean square of the returns so far.
        warm_up: The number of returns behind the first forecast.

    Example:
        >>> days = market.with_columns(garch=garch_forecast(pl.col("close").pct_change()))
    """
    _at_least(1, horizon=horizon)
    _at_least(2, warm_up=warm_up)
    _require(min(alpha, beta) >= 0 and alpha + beta < 1, "Keep alpha, beta >= 0 and their sum < 1.")
    _require(omega is None or omega > 0, "omega must be positive. Unset, it follows past variance.")
    weights = (math.nan if omega is None else float(omega), float(alpha), float(beta))
    return _over_arrays(lambda r: _run(kernels.garch, r, *weights, horizon, warm_up), returns)


def rolling_entropy(returns: Column, window: int = 50, bins: int = 10) -> pl.Expr:
    """The entropy in bits of equal bins between the window's own extremes.

    Args:
        returns: A column name or an expression of returns.
        window: The rows in a window.
        bins: The number of bins.

    Example:
        >>> days = market.with_columns(entropy=rolling_entropy(pl.col("close").pct_change()))
    """
    _at_least(2, window=window, bins=bins)
    return _over_arrays(lambda r: _run(kernels.entropy, r, window, bins), returns)


def hurst_exponent(prices: Column, window: int = 100) -> pl.Expr:
    """The rescaled-range Hurst exponent of the window's log returns: 0.5 for a random walk.

    It is 0.5 plus the slope of log R/S on log block length, less the slope that Anis and Lloyd
    (1976) expect of independent returns.

    Args:
        prices: A column name or an expression of positive prices.
        window: The prices in a window, at least 20.

    Example:
        >>> days = market.with_columns(hurst=hurst_exponent("close"))
    """
    _at_least(20, window=window)
    span = window - 1
    lengths = np.unique(np.geomspace(_SHORTEST_BLOCK, span // 2, _BLOCK_LENGTHS).round()).astype(
        int
    )
    centered = np.log(lengths) - np.log(lengths).mean()
    slope_weights = centered / (centered @ centered)

    def compute(price: np.ndarray) -> np.ndarray:
        returns = np.log(_growth(price))
        exponent = np.full(len(price), 0.5)
        for length, weight in zip(lengths, slope_weights, strict=True):
            observed = _run(kernels.log_rescaled_range, returns, span, length)
            exponent += weight * (observed - math.log(_expected_rescaled_range(length)))
        return exponent

    return _over_arrays(compute, prices)


def choppiness(high: Column, low: Column, close: Column, window: int = 14) -> pl.Expr:
    """The choppiness index: near 0 when prices run one way, and 100 when they go back and forth.

    Args:
        high, low, close: Each row's prices, as column names or expressions.
        window: The rows in a window.

    Example:
        >>> index = choppiness(high="high", low="low", close="close")
    """
    _at_least(2, window=window)
    return _over_arrays(lambda h, lo, c: _choppiness(h, lo, c, window), high, low, close)


def market_regime(
    high: Column,
    low: Column,
    close: Column,
    volume: Column,
    window: int = 14,
    adx_threshold: float = 25.0,
    trending_below: float = 38.2,
    range_bound_above: float = 61.8,
    volume_windows: tuple[int, int] = (5, 20),
) -> pl.Expr:
    """1 in a trend of either direction, -1 when range-bound, else 0, as in `MARKET_REGIMES`.

    A trend has ADX over its threshold, low choppiness and rising volume. A range has ADX under
    the threshold and high choppiness.

    Args:
        high, low, close: Each row's prices, as column names or expressions.
        volume: The amount traded in each row.
        window: The rows behind ADX and choppiness.
        adx_threshold: The ADX that divides a trend from a range.
        trending_below: A trend's choppiness is under this.
        range_bound_above: A range's choppiness is over this.
        volume_windows: Volume is rising when its mean over the first number of rows exceeds that
            over the second.

    Example:
        >>> trend = market_regime(high="high", low="low", close="close", volume="volume")
    """
    _at_least(2, window=window)
    _at_least(1, volume_windows=volume_windows[0])
    _at_least(volume_windows[0] + 1, volume_windows=volume_windows[1])

    def compute(h: np.ndarray, lo: np.ndarray, c: np.ndarray, v: np.ndarray) -> np.ndarray:
        chop, adx = _choppiness(h, lo, c, window), _run(kernels.adx, h, lo, window)
        rise = _run(kernels.mean_excess, v, *volume_windows)
        trending = (adx > adx_threshold) & (chop < trending_below) & (rise > 0)
        range_bound = (adx < adx_threshold) & (chop > range_bound_above)
        return np.where(np.isnan(chop + adx + rise), np.nan, trending.astype(np.int8) - range_bound)

    return _over_arrays(compute, high, low, close, volume).cast(pl.Int8)


def volatility_regime_shares(
    prices: Column, window: int = 20, lookback: int = 100, low: float = 0.01, high: float = 0.02
) -> dict[str, pl.Expr]:
    """The shares of the last `lookback` rows whose return deviation was low, medium and high.

    Args:
        prices: A column name or an expression of positive prices.
        window: The returns behind each deviation.
        lookback: The deviations behind each share.
        low: A deviation under this is low. It is not annualised.
        high: A deviation over this is high.

    Example:
        >>> days = market.with_columns(**volatility_regime_shares("close"))
    """
    _at_least(2, window=window)
    _at_least(1, lookback=lookback)
    _require(0 < low < high, "The thresholds must satisfy 0 < low < high.")

    def share(floor: float, ceiling: float) -> pl.Expr:
        def compute(price: np.ndarray) -> np.ndarray:
            deviations = _run(kernels.deviation, _growth(price), window, 1.0)
            return _run(kernels.share_between, deviations, float(floor), float(ceiling), lookback)

        return _over_arrays(compute, prices)

    over_high = math.nextafter(high, math.inf)
    return {
        "share_low_volatility": share(0, low),
        "share_medium_volatility": share(low, over_high),
        "share_high_volatility": share(over_high, math.inf),
    }


def regime_conditional(
    feature: Column, regime: Column, names: Mapping[Any, str] = MARKET_REGIMES
) -> dict[str, pl.Expr]:
    """The feature inside each regime and zero outside it, as columns `<feature>_<meaning>`.

    Args:
        feature: A column name or an expression.
        regime: Each row's regime, as from `market_regime`. Where it is missing, so is every column.
        names: The meaning of each value of `regime`.

    Example:
        >>> list(regime_conditional("momentum", "state", {0: "calm", 1: "volatile"}))
        ['momentum_calm', 'momentum_volatile']
    """
    prefix = feature if isinstance(feature, str) else feature.meta.output_name()
    values, codes = _column(feature), _column(regime)
    numeric = all(type(code) in (int, float) for code in names)
    known = codes.is_not_nan() if numeric else codes.is_not_null()
    return {
        f"{prefix}_{name}": pl.when(known).then(pl.when(codes == code).then(values).otherwise(0.0))
        for code, name in names.items()
    }


def _column(column: Column) -> pl.Expr:
    if isinstance(column, pl.Expr):
        return column
    is_pattern = column == "*" or (column.startswith("^") and column.endswith("$"))
    return pl.col(f"^{re.escape(column)}$" if is_pattern else column)


def _over_arrays(compute: Callable[..., np.ndarray], *columns: Column) -> pl.Expr:
    """An expression that hands whole columns, or whole groups, to `compute`."""

    def on_series(series: Any) -> pl.Series:
        arrays = [(s if s.dtype == pl.Float64 else s.cast(pl.Float64)).to_numpy() for s in series]
        return pl.Series(compute(*arrays), nan_to_null=True)

    inputs = [_column(column) for column in columns]
    return pl.map_batches(inputs, on_series, return_dtype=pl.Float64)


def _run(kernel: Callable[..., None], *arguments: Any) -> np.ndarray:
    out = np.full(len(arguments[0]), np.nan)
    # Polars lends some arrays read-only, and numba would compile once for each mix of the two.
    kernel(*(read_only(a, np.float64) if isinstance(a, np.ndarray) else a for a in arguments), out)
    return out


def _refuse_non_prices(*columns: np.ndarray) -> None:
    for prices in columns:
        if (prices <= 0).any():
            raise InputError(
                f"This indicator reads prices, which must be positive, and was given "
                f"{prices[prices <= 0][0]:g}. If the column holds returns, pass prices instead."
            )


def _growth(prices: np.ndarray) -> np.ndarray:
    """One plus each row's return."""
    _refuse_non_prices(prices)
    growth = np.full(len(prices), np.nan)
    np.divide(prices[1:], prices[:-1], out=growth[1:])
    return growth


def _choppiness(high: np.ndarray, low: np.ndarray, close: np.ndarray, window: int) -> np.ndarray:
    _refuse_non_prices(high, low, close)
    index = _run(kernels.path_over_range, high, low, close, window)
    return np.multiply(np.log(index, out=index), 100 / math.log(window), out=index)


def _expected_rescaled_range(n: int) -> float:
    gammas = math.exp(math.lgamma((n - 1) / 2) - math.lgamma(n / 2)) / math.sqrt(math.pi)
    return gammas * sum(math.sqrt((n - i) / i) for i in range(1, n))


def _at_least(floor: int, **counts: int) -> None:
    for name, count in counts.items():
        valid = isinstance(count, Integral) and count >= floor
        _require(valid, f"{name} must be a whole number of at least {floor}, not {count!r}.")


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)
