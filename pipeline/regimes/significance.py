"""Two textbook tests, kept clear of `scipy.stats`, whose import outlasts every fold's fit."""

import numpy as np
from scipy.special import fdtrc, stdtr


def brown_forsythe(groups: list[np.ndarray]) -> float | None:
    """The p-value that the groups are equally dispersed about their medians, if there is one."""
    distances = [np.abs(group - np.median(group)) for group in groups]
    pooled = np.concatenate(distances)
    between = sum(len(group) * (group.mean() - pooled.mean()) ** 2 for group in distances)
    within = sum(len(group) * group.var() for group in distances)
    if within == 0:
        return None
    numerator, denominator = len(groups) - 1, len(pooled) - len(groups)
    return float(fdtrc(numerator, denominator, (between / numerator) / (within / denominator)))


def welch(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The t statistic and two-sided p-value of equal means, whatever the two variances."""
    sizes = np.array([len(first), len(second)])
    variances = np.array([first.var(ddof=1), second.var(ddof=1)]) / sizes
    t = (first.mean() - second.mean()) / np.sqrt(variances.sum())
    freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
    return float(t), float(2 * stdtr(freedom, -abs(t)))
