"""Ranks within each date: computed once, and read by every later stage."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import DTypeLike

from panelgrove.numerics.parallel import thread_map

Column = np.ndarray | pl.Series
"""A Series is converted a piece at a time, with NaN for null."""

CHUNK_ROWS = 1 << 15
"""The rows of one task: few enough that their sort keys stay in the processor's cache."""
COLUMNS_PER_TASK = 16
NEUTRAL = 0.5
"""The middle rank, on the scale from 0 to 1."""
_LAST = np.iinfo(np.int64).max


def date_starts(dates: np.ndarray) -> np.ndarray:
    """Where each date, or other key, begins in sorted `dates`, followed by the number of rows."""
    if len(dates) == 0:
        return np.zeros(1, dtype=np.int64)
    return np.concatenate([[0], np.flatnonzero(dates[1:] != dates[:-1]) + 1, [len(dates)]])


def date_chunks(starts: np.ndarray, rows: int = CHUNK_ROWS) -> list[tuple[int, int]]:
    """Cut the dates into runs (first, stop) that fit in `rows` when padded to their widest date."""
    chunks, first, widest = [], 0, 0
    for date, size in enumerate(np.diff(starts).tolist()):
        widest = max(widest, size)
        if date > first and widest * (date + 1 - first) > rows:
            chunks.append((first, date))
            first, widest = date, size
    return [*chunks, (first, len(starts) - 1)] if len(starts) > 1 else []


def read_only(array: Column, dtype: DTypeLike) -> np.ndarray:
    """A contiguous, read-only view, so that a kernel is compiled for one kind of array only."""
    array = array.to_numpy() if isinstance(array, pl.Series) else array
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


def rank_dates(columns: Sequence[Column], starts: np.ndarray) -> np.ndarray:
    """Average ranks from 1 within each date, as float32 (columns, rows). NaN stays NaN.

    Each value becomes an integer of the same order whose last bits hold its row. Sorting those
    gives the rows' order several times as fast as an argsort does.
    """
    ranks = np.empty((len(columns), starts[-1]), dtype=np.float32)
    if any(len(column) != starts[-1] for column in columns):
        raise ValueError(f"Every column must have the {starts[-1]} rows that `starts` describes.")

    def rank(task: tuple[tuple[int, int], int]) -> None:
        (first, stop), first_column = task
        rows = slice(int(starts[first]), int(starts[stop]))
        bounds = read_only(starts[first : stop + 1] - starts[first], np.int64)
        width = int(np.diff(bounds).max())
        row_mask = (1 << width.bit_length()) - 1
        keys = np.empty((stop - first, width), dtype=np.int64)
        for column in range(first_column, min(first_column + COLUMNS_PER_TASK, len(columns))):
            values = read_only(columns[column][rows], np.float64)
            _fill_keys(values, bounds, row_mask, keys)
            keys.sort(axis=1)
            _read_ranks(values, bounds, row_mask, keys, ranks[column, rows])

    thread_map(rank, product(date_chunks(starts), range(0, len(columns), COLUMNS_PER_TASK)))
    return ranks


@njit(cache=True, nogil=True)
def _fill_keys(values: np.ndarray, starts: np.ndarray, row_mask: int, keys: np.ndarray) -> None:
    for date in range(len(keys)):
        x, key = values[starts[date] : starts[date + 1]], keys[date]
        for row in range(len(x)):
            bits = np.float64(x[row] + 0.0).view(np.int64)  # Adding zero turns -0.0 into 0.0.
            ordered = bits ^ ((bits >> 63) & _LAST) if x[row] == x[row] else _LAST
            key[row] = (ordered & ~row_mask) | row
        for row in range(len(x), len(key)):
            key[row] = _LAST


@njit(cache=True, nogil=True)
def _read_ranks(
    values: np.ndarray, starts: np.ndarray, row_mask: int, keys: np.ndarray, ranks: np.ndarray
) -> None:
    for date in range(len(keys)):
        x, key = values[starts[date] : starts[date + 1]], keys[date]
        rank = ranks[starts[date] : starts[date + 1]]
        count = len(x)
        while count > 0 and key[count - 1] | row_mask == _LAST:
            count -= 1
            rank[key[count] & row_mask] = np.nan
        close = 0
        for place in range(count):
            rank[np.uint64(key[place] & row_mask)] = place + 1
        for place in range(count - 1):
            close += key[place] | row_mask == key[place + 1] | row_mask
        first = 0
        while close and first < count:
            # Keys that differ only in their row bits are ties, or values too close to tell apart.
            stop, tied = first + 1, True
            while stop < count and key[stop] | row_mask == key[first] | row_mask:
                tied &= x[key[stop] & row_mask] == x[key[first] & row_mask]
                stop += 1
            gap = 1 if tied else stop - first
            while gap > 1:  # Shell's sort
                gap = gap // 3 + 1 if gap > 2 else 1
                for place in range(first + gap, stop):
                    moved, to = key[place], place
                    while to - gap >= first and x[key[to - gap] & row_mask] > x[moved & row_mask]:
                        key[to] = key[to - gap]
                        to -= gap
                    key[to] = moved
            while first < stop:
                end = stop if tied else first + 1
                while end < stop and x[key[end] & row_mask] == x[key[first] & row_mask]:
                    end += 1
                for place in range(first, end):
                    rank[key[place] & row_mask] = (first + end + 1) / 2
                first = end


def date_levels(columns: Sequence[Column], starts: np.ndarray) -> np.ndarray:
    """Each column's value at the dates where it has just one, else NaN: (columns, dates)."""
    levels = np.full((len(columns), len(starts) - 1), np.nan)
    for column, level in zip(columns, levels, strict=True):
        _fill_levels(read_only(column, np.float64), read_only(starts, np.int64), level)
    return levels


@njit(cache=True, nogil=True)
def _fill_levels(values: np.ndarray, starts: np.ndarray, levels: np.ndarray) -> None:
    for date in range(len(levels)):
        for row in range(starts[date], starts[date + 1]):
            if levels[date] != levels[date]:
                levels[date] = values[row]
            elif values[row] < levels[date] or values[row] > levels[date]:
                levels[date] = np.nan
                break


def date_level_fill(by_date: np.ndarray, values: np.ndarray, starts: np.ndarray) -> float | None:
    """What stands for a missing value of a feature of which no date has two, and else None.

    That is the median of the dates, or `NEUTRAL` for a feature that is on the scale of ranks.
    `by_date` is from `date_levels`, and `values` are the feature's values or ranks.
    """
    others = (values[starts[at] : starts[at + 1]] for at in np.flatnonzero(np.isnan(by_date)))
    if not all(np.isnan(date).all() for date in others):
        return None
    known = by_date[np.isfinite(by_date)]
    like_ranks = len(known) == 0 or (known.min() >= 0 and known.max() <= 1)
    return NEUTRAL if like_ranks else float(np.median(known))


def repeat_by_date(by_date: np.ndarray, fill: float, starts: np.ndarray) -> np.ndarray:
    """Each row's value of a date-level feature."""
    return np.repeat(np.where(np.isfinite(by_date), by_date, fill), np.diff(starts))


def count_values(ranks: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """How many rows have a value: (dates, features)."""
    counts = np.empty((len(starts) - 1, len(ranks)), dtype=np.int64)
    _count(read_only(ranks, np.float32), read_only(starts, np.int64), counts)
    return counts


@njit(cache=True, nogil=True)
def _count(ranks: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> None:
    for feature in range(len(ranks)):
        for date in range(len(counts)):
            rank, count = ranks[feature][starts[date] : starts[date + 1]], 0
            for row in range(len(rank)):
                count += rank[row] > 0
            counts[date, feature] = count


def centre_ranks(ranks: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """One date's ranks less their mean, as float64, with 0 for the missing."""
    centred = np.empty(ranks.shape)
    _centre(read_only(ranks, np.float32), (counts + 1) / 2, centred)
    return centred


@njit(cache=True, nogil=True)
def _centre(ranks: np.ndarray, means: np.ndarray, centred: np.ndarray) -> None:
    for feature in range(len(ranks)):
        rank, mean = ranks[feature], means[feature]
        for row in range(len(rank)):
            centred[feature, row] = rank[row] - mean if rank[row] > 0 else 0.0


def unit_ranks(ranks: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(rank - 1/2) / n within each date, and `NEUTRAL` where the rank is missing."""
    values = np.empty(len(ranks))
    _fill_unit_ranks(read_only(ranks, np.float32), read_only(starts, np.int64), values)
    return values


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_unit_ranks(ranks: np.ndarray, starts: np.ndarray, values: np.ndarray) -> None:
    for date in range(len(starts) - 1):
        rank, value = ranks[starts[date] : starts[date + 1]], values[starts[date] :]
        count = 0
        for row in range(len(rank)):
            count += rank[row] == rank[row]
        for row in range(len(rank)):
            unit = (np.float64(rank[row]) - 0.5) / count
            value[row] = unit if unit == unit else NEUTRAL


def large_firms(sizes: Column, starts: np.ndarray, small_share: float) -> np.ndarray:
    """Whether each row has a size, and one above its date's smallest `small_share`."""
    ranks = rank_dates([sizes], starts)[0]
    counts = np.add.reduceat(ranks > 0, starts[:-1], dtype=np.int64)
    return (ranks - 1) / np.repeat(counts, np.diff(starts)) >= small_share
