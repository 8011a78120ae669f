"""Array arithmetic in which a missing or empty case is a value, not a warning."""

import numpy as np


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = np.nan) -> np.ndarray:
    """`otherwise` where `bottom` is not positive."""
    out = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.divide(top, bottom, out=out, where=bottom > 0)


def mean_over_first_axis(values: np.ndarray) -> np.ndarray:
    """The mean of the values that exist; NaN where none does."""
    return ratio(np.nansum(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0))


def compounded(returns: np.ndarray) -> np.ndarray:
    """The value of one unit after each return. A loss of everything is final."""
    return np.cumprod(np.maximum(1 + np.nan_to_num(returns), 0))
