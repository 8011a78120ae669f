"""Rank correlations within each date, from ranks that were computed once.

A pair with gaps must be ranked again over the rows that it shares, and counting does that without
a sort. The whole part of an average rank is different for each set of ties, so it serves as a
bucket; bucket 0 holds the missing. Sums are taken in integers, so they are exact in any order.
"""

import numpy as np
from numba import njit

from panelgrove.errors import InputError
from panelgrove.parallel import thread_map
from panelgrove.ranking import date_chunks, read_only

MAX_ROWS_PER_DATE = 2_000_000
"""Above about three million, a sum of squared ranks overflows 64 bits."""

# The rows of a column's work area. The last two hold ranks, over its own rows and over a pair's.
BUCKET, COUNT, GAPS, CENTRED, SHARED = range(5)


def spearman_by_date(
    features: np.ndarray, labels: np.ndarray, starts: np.ndarray, min_obs: int
) -> tuple[np.ndarray, np.ndarray]:
    """The IC and the number of pairs, each (dates, features, labels), from `rank_dates` output."""
    if np.diff(starts).max(initial=0) > MAX_ROWS_PER_DATE:
        raise InputError(f"A date has over {MAX_ROWS_PER_DATE:,} rows. Check the date column.")
    features, labels = read_only(features, np.float32), read_only(labels, np.float32)
    ic = np.full((len(starts) - 1, len(features), len(labels)), np.nan)
    pairs = np.zeros(ic.shape, dtype=np.int64)

    def score(chunk: tuple[int, int]) -> None:
        first, stop = chunk
        bounds = read_only(starts[first : stop + 1], np.int64)
        work = work_areas(len(labels) + 1, bounds)
        totals = np.empty((len(labels), 2), dtype=np.int64)
        _score(features, labels, bounds, min_obs, work, totals, ic[first:stop], pairs[first:stop])

    thread_map(score, date_chunks(starts))
    return ic, pairs


def work_areas(columns: int, starts: np.ndarray) -> np.ndarray:
    """Room for the buckets of `columns` columns at any one of these dates."""
    return np.empty((columns, SHARED + 1, int(np.diff(starts).max()) + 1), dtype=np.int32)


@njit(cache=True, nogil=True)
def fill_buckets(ranks: np.ndarray, work: np.ndarray) -> int:
    """Note each row's bucket, each bucket's count and the rows with gaps. Return how many gaps."""
    bucket, count, gap_rows = work[BUCKET], work[COUNT], work[GAPS]
    for row in range(len(ranks) + 1):
        count[row] = 0
    beyond = False
    for row in range(len(ranks)):
        bucket[row] = np.int32(ranks[row] if ranks[row] > 0 else np.float32(0))
        beyond |= bucket[row] > len(ranks)
    if beyond:
        raise ValueError("A rank exceeds its date's rows. Rank again after dropping rows.")
    for row in range(len(ranks)):
        count[np.uint32(bucket[row])] += 1
    gaps = 0
    if count[0]:
        for row in range(len(ranks)):
            gap_rows[gaps] = row
            gaps += bucket[row] == 0
    return gaps


@njit(cache=True, nogil=True)
def rank_again(
    work: np.ndarray, rows: int, other: np.ndarray, gaps: int, into: int
) -> tuple[int, int]:
    """Rank a column without the first `gaps` rows that `other` lacks.

    `work[into]` gets twice each bucket's centred rank. Returns the rows that are left, and the sum
    of their squares.
    """
    bucket, count, skipped, table = work[BUCKET], work[COUNT], other[GAPS], work[into]
    for place in range(rows + 1):
        table[place] = count[place]
    for gap in range(gaps):
        table[np.uint32(bucket[np.uint32(skipped[gap])])] -= 1
    table[0] = 0
    kept, cubes = 0, 0
    for place in range(rows + 1):
        ties = np.int64(table[place])
        kept += ties
        cubes += ties * ties * ties
    below = -kept
    for place in range(rows + 1):
        ties = table[place]
        table[place] = below + ties
        below += 2 * ties
    table[0] = 0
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
) -> None:
    x = work[len(labels)]
    none, centred, shared = np.int64(0), np.int64(CENTRED), np.int64(SHARED)
    for date in range(len(starts) - 1):
        start, stop = starts[date], starts[date + 1]
        rows = stop - start
        for label in range(len(labels)):
            totals[label, 0] = fill_buckets(labels[label][start:stop], work[label])
            totals[label, 1] = rank_again(work[label], rows, x, none, centred)[1]
        for feature in range(len(features)):
            x_gaps = fill_buckets(features[feature][start:stop], x)
            for label in range(len(labels)):
                y, y_gaps = work[label], totals[label, 0]
                count, x_squares = rank_again(x, rows, y, y_gaps, shared)
                y_squares, y_rank = totals[label, 1], y[CENTRED]
                if x_gaps:
                    y_squares, y_rank = rank_again(y, rows, x, x_gaps, shared)[1], y[SHARED]
                x_bucket, y_bucket, x_rank = x[BUCKET], y[BUCKET], x[SHARED]
                products = 0
                for row in range(rows):
                    products += x_rank[np.uint32(x_bucket[row])] * y_rank[np.uint32(y_bucket[row])]
                pairs[date, feature, label] = count
                if count >= min_obs and x_squares > 0 and y_squares > 0:
                    ic[date, feature, label] = products / np.sqrt(1.0 * x_squares * y_squares)
