"""From daily bars to the price at which a period's orders are filled, and whether they can be."""

import numpy as np
import polars as pl
from numba import njit

from panelgrove.inputs.prices.bars import key_arrays, trading_days, value_arrays, whole_periods
from panelgrove.panel.calendar import LONGEST_HALT, execution_days
from panelgrove.panel.periods import Periods
from panelgrove.panel.ranking import date_starts
from panelgrove.study.data import Frequency

_STALE_BARS = 5
"""Without volumes, a close that has not moved for this many bars is taken to be carried forward."""
_SMALLEST_LIMIT = 0.019
_USUAL_LIMITS = (0.05, 0.1, 0.2)
_TICK = 0.001


def execution_tables(
    bars: pl.DataFrame, frequency: Frequency, delay: int
) -> dict[str, pl.DataFrame]:
    """`trading_days`, `executions`, and `last_day`, the newest period on the last trading day.

    The last two have a row for each firm and period, until a year after the firm's last price:
    timestamp, symbol, `value` (the last close by the day of execution, if it is new in the period),
    `earned` (from that day's latest close to the next period's `value`), `can_buy` and `can_sell`.
    No row's `value`, `can_buy` or `can_sell` reads a bar after its day.
    """
    days, periods = trading_days(bars), Periods(frequency)
    whole, open_days = whole_periods(days, periods)["period"], days.to_numpy()
    numbers = np.arange(whole[0], whole[-1] + 1)
    ends = periods.last_day(numbers)
    last_days = open_days[np.searchsorted(open_days, ends, "right") - 1]
    on = execution_days(periods, numbers, days, delay) if delay else last_days
    past = on <= open_days[-1]
    return {
        "trading_days": days.to_frame(),
        "executions": _executions(bars, ends[past], on[past]),
        "last_day": _executions(bars, ends[-1:], open_days[-1:]),
    }


def _executions(bars: pl.DataFrame, ends: np.ndarray, on: np.ndarray) -> pl.DataFrame:
    (firm, day), on = key_arrays(bars), on.astype(np.int64)
    starts = date_starts(firm)
    first = np.searchsorted(on, day[starts[:-1]])
    lives = np.searchsorted(on, day[starts[1:] - 1] + LONGEST_HALT, "right") - first
    cells = np.r_[0, np.cumsum(lives)]
    period = np.arange(cells[-1]) - np.repeat(cells[:-1] - first, lives)
    close, high, low, volume = value_arrays(bars, "close", "high", "low", "volume")
    prices, flags = np.full((2, len(period)), np.nan), np.zeros((3, len(period)), bool)
    before = np.r_[np.iinfo(np.int32).min, on][np.searchsorted(on, on)]
    _execute(
        starts, cells, on[period], before[period], day, close, high, low, volume, prices, flags
    )
    symbols = bars["symbol"].gather(pl.Series(np.repeat(starts[:-1], lives))).cast(pl.String)
    rows = pl.DataFrame(
        {"timestamp": ends[period], "symbol": symbols, "value": prices[0], "earned": prices[1]},
        nan_to_null=True,
    )
    return rows.with_columns(can_buy=flags[0], can_sell=flags[1]).filter(flags[2])


@njit(cache=True, nogil=True, error_model="numpy")
def _execute(
    starts: np.ndarray,
    cells: np.ndarray,
    on: np.ndarray,
    before: np.ndarray,
    day: np.ndarray,
    close: np.ndarray,
    high: np.ndarray,
    low: np.ndarray,
    volume: np.ndarray,
    prices: np.ndarray,
    flags: np.ndarray,
) -> None:
    """Fill each cell's value and earned, and whether it can be bought, sold, and is listed."""
    for firm in range(len(starts) - 1):
        first = row = starts[firm]
        priced, unmoved, mark = day[first], 0, np.nan
        traded = has_volume = has_range = False
        for cell in range(cells[firm], cells[firm + 1]):
            while row < starts[firm + 1] and day[row] <= on[cell]:
                unmoved = unmoved + 1 if row > first and close[row] == close[row - 1] else 0
                shares = volume[row] if len(volume) else np.nan
                has_volume |= shares > 0
                ranged = len(high) > 0 and high[row] > low[row]
                has_range |= ranged
                traded = shares > 0 if has_volume and shares >= 0 else unmoved < _STALE_BARS
                # Vendors write a volume that they lack as zero, but a new range shows trades.
                traded |= ranged and not unmoved
                if shares > 0 or not unmoved:
                    priced = day[row]
                row += 1
            last = row - 1
            if priced > before[cell]:
                prices[0, cell] = close[last]
                if cell > cells[firm]:
                    prices[1, cell - 1] = close[last] / mark - 1
            mark, lock = close[last], 0
            if has_range and last > first:
                lock = _lock(mark, close[last - 1], high[last], low[last])
            is_open = traded and day[last] == on[cell]
            flags[0, cell], flags[1, cell] = is_open and lock <= 0, is_open and lock >= 0
            flags[2, cell] = on[cell] - priced <= LONGEST_HALT


@njit(inline="always")
def _lock(close: float, previous: float, high: float, low: float) -> int:
    """1 at the upper price limit, -1 at the lower, and otherwise 0."""
    move = close / previous - 1
    locked = high == low and abs(move) >= _SMALLEST_LIMIT
    if abs((high if move > 0 else low) / close - 1) < 1e-5:
        for limit in _USUAL_LIMITS:
            locked |= abs(abs(move) - limit) <= _TICK
    return (1 if move > 0 else -1) if locked else 0
