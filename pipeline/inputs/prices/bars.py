"""Daily bars in the one form that signals are computed from, and their trading calendar."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numba import njit

from panelgrove.errors import InputError
from panelgrove.inputs.filler import dropped
from panelgrove.inputs.prices.adjusting import BESIDE_CLOSE
from panelgrove.inputs.prices.repeats import without_repeats
from panelgrove.panel.keys import counted
from panelgrove.panel.periods import DAY, Periods
from panelgrove.panel.ranking import read_only
from panelgrove.study.prices import BAR_COLUMNS

_KEYS = ["symbol", "timestamp"]
_FEWEST_TO_TELL_A_HOLIDAY = 3
_RECENT_DATES = 5


def clean_bars(
    rows: pl.DataFrame,
    owner: object = "The frame",
    notes: list[str] | None = None,
    repeats: str | None = None,
) -> pl.DataFrame:
    """timestamp, symbol (an Enum) and the parts of a bar, sorted by symbol and day.

    A row without a positive close is no bar. Nor is a copy of another row, or a day on which no
    close moved. Each kind that was dropped is added to `notes`. `repeats` is as in the study file.
    """
    notes = [] if notes is None else notes
    values = [name for name in (*BAR_COLUMNS, *BESIDE_CLOSE) if name in rows.columns]
    bars = rows.select("timestamp", "symbol", pl.col(values).cast(pl.Float64))
    priced = bars["close"].is_between(0, np.inf, closed="none").fill_null(False)
    if not priced.all():
        unusable = bars.filter(~priced & bars["close"].is_not_nan())
        notes += dropped(unusable, "whose close is zero, negative or infinite")
        bars = bars.filter(priced)
    if bars.is_empty():
        raise InputError(f"{owner} has no positive close. Check prices.close.")
    if any(bars[key].has_nulls() for key in _KEYS):
        keyless = bars.filter(pl.any_horizontal(pl.col(_KEYS).is_null()))
        raise InputError(
            f"{owner}: the date or the ticker is missing in {counted(keyless)}. Fill in the key, "
            "or remove such rows."
        )
    bars = bars.with_columns(coded(bars["symbol"]))
    if not _in_order(*key_arrays(bars)):
        bars = without_repeats(_sorted(bars), owner, notes, repeats)
    return _without_closed_days(bars.rechunk(), notes)


def key_arrays(bars: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each bar's firm and day, as numbers."""
    return bars["symbol"].to_physical().to_numpy(), bars["timestamp"].to_physical().to_numpy()


def value_arrays(bars: pl.DataFrame, *names: str) -> tuple[np.ndarray, ...]:
    """These columns as read-only arrays for a kernel. One that the bars lack is empty."""
    absent = pl.Series(dtype=pl.Float64)
    return tuple(read_only(bars.get_column(name, default=absent), np.float64) for name in names)


def coded(symbols: pl.Series, tidy: Callable[[pl.Series], pl.Series] | None = None) -> pl.Series:
    """The tickers as an Enum of those that occur, in order, after `tidy` has made them text.

    Where a ticker's rows stand together, its name is handled once for all of them.
    """
    sample, runs = symbols.head(10_000), None
    if (sample != sample.shift()).sum() * 10 <= len(sample):
        runs = symbols.rle().struct.unnest()
    names = symbols if runs is None else runs["value"].alias(symbols.name)
    if tidy is None and isinstance(names.dtype, pl.Enum):
        known = names.dtype.categories
        if known.is_sorted() and names.to_physical().drop_nulls().n_unique() == len(known):
            return symbols
    names = tidy(names) if tidy else names.cast(pl.String)
    kind = pl.Enum(names.unique().drop_nulls().sort())
    if runs is None:
        return names.cast(kind)
    run = np.repeat(np.arange(len(runs), dtype=np.uint32), runs["len"].to_numpy())
    return names.cast(kind).gather(pl.Series(run))


@njit(cache=True, nogil=True)
def _in_order(firm: np.ndarray, day: np.ndarray) -> bool:
    for row in range(1, len(firm)):
        if firm[row] < firm[row - 1] or (firm[row] == firm[row - 1] and day[row] <= day[row - 1]):
            return False
    return True


def _sorted(bars: pl.DataFrame) -> pl.DataFrame:
    firm, day = key_arrays(bars)
    order = pl.Series((firm.astype(np.int64) << 32) + day).arg_sort()
    return pl.DataFrame([column.rechunk().gather(order) for column in bars])


def _without_closed_days(bars: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    firm, day = key_arrays(bars)
    first = day.min()
    compared, moved = _moves(firm, day, bars["close"].to_numpy(), first, day.max())
    closed = (compared >= _FEWEST_TO_TELL_A_HOLIDAY) & (moved == 0)
    if not closed.any():
        return bars
    filler = closed[day - first]
    notes += dropped(bars.filter(filler), "on days when no close moved")
    return bars.filter(~filler)


@njit(cache=True, nogil=True)
def _moves(
    firm: np.ndarray, day: np.ndarray, close: np.ndarray, first: int, last: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each calendar day, the closes that have an earlier one, and those that differ from it."""
    compared, moved = np.zeros(last - first + 1, np.int64), np.zeros(last - first + 1, np.int64)
    for row in range(1, len(firm)):
        if firm[row] == firm[row - 1]:
            compared[day[row] - first] += 1
            moved[day[row] - first] += close[row] != close[row - 1]
    return compared, moved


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
    return table[:-1] if np.busday_count(last + DAY, ends[-1] + DAY, usual) else table
