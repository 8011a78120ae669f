"""The label that models are fitted to. One month of +1,400% would outweigh thousands of rows."""

from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from panelgrove.panel.ranking import date_starts, rank_dates
from panelgrove.study.models import FitLabel
from panelgrove.trees.data.columns import quantiles


def tame(label: np.ndarray, period: np.ndarray, how: FitLabel, tail: float = 0.01) -> np.ndarray:
    """Transform returns within each date. The result has a mean of zero on every date.

    Args:
        label: Returns, none of them missing.
        period: Each row's date, sorted.
        how: `normal_scores`, `winsorized` (then standardised), `blend` for the average of those
            two, or `demeaned` for the return less its date's mean.
        tail: The share of each tail that is clipped when winsorizing.
    """
    starts = date_starts(period)
    if how == "demeaned":
        return _demeaned(label, starts)
    if how == "normal_scores":
        return _normal_scores(label, starts)
    if how == "winsorized":
        return _winsorized(label, starts, tail)
    return (_normal_scores(label, starts) + _winsorized(label, starts, tail)) / 2


def _demeaned(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    sizes = np.diff(starts)
    return values - np.repeat(np.add.reduceat(values, starts[:-1]) / sizes, sizes)


def _normal_scores(label: np.ndarray, starts: np.ndarray) -> np.ndarray:
    ranks, sizes = rank_dates([label], starts)[0].astype(np.float64), np.diff(starts)
    return _demeaned(ndtri((ranks - 0.5) / np.repeat(sizes, sizes)), starts)  # Ties move the mean.


def _winsorized(label: np.ndarray, starts: np.ndarray, tail: float) -> np.ndarray:
    scores, tails = np.zeros(len(label)), np.array([tail, 1 - tail])
    for first, stop in pairwise(starts.tolist()):
        low, high = quantiles(label[first:stop], tails)
        if high > low:
            clipped = label[first:stop].clip(low, high)
            scores[first:stop] = (clipped - clipped.mean()) / clipped.std()
    return scores
