"""Rank correlations within each date, from ranks that were computed once.

A pair with gaps must be ranked again over the rows that it shares, and counting does that without
a sort. The whole part of an average rank is different for each set of ties, so it serves as a
bucket; bucket 0 holds the missing. Sums are taken in integers, so they are exact in any order.
"""

import numpy as np
from numba import njit

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.ranking import date_chunks, read_only

MAX_ROWS_PER_DATE = 2_000_000
"""Above about three million, a sum of squared ranks overflows 64 bits."""

STEPS = 24_000
"""The steps in the largest product of two ranks. Less the mean, a third at most, it fits int16."""

# The rows of a column's work area. COUNT and RANK go by bucket.
BUCKET, COUNT, GAPS, RANK, RANK_OF_ROW = range(5)


def spearman_by_date(
    features: np.ndarray, labels: np.ndarray, starts: np.ndarray, min_obs: int
) -> tuple[np.ndarray, np.ndarray]:
    """The IC and the number of pairs, each (dates, features, labels), from `rank_dates` output.

    A label's ranks may have been taken among more rows than these.
    """
    return _correlate(features, labels, starts, min_obs, shared=0)[:2]


def spearman_shares(
    features: np.ndarray, label: np.ndarray, starts: np.ndarray, min_obs: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The IC and the number of pairs against one label, and each row's share of its date's IC.

    A share, less the date's mean share, is a whole number of steps, int16 (features, rows), times
    a unit. The ICs, pairs and units are (dates, features). A row without a pair has no steps.
    """
    ic, pairs, steps, units = _correlate(features, label[None], starts, min_obs, len(features))
    return ic[:, :, 0], pairs[:, :, 0], steps, units


def _correlate(
    features: np.ndarray, labels: np.ndarray, starts: np.ndarray, min_obs: int, shared: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    if np.diff(starts).max(initial=0) > MAX_ROWS_PER_DATE:
        raise InputError(f"A date has over {MAX_ROWS_PER_DATE:,} rows. Check the date column.")
    features, labels = read_only(features, np.float32), read_only(labels, np.float32)
    ic = np.full((len(starts) - 1, len(features), len(labels)), np.nan)
    pairs = np.zeros(ic.shape, dtype=np.int64)
    steps, units = np.zeros((shared, starts[-1]), np.int16), np.zeros((len(ic), shared))

    def score(chunk: tuple[int, int]) -> None:
        first, stop = chunk
        bounds = read_only(starts[first : stop + 1], np.int64)
        highest = np.fmax.reduce(labels[:, bounds[0] : bounds[-1]], axis=None, initial=0)
        work = work_areas(len(labels) + 1, max(np.diff(bounds).max(), int(highest)))
        totals = np.empty((3, len(labels)), dtype=np.int64)
        results = ic[first:stop], pairs[first:stop], steps, units[first:stop]
        _score(features, labels, bounds, min_obs, work, totals, *results)

    thread_map(score, date_chunks(starts))
    return ic, pairs, steps, units


def work_areas(columns: int, rows: int) -> np.ndarray:
    """Room for `columns` columns of one date, whose rows and ranks go up to `rows`."""
    return np.empty((columns, RANK_OF_ROW + 1, rows + 1), dtype=np.int32)


@njit(cache=True, nogil=True)
def fill_buckets(ranks: np.ndarray, work: np.ndarray) -> tuple[int, int]:
    """Note each row's bucket, each bucket's count and the rows with gaps.

    Returns the last bucket, and the sum of the cubed counts, which gives the ranks' variance.
    """
    bucket, count, gap_rows = work[BUCKET], work[COUNT], work[GAPS]
    last = np.int32(0)
    for row in range(len(ranks)):
        bucket[row] = np.int32(ranks[row] if ranks[row] > 0 else np.float32(0))
        last = max(last, bucket[row])
    if last >= len(count):
        raise ValueError("A rank exceeds its date's rows. Rank again after dropping rows.")
    for place in range(last + 1):
        count[place] = 0
    for row in range(len(ranks)):
        count[np.uint32(bucket[row])] += 1
    if count[0]:
        gaps = 0
        for row in range(len(ranks)):
            gap_rows[gaps] = row
            gaps += bucket[row] == 0
    cubes = 0
    for place in range(last):
        cubes += count[place + 1] * count[place + 1] * count[place + 1]
    return int(last), cubes


@njit(cache=True, nogil=True)
def rank_again(
    work: np.ndarray, rows: int, last: int, cubes: int, other: np.ndarray
) -> tuple[int, int]:
    """Rank a column without the rows that `other` lacks: `work[RANK]` is twice the centred rank.

    Returns the number of rows that are left, and the sum of their squared `RANK`.
    """
    bucket, count, rank, skipped = work[BUCKET], work[COUNT], work[RANK], other[GAPS]
    for place in range(last + 1):
        rank[place] = count[place]
    kept = rows - count[0]
    for gap in range(other[COUNT, 0]):
        at = np.uint32(bucket[np.uint32(skipped[gap])])
        if at:
            cubes -= 3 * rank[at] * (rank[at] - 1) + 1
            rank[at] -= 1
            kept -= 1
    rank[0], below = 0, -kept
    for place in range(last + 1):
        ties = rank[place]
        rank[place] = below + ties
        below += 2 * ties
    rank[0] = 0
    return kept, (kept * kept * kept - cubes) // 3


@njit(cache=True, nogil=True)
def _score(
    features: np.ndarray,
    labels: np.ndarray,
    starts: np.ndarray,
    min_obs: int,
    work: np.ndarray,
    totals: np.ndarray,
    ic: np.ndarray,
    pairs: np.ndarray,
    steps: np.ndarray,
    units: np.ndarray,
) -> None:
    x, y_last, y_cubes, y_squares = work[len(labels)], totals[0], totals[1], totals[2]
    x_bucket, x_rank = x[BUCKET], x[RANK]
    for date in range(len(starts) - 1):
        start, stop = starts[date], starts[date + 1]
        rows = stop - start
        for label in range(len(labels)):
            y_last[label], y_cubes[label] = fill_buckets(labels[label][start:stop], work[label])
        labels_are_whole = False
        for feature in range(len(features)):
            x_last, x_cubes = fill_buckets(features[feature][start:stop], x)
            is_whole = x[COUNT, 0] == 0
            for label in range(len(labels)):
                y = work[label]
                y_bucket, y_rank, y_of_row = y[BUCKET], y[RANK], y[RANK_OF_ROW]
                # Features without gaps all meet the same ranking of the label.
                if not (is_whole and labels_are_whole):
                    y_squares[label] = rank_again(y, rows, y_last[label], y_cubes[label], x)[1]
                    for row in range(rows):
                        y_of_row[row] = y_rank[np.uint32(y_bucket[row])]
                count, x_squares = rank_again(x, rows, x_last, x_cubes, y)
                products = 0
                for row in range(rows):
                    products += x_rank[np.uint32(x_bucket[row])] * y_of_row[row]
                pairs[date, feature, label] = count
                variation = 1.0 * x_squares * y_squares[label]
                if count >= min_obs and variation > 0:
                    ic[date, feature, label] = products / np.sqrt(variation)
                    if len(steps):
                        unit = count * count / STEPS
                        units[date, feature] = unit / np.sqrt(variation)
                        _fill_steps(x, y, products / count, unit, steps[feature][start:stop])
            labels_are_whole = is_whole


@njit(cache=True, nogil=True)
def _fill_steps(x: np.ndarray, y: np.ndarray, mean: float, unit: float, steps: np.ndarray) -> None:
    x_bucket, x_rank, y_of_row = x[BUCKET], x[RANK], y[RANK_OF_ROW]
    x_of_row, scale = x[RANK_OF_ROW], 1 / unit
    for row in range(len(steps)):
        x_of_row[row] = x_rank[np.uint32(x_bucket[row])]
    for row in range(len(steps)):
        steps[row] = np.int32(np.rint((1.0 * x_of_row[row] * y_of_row[row] - mean) * scale))
    for side in (x, y):
        for gap in range(side[COUNT, 0]):
            steps[side[GAPS, gap]] = 0
