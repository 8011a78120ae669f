"""An interval for a mean that takes its critical value from the series, not from Student's t."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from panelgrove.errors import InputError
from panelgrove.numerics.arithmetic import ratio
from panelgrove.numerics.inference import (
    check_confidence,
    cosine_variance,
    mean_test,
    present_values,
)
from panelgrove.numerics.parallel import single_threaded_blas

MIN_HORIZONS = 10
"""With fewer than five blocks, the interval misses over 7% of the time."""
_DRAWS_AT_ONCE = 250
_MOST_TERMS_BY_MATRIX = 128
"""Up to here a product with the cosines is faster than the transform of a whole series."""


def bootstrap_interval(
    values: ArrayLike,
    *,
    horizon: int = 1,
    confidence: float = 0.95,
    draws: int = 2000,
    seed: int = 0,
    firm_covariance: float = 0.0,
) -> tuple[float, float]:
    """A symmetric bootstrap-t interval for the mean, on circular blocks of two horizons.

    Each draw is studentised by its own cosine error. The bounds are NaN for a series that has no
    mean test, or that is shorter than ten horizons.

    Args:
        values: One series in date order. Missing values are left out.
        horizon: The number of periods that each value spans.
        confidence: The share of the draws' t statistics that the interval holds.
        draws: The number of resamples.
        seed: The seed of the resamples.
        firm_covariance: As in `mean_test`. Resampling dates cannot see it, so it widens the result.

    Example:
        >>> import numpy as np
        >>> low, high = bootstrap_interval(np.random.default_rng(0).normal(1, 1, 120))
        >>> bool(0 < low < 1 < high)
        True
    """
    check_confidence(confidence)
    if draws < 1:
        raise InputError(f"draws is {draws}. Give at least 1; 2,000 make the bounds steady.")
    series = present_values(values, horizon)
    test = mean_test(series, horizon=horizon, firm_covariance=firm_covariance)
    n, length = test.n, 2 * horizon
    if test.reason or n < MIN_HORIZONS * horizon:
        return math.nan, math.nan
    errors = ((series - test.mean) / test.naive_se).astype(np.float32)
    blocks = errors[np.add.outer(np.arange(n), np.arange(length)) % n]
    starts, variance = _block_starts(n, length, draws, seed), _variance(n, test.degrees_of_freedom)
    sizes = []
    with single_threaded_blas():
        for first in range(0, draws, _DRAWS_AT_ONCE):
            chosen = starts[first : first + _DRAWS_AT_ONCE]
            drawn = blocks.take(chosen, axis=0).reshape(len(chosen), -1)[:, :n]
            sizes.append(ratio(np.abs(drawn.mean(axis=1)), np.sqrt(variance(drawn)), np.inf))
    half = test.se * float(np.quantile(np.concatenate(sizes), confidence, method="higher"))
    return test.mean - half, test.mean + half


@lru_cache(maxsize=2)
def _block_starts(n: int, length: int, draws: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(n, size=(draws, math.ceil(n / length)))


@lru_cache(maxsize=2)
def _variance(n: int, terms: int) -> Callable[[np.ndarray], np.ndarray]:
    """`cosine_variance` for many series of one length."""
    if terms > _MOST_TERMS_BY_MATRIX:
        return partial(cosine_variance, terms=terms)
    angles = np.pi / n * np.outer(np.arange(n) + 0.5, np.arange(1, terms + 1))
    cosines = (np.cos(angles) * math.sqrt(2 / terms) / n).astype(np.float32)
    return lambda series: np.square(series @ cosines).sum(axis=1)
