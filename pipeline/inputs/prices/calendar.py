"""The trading days that bars show, and the periods that those complete."""

import numpy as np
import polars as pl
from numba import njit

from panelgrove.panel.periods import Periods

_RECENT_DATES = 5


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
