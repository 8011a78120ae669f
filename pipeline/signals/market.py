"""The trading days that bars show, and the market index that they make."""

import numpy as np
import polars as pl
from numba import njit

from panelgrove.panel.periods import Periods
from panelgrove.signals.bars import key_arrays

_RECENT_DATES = 5
# Halving and doubling undo each other, so one wrong close leaves no mark on the index.
_LOWEST_RETURN, _HIGHEST_RETURN = -0.5, 1.0


def trading_days(bars: pl.DataFrame) -> pl.Series:
    """The days with at least half as many bars as the busiest of the last five dates.

    So one ticker that trades at weekends, or that was updated later than the rest, adds no day.
    """
    day = bars["timestamp"].to_physical().to_numpy()
    first = day.min()
    counts = _count(day, first, day.max())
    dated = np.flatnonzero(counts)
    busiest = pl.Series(counts[dated]).rolling_max(_RECENT_DATES, min_samples=1).to_numpy()
    return pl.Series("timestamp", dated[2 * counts[dated] >= busiest] + first).cast(pl.Date)


@njit(cache=True, nogil=True)
def _count(day: np.ndarray, first: int, last: int) -> np.ndarray:
    counts = np.zeros(last - first + 1, np.int64)
    for each in day:
        counts[each - first] += 1
    return counts


def whole_periods(days: pl.Series, periods: Periods) -> pl.DataFrame:
    """period, timestamp (its last calendar day) and trading_days, of each period that is over.

    The last one is over if none of the weekdays that usually trade is left in it. The first one
    counts such weekdays before the data begin as trading days.
    """
    numbers, counts = np.unique(periods.number(days), return_counts=True)
    weekdays = np.bincount(days.dt.weekday().to_numpy() - 1, minlength=7)
    usual = 2 * weekdays >= weekdays.max()
    ends, (first, last) = periods.last_day(numbers), days.to_numpy()[[0, -1]]
    counts[0] += np.busday_count(periods.first_day(numbers[:1])[0], first, usual)
    table = pl.DataFrame({"period": numbers, "timestamp": ends, "trading_days": counts})
    return table[:-1] if np.busday_count(last + 1, ends[-1] + 1, usual) else table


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
