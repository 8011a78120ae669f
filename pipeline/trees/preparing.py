"""Turning a feature into a model input: ranks within each date, or one value for each date."""

import numpy as np

from panelgrove.trees.thresholds import in_unit_interval

NEUTRAL = 0.5


def unit_ranks(ranks: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(rank - 1/2) / n within each date, and 0.5 where the rank is missing."""
    missing, sizes = np.isnan(ranks), np.diff(starts)
    counts = sizes - np.diff(np.searchsorted(np.flatnonzero(missing), starts))
    values = np.subtract(ranks, 0.5, dtype=np.float64)
    values /= np.repeat(np.maximum(counts, 1).astype(np.float64), sizes)
    values[missing] = NEUTRAL
    return values


def spread_levels(levels: np.ndarray, fill: float, starts: np.ndarray) -> np.ndarray:
    """Each row's value of a date-level variable."""
    return np.repeat(np.where(np.isfinite(levels), levels, fill), np.diff(starts))


def date_level_fill(levels: np.ndarray) -> float:
    """What stands for a missing value of a date-level variable, given its training dates."""
    known = levels[np.isfinite(levels)]
    return NEUTRAL if len(known) == 0 or in_unit_interval(known) else float(np.median(known))
