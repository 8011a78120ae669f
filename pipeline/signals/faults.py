"""Daily bars with their false jumps mended, and the list of those faults."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl
from numba import njit

from panelgrove.inputs.prices.bars import key_arrays, value_arrays
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.periods import Periods
from panelgrove.panel.ranking import date_starts
from panelgrove.signals import jumps as j


@dataclass(frozen=True)
class Mended:
    """The bars of `clean_bars` without their false jumps. Each series has a value for each bar."""

    bars: pl.DataFrame
    """The bars as they were known at the end of their period, which signals are computed from.
    `first_bar` marks where a firm's history starts, or starts afresh."""
    seen: pl.Series
    """The closes as they were known on their own day."""
    earned: pl.Series
    """The closes for labels. A bad tick is mended here even if only a later bar showed it."""
    unknown: np.ndarray
    """The rows whose own day's return is lost to a fault."""
    faults: pl.DataFrame
    """Each fault as it was judged on its day. `faults_before` adds what later bars showed."""

    def for_labels(self) -> pl.DataFrame:
        """The bars at the level of `earned`."""
        if self.faults.is_empty():
            return self.bars
        extremes = pl.selectors.by_name("high", "low", require_all=False)
        return self.bars.with_columns(extremes * (self.earned / self.bars["close"]), self.earned)

    def daily_returns(self) -> pl.DataFrame:
        """timestamp, symbol and value, the return since the firm's previous bar, where known."""
        usable = (~self.bars["first_bar"]).scatter(self.unknown, False)
        value = (self.seen / self.seen.shift() - 1).cast(pl.Float32)
        return self.bars.select("timestamp", "symbol", value=value).filter(usable)


def mend(bars: pl.DataFrame, days: pl.Series, periods: Periods) -> Mended:
    """Take each false jump out of the bars that follow it, so that no earlier bar changes."""
    firm, day = key_arrays(bars)
    starts = date_starts(firm)
    found = _jumps(bars, starts, day, days)
    found = found[(found["kind"] != j.NONE) | found["undone"] | found["restarts"]]
    row, end, kept = found["row"], found["end"], found["action"] == j.KEPT
    ends = bars["timestamp"].gather(np.minimum(end, len(bars) - 1))
    late = found["undone"] & kept
    brief = found["undone"] & (periods.number(bars["timestamp"][row]) == periods.number(ends))

    # A new listing owes nothing to the faults of the old one.
    first = np.union1d(starts, row[found["restarts"]])
    for_signals = found.copy()
    for_signals["end"] = np.minimum(end, first[np.searchsorted(first, row, side="right")])
    # A false close that a period's signals have already used can only be cut off.
    first_bar = np.zeros(len(bars) + 1, bool)
    first_bar[first] = first_bar[end[late & ~brief]] = True
    at_once, in_time = ~kept & ~found["restarts"], late & brief
    # One day's volume cannot tell a small tick from a split, but the way back does.
    tick = brief & (np.abs(found["move"]) < 1.2)

    seen = _divided(bars["close"], for_signals[at_once], "step")
    close = _divided(seen, for_signals[in_time], "step")

    def mended(part: pl.Series) -> pl.Series:
        if part.name == "close":
            return _divided(part, found[~kept | late], "step")
        if part.name == "volume":
            return _divided(part, for_signals[at_once & ~tick], "shares")
        return _divided_like_close(part, close, for_signals[at_once | in_time])

    held = [name for name in ("open", "high", "low", "volume") if name in bars.columns]
    earned, *parts = thread_map(mended, bars.select("close", *held))
    left_out = found["action"] == j.LEFT_OUT
    return Mended(
        bars.drop("previous_close", strict=False).with_columns(
            close, *parts, first_bar=first_bar[:-1]
        ),
        seen,
        earned,
        np.union1d(row[left_out | in_time], end[left_out & found["undone"] | late]),
        _fault_table(bars, found[found["kind"] != j.ADJUSTMENT]),
    )


def _jumps(bars: pl.DataFrame, starts: np.ndarray, day: np.ndarray, days: pl.Series) -> np.ndarray:
    first, bar = day.min(), value_arrays(bars, "close", "high", "low", "volume", "previous_close")
    day = day - first
    session = np.bincount(days.to_physical().to_numpy() - first, minlength=day.max() + 1).cumsum()
    market = _market_level(starts, day, bar[0], len(session))
    return j.find_jumps(starts, day, bar, market, session)


def _market_level(starts: np.ndarray, day: np.ndarray, close: np.ndarray, days: int) -> np.ndarray:
    """The log level of an index of the moves that are not large, which no fault has touched."""
    total, firms = np.zeros((2, days))
    _add_moves(starts, day, close, total, firms)
    # A few firms are no market, so their mean is shrunk.
    return np.log1p(total / (firms + 3)).cumsum()


@njit(cache=True, nogil=True)
def _add_moves(
    starts: np.ndarray, day: np.ndarray, close: np.ndarray, total: np.ndarray, firms: np.ndarray
) -> None:
    bound = np.exp(j.LARGE)
    for firm in range(len(starts) - 1):
        for row in range(starts[firm] + 1, starts[firm + 1]):
            growth = close[row] / close[row - 1]
            if 1 / bound < growth < bound:
                total[day[row]] += growth - 1
                firms[day[row]] += 1


def _divided(column: pl.Series, jumps: np.ndarray, by: str) -> pl.Series:
    if len(jumps) == 0:
        return column.fill_nan(None)
    values = column.to_numpy(writable=True)
    for row, end, step in jumps[["row", "end", by]].tolist():
        values[row:end] /= step
    return pl.Series(column.name, values, nan_to_null=True)


def _divided_like_close(column: pl.Series, close: pl.Series, jumps: np.ndarray) -> pl.Series:
    """An open, high or low divided as its close was, unless the fault was in the close alone."""
    if len(jumps) == 0:
        return column.fill_nan(None)
    values, closes = column.to_numpy(writable=True), close.to_numpy()
    for row, end, step, kind in jumps[["row", "end", "step", "kind"]].tolist():
        before = values[row]
        values[row:end] /= step
        # On the day itself the move may have come after the open.
        if kind != j.ADJUSTMENT and before > 0:
            wrong = abs(np.log(values[row] / closes[row])) > abs(np.log(before / closes[row]))
            values[row : end if kind == j.TICK else row + 1] *= step if wrong else 1
    return pl.Series(column.name, values, nan_to_null=True)


def _fault_table(bars: pl.DataFrame, jumps: np.ndarray) -> pl.DataFrame:
    row, close = jumps["row"], bars["close"]
    back = bars["timestamp"].gather(np.minimum(jumps["end"], len(bars) - 1))
    return (
        bars[row]
        .select(
            "timestamp",
            pl.col("symbol").cast(pl.String),
            kind=pl.Series(np.array(j.KINDS)[jumps["kind"]], dtype=pl.String),
            action=pl.Series(np.array(j.ACTIONS)[jumps["action"]], dtype=pl.String),
            ratio=close.gather(row) / close.gather(row - 1),
            activity=pl.Series(jumps["activity"], nan_to_null=True),
            back_on=pl.when(pl.Series(jumps["undone"])).then(back),
        )
        .sort("timestamp", "symbol")
    )


def faults_before(faults: pl.DataFrame, day: date = date.max) -> pl.DataFrame:
    """The faults before `day`, as they were known by then."""
    undone, kind, action = pl.col("back_on") < day, pl.col("kind"), pl.col("action")
    over_a_week = pl.col("back_on") - pl.col("timestamp") > pl.duration(weeks=1)
    unit = (over_a_week & (action != "kept")) | ((pl.col("ratio").log10().abs() - 2).abs() < 0.1)
    revised = pl.when(unit).then(pl.lit("change of unit")).otherwise(pl.lit("bad tick"))
    return (
        faults.filter(pl.col("timestamp") < day)
        .with_columns(
            kind=pl.when(undone).then(revised).otherwise(kind),
            action=pl.when(undone & (action == "kept")).then(pl.lit("left out")).otherwise(action),
            back_on=pl.when(undone).then("back_on"),
        )
        .filter(kind != "none")
    )


def in_words(faults: pl.DataFrame, most: int = 5) -> str:
    """Such as "QC on 2021-10-13 (split, mended)", for the first few rows of `faults_before`."""
    named = [
        f"{symbol} on {day} ({kind}{f' until {back}' if back else ''}, {action})"
        for day, symbol, kind, action, *_, back in faults.head(most).rows()
    ]
    return ", ".join(named) + f" and {len(faults) - most:,} more" * (len(faults) > most)


def faults_since(faults: pl.DataFrame, day: date) -> pl.DataFrame:
    """The faults that began or ended after `day`."""
    return faults_before(faults).filter(pl.max_horizontal("timestamp", "back_on") > day)
