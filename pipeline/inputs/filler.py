"""Rows and values that only fill a file: repeats, closed days, and the padding of dead firms."""

import polars as pl

from panelgrove.panel.checks import repeated_keys
from panelgrove.panel.keys import KEYS, counted
from panelgrove.study.data import Frequency

REPEATS = "repeating a key with no other values"
THINNER = "repeating a key with only some of another row's values"
CLOSED = "on weekends and holidays, whose values are empty or carried over"

_FRIDAY, _SATURDAY, _SUNDAY = 5, 6, 7
MOST_HOLIDAYS = 0.15
"""As a share of weekdays. A file with more idle days than this is sparse, not filled."""
_SAMPLED_ABOVE = 200_000
_SHORTEST_PADDING = {"daily": 20, "weekly": 12, "monthly": 6, "quarterly": 4, "annual": 3}


def dropped(rows: pl.DataFrame, why: str) -> list[str]:
    """A note of these rows, if there are any."""
    return [f"dropped {counted(rows)} {why}."] if len(rows) else []


def redundant(rows: pl.DataFrame) -> pl.Series:
    """Which rows repeat a key and add nothing: their `value` is an earlier row's, or is null."""
    value = pl.col("value")
    copy = ~pl.struct(pl.all()).is_first_distinct()
    return rows.select(copy | (value.is_null() & (value.count().over(KEYS) > 0))).to_series()


def without_repeats(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """The rows that are not redundant. Those that conflict stay, for the key check to refuse."""
    if not (repeated := repeated_keys(rows)).any():
        return rows
    drop = repeated.scatter(repeated.arg_true(), redundant(rows.filter(repeated)))
    notes += dropped(rows.filter(drop), REPEATS)
    return rows.filter(~drop)


def covering(keys: pl.DataFrame, values: pl.DataFrame) -> pl.Series:
    """Which rows hold every value that any row of their key has."""
    key = keys.select(pl.struct(KEYS).rank("dense")).to_series()
    cells = pl.DataFrame({str(at): column for at, column in enumerate(values)})
    rows = cells.with_columns(key=key)
    distinct = rows.select(pl.exclude("key").drop_nulls().n_unique().over("key"))
    covers = (distinct[column.name] == column.is_not_null().cast(pl.UInt32) for column in cells)
    return pl.select(pl.all_horizontal(covers)).to_series()


def thinner(keys: pl.DataFrame, covers: pl.Series) -> pl.Series:
    """Every row of a key but the first that `covers` it, if one does."""
    count = pl.col("covers").cum_sum().over(KEYS)
    kept = (pl.col("covers") & (count == 1)) | ~pl.col("covers").any().over(KEYS)
    return keys.with_columns(covers=covers).select(~kept).to_series()


def without_thinner(rows: pl.DataFrame) -> pl.DataFrame:
    """Each key's fullest row, where it contradicts none. Conflicts stay, for a check to refuse."""
    if not (repeated := repeated_keys(rows)).any():
        return rows
    among = rows.filter(repeated)
    drop = thinner(among.select(KEYS), covering(among, among))
    return rows.filter(~repeated.scatter(repeated.arg_true(), drop))


def without_days(rows: pl.DataFrame, closed: pl.Series, notes: list[str]) -> pl.DataFrame:
    """The rows that are not on the `closed` days. The others are counted in `notes`."""
    if closed.is_empty():
        return rows
    drop = rows["timestamp"].is_in(closed.implode()).fill_null(False)
    notes += dropped(rows.filter(drop), CLOSED)
    return rows.filter(~drop)


def closed_days(rows: pl.DataFrame, zero_is_idle: bool, holidays: bool = True) -> pl.Series:
    """The days on which no firm has a new `value`, if they fall as weekends and holidays do."""
    rows = rows.drop_nulls(KEYS)
    dates = rows["timestamp"].unique().sort().to_frame()
    if len(rows) > _SAMPLED_ABOVE:
        # A day is idle only if it is so in a sample of firms, which settles most files.
        sample = rows.filter(pl.col("symbol").hash() % 16 == 0)
        days = _activity(dates, sample, zero_is_idle)
        if days["moved"].sum() > len(days) / 2 and _closed(days, holidays).is_empty():
            return dates["timestamp"].clear()
    return _closed(_activity(dates, rows, zero_is_idle), holidays)


def _activity(dates: pl.DataFrame, rows: pl.DataFrame, zero_is_idle: bool) -> pl.DataFrame:
    value = pl.col("value")
    moved = value.is_not_null() & value.ne_missing(value.shift().over("symbol"))
    rows = rows.sort("timestamp").with_columns(moved=moved & (value != 0 if zero_is_idle else True))
    days = rows.group_by("timestamp").agg(pl.col("moved").any(), filled=value.count() > 0)
    return dates.join(days, on="timestamp", how="left", maintain_order="left").fill_null(False)


def _closed(days: pl.DataFrame, holidays: bool) -> pl.Series:
    day, weekday = pl.col("timestamp"), pl.col("timestamp").dt.weekday()
    midweek = days.filter(weekday < _FRIDAY)
    # Where values seldom change at all, a repeated one says nothing about the day.
    active = pl.col("moved" if midweek["moved"].sum() > len(midweek) / 2 else "filled")
    weekend = (active.mean().over(weekday) < 0.5) & (
        (weekday >= _SATURDAY) | ((weekday == _FRIDAY) & (active & (weekday == _SUNDAY)).any())
    )
    inside = ~weekend & day.is_between(day.filter(active).min(), day.filter(active).max())
    rare = (inside & ~active).sum() <= MOST_HOLIDAYS * inside.sum()
    return days.filter(~active & (weekend | (inside & rare & holidays)))["timestamp"]


def padding(label: pl.DataFrame, prices: bool, frequency: Frequency) -> pl.Series | None:
    """Which values are a long run of zero returns that lasts until the file ends.

    A thinly traded stock has such runs too, but they end. So they count as padding only in a file
    where several firms have one and fewer runs end than do not.
    """
    value, shortest = pl.col("value"), _SHORTEST_PADDING[frequency]
    rows = label.with_row_index().drop_nulls()
    newest = rows.select(pl.col("timestamp").unique().top_k(2)).to_series()
    last = rows.filter(pl.col("timestamp").is_in(newest.implode()))
    flat = (value.max() == value.min()) & (pl.len() == 2) & (prices | (value.first() == 0))
    firms = last.group_by("symbol").agg(flat=flat)["flat"]
    if firms.sum() < 2 or firms.all():
        return None
    runs = (
        rows.sort("symbol", "timestamp")
        .with_columns(still=value == (value.shift().over("symbol") if prices else 0))
        .group_by(pl.struct("symbol", "still").rle_id().alias("run"))
        .agg("index", pl.col("still").first(), end=pl.col("timestamp").max())
        .filter("still", pl.col("index").list.len() >= shortest)
    )
    dead = runs.filter(pl.col("end") == newest.max())
    if len(dead) < 2 or len(dead) <= len(runs) / 2:
        return None
    return pl.repeat(False, len(label), eager=True).scatter(dead["index"].explode().sort(), True)
