"""Blocks and draws of dates, which keep apart the dates whose labels overlap."""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d

_MAX_BLOCKS = 250
_ENOUGH_BLOCKS = 30
_FEWEST_BLOCKS = 10
_SPELL_DATES = 6
_MAX_SPELLS = 50


def overlapping(chosen: np.ndarray, horizon: int) -> np.ndarray:
    """Which dates are among `chosen`, or have a label that overlaps one of theirs."""
    return maximum_filter1d(chosen, 2 * horizon - 1, mode="constant")


def _stride(dates: int, horizon: int) -> int:
    stride = max(horizon, math.ceil(dates / _MAX_BLOCKS))
    return stride if horizon == 1 else max(stride, min(4 * horizon, dates // _ENOUGH_BLOCKS))


def blocks_per_spell(dates: int, horizon: int) -> int:
    """How many blocks make a spell, within which slopes may wander the same way."""
    return math.ceil(max(_SPELL_DATES, dates // _MAX_SPELLS) / _stride(dates, horizon))


def independent_blocks(dates: int, horizon: int) -> np.ndarray:
    """Each date's block, or -1 for the `horizon` - 1 dates that are left out between two blocks."""
    stride = _stride(dates, horizon)
    block, place = np.divmod(np.arange(dates), stride)
    return np.where(place <= stride - horizon, block, -1)


def draw_dates(
    dates: int, block_size: int, rng: np.random.Generator, share: float | None = None
) -> np.ndarray:
    """How often each date is drawn: a bootstrap of blocks, or a `share` of them without repeats."""
    block = np.arange(dates) // block_size
    blocks = int(block[-1]) + 1
    count = blocks if share is None else max(1, round(share * blocks))
    drawn = rng.choice(blocks, count, replace=share is None)
    return np.bincount(drawn, minlength=blocks)[block]


def apparent_horizon(errors: np.ndarray) -> int:
    """The overlap that shows in a regression's errors, summed by date (dates, terms).

    Overlap makes the errors of the intercept, or of most slopes, alike on neighbouring dates. A
    regime does so for a few slopes only, which is why the slopes are read at their lower median.
    """
    dates = len(errors)
    errors = errors - errors.mean(axis=0)
    errors = errors / np.maximum(np.linalg.norm(errors, axis=0), 1e-300)

    def autocorrelation(lag: int) -> float:
        intercept, *slopes = (errors[lag:] * errors[:-lag]).sum(axis=0)
        return max(intercept, np.quantile(slopes or [0], 0.5, method="lower"))

    longest = max(1, dates // _FEWEST_BLOCKS)
    if longest == 1 or autocorrelation(1) < max(0.2, 2.5 / math.sqrt(dates)):
        return 1
    return next((lag for lag in range(2, longest) if autocorrelation(lag) < 0.05), longest)
