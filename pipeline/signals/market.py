"""The market index that the bars themselves make, and a market's return by day."""

import numpy as np
import polars as pl
from numba import njit

from panelgrove.inputs.prices.bars import key_arrays

# Halving and doubling undo each other, so one wrong close leaves no mark on the index.
_LOWEST_RETURN, _HIGHEST_RETURN = -0.5, 1.0


def market_index(bars: pl.DataFrame, days: pl.Series) -> pl.DataFrame:
    """timestamp and close of an index that holds equally the firms that traded the day before."""
    firm, day = key_arrays(bars)
    first, last = day.min(), day.max()
    trading = days.to_physical().to_numpy()
    previous = np.full(last - first + 1, np.iinfo(np.int32).max)
    previous[trading[1:] - first] = trading[:-1]
    total, firms = _daily_returns(firm, day, bars["close"].to_numpy(), previous, first)
    mean = (total / np.maximum(firms, 1))[trading - first]
    return pl.DataFrame({"timestamp": days, "close": 100 * np.cumprod(1 + mean)})


@njit(cache=True, nogil=True, error_model="numpy")
def _daily_returns(
    firm: np.ndarray, day: np.ndarray, close: np.ndarray, previous: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    total, firms = np.zeros(len(previous)), np.zeros(len(previous))
    for row in range(1, len(firm)):
        at = day[row] - first
        if firm[row] == firm[row - 1] and day[row - 1] >= previous[at]:
            total[at] += min(max(close[row] / close[row - 1] - 1, _LOWEST_RETURN), _HIGHEST_RETURN)
            firms[at] += 1
    return total, firms


def returns_by_day(market: pl.DataFrame, first: int, last: int) -> np.ndarray:
    """The market's return on each calendar day from `first` to `last`, or NaN."""
    day, close = market["timestamp"].to_physical().to_numpy()[1:], market["close"].to_numpy()
    inside = (day >= first) & (day <= last)
    returns = np.full(last - first + 1, np.nan)
    returns[day[inside] - first] = (close[1:] / close[:-1] - 1)[inside]
    return returns
