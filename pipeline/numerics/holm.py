"""Holm's adjustment, without the garbage collection that makes statsmodels' slow."""

import numpy as np


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjusted p-values. A NaN stays NaN, and counts as a test that was tried and failed."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    stepped = p_values[order] * np.arange(len(p_values), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return adjusted
