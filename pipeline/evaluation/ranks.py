"""Counting and centring the ranks that `rank_dates` gives."""

import numpy as np
from numba import njit

from panelgrove.panel.ranking import read_only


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
