"""The passes over daily bars: each firm and period's sums, and the bars' own market index."""

import math

import numpy as np
import polars as pl
from numba import njit

from panelgrove.inputs.prices.bars import key_arrays, value_arrays
from panelgrove.panel.periods import Periods
from panelgrove.panel.ranking import date_starts

_WEEK = 5
_SUMS = {
    "close": (
        *("days", "last_day", "close", "close_sum", "close_max", "close_min", "week_growth"),
        *("r_days", "r_sum", "r2_sum", "r3_sum", "r_max", "r_min", "r_last", "up_days"),
    ),
    "market": ("m_days", "m_r2_sum", "m_r_m_sum", "m_m2_sum"),
    "open": ("overnight_days", "overnight_sum"),
    "high": ("range_days", "range_sum"),
    "volume": (
        *("v_days", "v_sum", "v2_sum", "v_week", "impact_days", "impact_sum"),
        *("s_days", "s_sum", "s2_sum", "s_r_sum", "s_r2_sum", "s_r_s_sum"),
    ),
}
"""The columns that each input gives, in the kernel's order. r is the day's return, m the market's,
v the dollar volume and s the shares traded. A prefix says on which days a sum is taken."""
_NAMES = [name for names in _SUMS.values() for name in names]
_MARKET, _OPEN, _HIGH, _VOLUME = (_NAMES.index(names[0]) for names in list(_SUMS.values())[1:])
# Halving and doubling undo each other, so one wrong close leaves no mark on the index.
_LOWEST_RETURN, _HIGHEST_RETURN = -0.5, 1.0


def summarize(bars: pl.DataFrame, periods: Periods, market: pl.DataFrame) -> pl.DataFrame:
    """A row for every period from a firm's first to its last, so a shift by row goes by period.

    `listing` numbers the unbroken histories, each from a `first_bar` of the mended `bars`, and
    `last_bar` is the row of the period's last close.
    """
    firm, day = key_arrays(bars)
    first, last = int(day.min()), int(day.max())
    period_of = periods.number(pl.int_range(first, last + 1, eager=True).cast(pl.Date))
    starts = date_starts(firm)
    born, died = period_of[day[starts[:-1]] - first], period_of[day[starts[1:] - 1] - first]
    lives = died - born + 1
    offsets = np.cumsum(lives) - lives - born

    by_day = returns_by_day(market, first, last)
    sums = np.full((len(_NAMES), lives.sum()), np.nan)
    fresh, marks = bars["first_bar"].to_numpy(), np.zeros((2, lives.sum()), np.uint32)
    close, opening, high, low, volume = value_arrays(bars, "close", "open", "high", "low", "volume")
    parts = close, opening, high, low, volume
    _summarize(starts, offsets, day, first, period_of, fresh, *parts, by_day, sums, marks)
    listing, last_bar = np.maximum.accumulate(marks, axis=1)

    held = {*bars.columns, "market"}
    kept = [name for source, names in _SUMS.items() if source in held for name in names]
    return pl.DataFrame(
        [
            bars["symbol"].gather(pl.Series(np.repeat(starts[:-1], lives))).set_sorted(),
            pl.Series("period", np.arange(lives.sum()) - np.repeat(offsets, lives), pl.Int32),
            pl.Series("listing", listing).set_sorted(),
            pl.Series("last_bar", last_bar),
            *(pl.Series(name, sums[_NAMES.index(name)], nan_to_null=True) for name in kept),
        ]
    )


@njit(cache=True, nogil=True, error_model="numpy")
def _summarize(
    starts: np.ndarray,
    offsets: np.ndarray,
    day: np.ndarray,
    first: int,
    period_of: np.ndarray,
    fresh: np.ndarray,
    close: np.ndarray,
    opening: np.ndarray,
    high: np.ndarray,
    low: np.ndarray,
    volume: np.ndarray,
    market: np.ndarray,
    sums: np.ndarray,
    marks: np.ndarray,
) -> None:
    buffer = np.empty(31)
    for firm in range(len(offsets)):
        start = listed = starts[firm]
        while start < starts[firm + 1]:
            period, stop = period_of[day[start] - first], start + 1
            while stop < starts[firm + 1] and period_of[day[stop] - first] == period:
                stop += 1
            for row in range(start, stop):
                if fresh[row]:
                    start = listed = row
            marks[0, offsets[firm] + period], marks[1, offsets[firm] + period] = listed, stop - 1
            # The bars from `begin` on have a return, and `week` is the close before the last five.
            begin, week = max(start, listed + 1), max(stop - 1 - _WEEK, listed)
            r, out = buffer[: stop - begin], sums[:, offsets[firm] + period]
            before = close[begin - 1 : stop - 1]
            for at in range(len(r)):
                r[at] = close[begin + at] / before[at] - 1
            growth = close[stop - 1] / close[week] if week < stop - 1 else np.nan
            _of_closes(close[start:stop], r, day[stop - 1], growth, out, 0)
            _against_market(r, day[begin:stop], market, first, out, _MARKET)
            if len(opening):
                _log_ratios(opening[begin:stop], before, out, _OPEN)
            if len(high) and len(low):
                _log_ratios(high[start:stop], low[start:stop], out, _HIGH)
            if len(volume):
                recent = max(stop - _WEEK, listed)
                late = _mean_value(close[recent:stop], volume[recent:stop])
                _of_volumes(close[start:stop], volume[start:stop], r, late, out, _VOLUME)
            start = stop


@njit(inline="always")
def _store(out: np.ndarray, at: int, values: tuple[float, ...]) -> None:
    for number in range(len(values)):
        out[at + number] = values[number]


@njit(inline="always")
def _of_closes(
    close: np.ndarray, r: np.ndarray, last_day: int, growth: float, out: np.ndarray, at: int
) -> None:
    total, top, bottom = 0.0, close[0], close[0]
    for price in close:
        total, top, bottom = total + price, max(top, price), min(bottom, price)
    one = two = three = up = 0.0
    best = worst = last = r[-1] if len(r) else np.nan
    for x in r:
        one, two, three, up = one + x, two + x * x, three + x * x * x, up + (x > 0)
        best, worst = max(best, x), min(worst, x)
    _store(out, at, (float(len(close)), float(last_day), close[-1], total, top, bottom, growth))
    _store(out, at + 7, (float(len(r)), one, two, three, best, worst, last, up))


@njit(inline="always")
def _against_market(
    r: np.ndarray, day: np.ndarray, market: np.ndarray, first: int, out: np.ndarray, at: int
) -> None:
    days = own = both = other = 0.0
    for row in range(len(r)):
        x, m = r[row], market[day[row] - first]
        if not math.isnan(m):
            days, own, both, other = days + 1, own + x * x, both + x * m, other + m * m
    _store(out, at, (days, own, both, other))


@njit(inline="always")
def _log_ratios(above: np.ndarray, below: np.ndarray, out: np.ndarray, at: int) -> None:
    """The usable days and the sum of their log ratios, taken as one logarithm of a product."""
    days, product = 0.0, 1.0
    for row in range(len(above)):
        if 0 < above[row] < np.inf and 0 < below[row] < np.inf:
            days, product = days + 1, product * (above[row] / below[row])
    _store(out, at, (days, math.log(product) if days else np.nan))


@njit(inline="always")
def _mean_value(close: np.ndarray, volume: np.ndarray) -> float:
    days = total = 0.0
    for row in range(len(close)):
        if 0 <= volume[row] < np.inf:
            days, total = days + 1, total + close[row] * volume[row]
    return total / days


@njit(inline="always")
def _of_volumes(
    close: np.ndarray, volume: np.ndarray, r: np.ndarray, late: float, out: np.ndarray, at: int
) -> None:
    days = total = squares = traded = impact = 0.0
    paired = s1 = s2 = r1 = r2 = both = 0.0
    without_return = len(close) - len(r)
    for row in range(len(close)):
        s = volume[row]
        if 0 <= s < np.inf:
            v = close[row] * s
            days, total, squares = days + 1, total + v, squares + v * v
            if row >= without_return:
                x = r[row - without_return]
                paired, s1, s2 = paired + 1, s1 + s, s2 + s * s
                r1, r2, both = r1 + x, r2 + x * x, both + x * s
                if v > 0:
                    traded, impact = traded + 1, impact + abs(x) / v
    _store(out, at, (days, total, squares, late, traded, impact, paired, s1, s2, r1, r2, both))


def market_index(bars: pl.DataFrame, days: pl.Series) -> pl.DataFrame:
    """timestamp and close of an index that holds equally the firms that traded the day before."""
    day = key_arrays(bars)[1]
    first, last = day.min(), day.max()
    trading = days.to_physical().to_numpy()
    previous = np.full(last - first + 1, np.iinfo(np.int32).max)
    previous[trading[1:] - first] = trading[:-1]
    fresh = bars["first_bar"].to_numpy()
    total, firms = _daily_returns(fresh, day, bars["close"].to_numpy(), previous, first)
    mean = (total / np.maximum(firms, 1))[trading - first]
    return pl.DataFrame({"timestamp": days, "close": 100 * np.cumprod(1 + mean)})


@njit(cache=True, nogil=True, error_model="numpy")
def _daily_returns(
    fresh: np.ndarray, day: np.ndarray, close: np.ndarray, previous: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    total, firms = np.zeros(len(previous)), np.zeros(len(previous))
    for row in range(1, len(day)):
        at = day[row] - first
        if not fresh[row] and day[row - 1] >= previous[at]:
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
