"""The Sharpe ratio, compounded value and drawdown of a series of returns."""

import math

import numpy as np


def sharpe_ratio(returns: np.ndarray, per_year: float) -> float:
    """The mean over the sample deviation of the returns that exist, annualised."""
    present = returns[~np.isnan(returns)]
    if len(present) < 2 or np.ptp(present) == 0:
        return math.nan
    return float(present.mean() / present.std(ddof=1) * math.sqrt(per_year))


def compounded(returns: np.ndarray) -> np.ndarray:
    """The value of one unit after each return. A loss of everything is final."""
    return np.cumprod(np.maximum(1 + np.nan_to_num(returns), 0))


def max_drawdown(returns: np.ndarray) -> float:
    """The largest share of its peak that the compounded value lost."""
    value = np.append(1, compounded(returns))
    return float((1 - value / np.maximum.accumulate(value)).max())
