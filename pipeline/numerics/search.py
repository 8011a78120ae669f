"""What can be concluded from many correlated series of returns, by `arch`'s bootstrap tests."""

import numpy as np

from panelgrove.numerics.parallel import single_threaded_blas

DRAWS = 1000
SEED = 0
MIN_PERIODS, MIN_BLOCKS = 12, 10
"""On shorter series the bootstrap rejects too often."""


def block_size(periods: int, overlap: int) -> int | None:
    """The stationary bootstrap's mean block, or None if the series are too short for it."""
    block = max(round(periods ** (1 / 3) / 2), 2 * (overlap - 1), 1)
    return block if periods >= max(MIN_PERIODS, MIN_BLOCKS * block) else None


def step_down(returns: np.ndarray, block: int) -> np.ndarray:
    """Each column's p-value of a positive mean, allowing for all the columns.

    Romano and Wolf's step-down: Hansen's SPA test gives the leading column its p-value, and is
    repeated without it. The values are doubled, to read like the two-sided tests beside them.

    Example:
        >>> returns = np.random.default_rng(0).normal([1, -1], 1, (60, 2))
        >>> step_down(returns, block=2).tolist()
        [0.002, 1.0]
    """
    from arch.bootstrap import SPA

    test = SPA(np.zeros(len(returns)), -returns, block_size=block, reps=DRAWS, seed=SEED)
    adjusted, left = np.ones(returns.shape[1]), np.ones(returns.shape[1], dtype=bool)
    level = 0.0
    with single_threaded_blas():
        while left.any():
            test.subset(left)
            test.compute()
            level = max(level, round(test.pvalues["consistent"] * DRAWS + 1) / DRAWS)
            if level >= 0.5 or not len(leaders := test.better_models(level)):
                break
            adjusted[leaders], left[leaders] = 2 * level, False
    return adjusted


def confidence_set(returns: np.ndarray, block: int) -> np.ndarray:
    """Each column's p-value of having the highest Sharpe ratio, by the model confidence set.

    Example:
        >>> returns = np.random.default_rng(0).normal([1, -1], 1, (60, 2))
        >>> confidence_set(returns, block=2).tolist()
        [1.0, 0.0]
    """
    from arch.bootstrap import MCS

    deviations = returns.std(axis=0)
    scaled = returns / np.where(deviations > 0, deviations, 1)
    # The test cannot order two columns that differ only in scale.
    distinct, place = np.unique(scaled.round(8) + 0.0, axis=1, return_inverse=True)
    if distinct.shape[1] == 1:
        return np.ones(returns.shape[1])
    test = MCS(-distinct, size=0.05, reps=DRAWS, block_size=block, method="max", seed=SEED)
    with single_threaded_blas():
        test.compute()
    return test.pvalues["Pvalue"].sort_index().to_numpy()[place.ravel()]
