"""Least squares over time, with the cosine test of each coefficient."""

from dataclasses import dataclass

import numpy as np

from panelgrove.numerics.inference import MIN_HORIZONS, cosine_terms, cosine_variance, two_sided

_SPARE_PERIODS = 6
"""With fewer periods beyond the coefficients, there is no regression."""


@dataclass(frozen=True)
class Fits:
    """Several series' regressions. What could not be computed is NaN.

    `estimate`, `t` and `p_value` are (series, terms), with the constant first.
    """

    estimate: np.ndarray
    t: np.ndarray
    p_value: np.ndarray
    r_squared: np.ndarray
    periods: np.ndarray


def regress(y: np.ndarray, x: np.ndarray, horizon: int, firm_se: np.ndarray) -> Fits:
    """Each column of `y` on a constant and `x`, over the dates that have them all.

    A coefficient is a weighted sum over dates, so its error is the mean of the weighted residuals,
    and the mean test applies. Residuals are scaled up for their leverage, as in HC2. The constant's
    variance also gets the firm term, whose root is `firm_se`.
    """
    regressors = np.column_stack([np.ones(len(x)), x])
    estimate, t, p_value = np.full((3, y.shape[1], regressors.shape[1]), np.nan)
    usable = ~np.isnan(y) & ~np.isnan(regressors).any(axis=1, keepdims=True)
    r_squared, alike = np.full(y.shape[1], np.nan), dict[bytes, list[int]]()
    for series, dates in enumerate(usable.T):
        alike.setdefault(dates.tobytes(), []).append(series)
    for chosen in alike.values():
        dates = usable[:, chosen[0]]
        a, b, n = regressors[dates], y[dates][:, chosen], int(dates.sum())
        if n < regressors.shape[1] + _SPARE_PERIODS:
            continue
        weights = np.linalg.pinv(a, 1e-10)
        coefficients = weights @ b
        errors = b - a @ coefficients
        left, total = (errors**2).sum(axis=0), n * b.var(axis=0)
        estimate[chosen] = coefficients.T
        r_squared[chosen] = 1 - left / np.where(total > 0, total, np.nan)
        if n < MIN_HORIZONS * horizon:
            continue
        leverage = np.einsum("tk,kt->t", a, weights)
        errors *= np.sqrt((1 - 1 / n) / np.maximum(1 - leverage, 1e-12))[:, None]
        terms = min(cosine_terms(n, horizon), n - regressors.shape[1])
        variance = cosine_variance(n * weights * errors.T[:, None, :], terms)
        variance[:, 0] += np.nan_to_num(firm_se[chosen]) ** 2
        # A perfect fit leaves only rounding, and so no test.
        tested = (left > 1e-20 * (b**2).sum(axis=0))[:, None] & (variance > 0)
        t[chosen] = coefficients.T / np.sqrt(np.where(tested, variance, np.nan))
        p_value[chosen] = two_sided(t[chosen], terms)
    return Fits(estimate, t, p_value, r_squared, usable.sum(axis=0))
