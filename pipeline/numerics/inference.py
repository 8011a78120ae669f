"""Whether the mean of a series differs from zero, and what a search over many series costs."""

import math
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import dct
from scipy.special import stdtr, stdtrit

from panelgrove.errors import InputError

_T = TypeVar("_T", float, np.ndarray)
_FDR_METHODS = {"bh": "indep", "by": "negcorr"}
"""statsmodels names each method by the dependence that it allows."""
MIN_HORIZONS = 3
"""On a shorter series even the slowest cosines miss the overlap, and the test errs over 7%."""


@dataclass(frozen=True)
class MeanTest:
    """A two-sided test of a zero mean. What could not be computed is NaN, and `reason` says why.

    `se`, `t`, `degrees_of_freedom`, `p_value` and `interval` all belong to the test that decisions
    use: the cosine test, with the firm term if one was given. `lags` and the `hac_` fields are
    Newey-West's, and the `naive_` fields the plain t-test's. Both reject too often.

    Example:
        >>> mean_test([0.1] * 24).reason is None
        False
    """

    n: int
    mean: float = math.nan
    naive_se: float = math.nan
    lags: int = 0
    hac_se: float = math.nan
    se: float = math.nan
    degrees_of_freedom: int = 0
    reason: str | None = None

    @property
    def naive_t(self) -> float:
        return self.mean / self.naive_se

    @property
    def hac_t(self) -> float:
        return self.mean / self.hac_se

    @property
    def t(self) -> float:
        return self.mean / self.se

    @property
    def naive_p(self) -> float:
        return float(two_sided(self.naive_t, self.n - 1))

    @property
    def hac_p(self) -> float:
        return float(two_sided(self.hac_t, self.n - 1))

    @property
    def p_value(self) -> float:
        return float(two_sided(self.t, self.degrees_of_freedom))

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """The means that the test would not reject.

        Args:
            confidence: One less the level of the test.
        """
        check_confidence(confidence)
        half = self.se * float(stdtrit(self.degrees_of_freedom, (1 + confidence) / 2))
        return self.mean - half, self.mean + half


def mean_test(values: ArrayLike, *, horizon: int = 1, firm_covariance: float = 0.0) -> MeanTest:
    """Test the mean of `values`, given in date order. Missing values are left out.

    It is the equal-weighted cosine test of Lazarus, Lewis, Stock and Watson (2018).

    Args:
        values: One series of numbers.
        horizon: The number of periods that each value spans.
        firm_covariance: What lasting differences between firms add to the variance of the values'
            sum. `ic_test` works it out from a panel.

    Example:
        >>> test = mean_test([0.03, -0.01, 0.02, 0.04] * 6)
        >>> test.n, round(float(test.mean), 2)
        (24, 0.02)
    """
    if not 0 <= firm_covariance < math.inf:
        raise InputError(f"firm_covariance is {firm_covariance}. Give a finite number from 0.")
    series = present_values(values, horizon)
    n = len(series)
    if n < 3:
        return MeanTest(n, float(series.mean()) if n else math.nan, reason="fewer than 3 values")
    mean = float(series.sum()) / n
    errors = series - mean
    squares = float(errors @ errors)
    if squares <= n * (1e-14 * mean) ** 2:
        return MeanTest(n, mean, reason="the series is constant")
    lags = newey_west_lags(n, horizon)
    lagged = np.correlate(np.append(errors[1:], np.zeros(lags)), errors)
    products = lagged @ np.arange(lags, 0, -1) / (lags + 1)
    hac_se = math.sqrt((squares + 2 * products) / (n * (n - 1)))
    naive_se = math.sqrt(squares / (n * (n - 1)))
    if n < MIN_HORIZONS * horizon:
        reason = f"the series is shorter than {MIN_HORIZONS} horizons"
        return MeanTest(n, mean, naive_se, lags, hac_se, reason=reason)
    terms = cosine_terms(n, horizon)
    variance = float(cosine_variance(errors, terms))
    if variance <= (1e-12 * naive_se) ** 2:
        reason = "the series only alternates, so its long-run variance is zero"
        return MeanTest(n, mean, naive_se, lags, hac_se, reason=reason)
    se = math.sqrt(variance + firm_covariance / n**2)
    return MeanTest(n, mean, naive_se, lags, hac_se, se, terms)


def firm_mean_test(values: np.ndarray, horizon: int, firm_se: float) -> MeanTest:
    """`mean_test`, given the root of what firms add to the variance of the mean, or NaN."""
    periods = np.count_nonzero(~np.isnan(values))
    covariance = 0.0 if math.isnan(firm_se) else float(firm_se * periods) ** 2
    return mean_test(values, horizon=horizon, firm_covariance=covariance)


def newey_west_lags(n: int, horizon: int) -> int:
    return max(1, min(max(horizon - 1, int(4 * (n / 100) ** (2 / 9))), n // 2))


def cosine_terms(n: int, horizon: int) -> int:
    """How many of the slowest cosines measure the long-run variance: the degrees of freedom."""
    if horizon == 1:
        return min(n - 1, max(8, n // 4))
    # The cube root of a whole cube can come out a hair low.
    return max(2, int(min(0.4 * n ** (2 / 3), n / (2 * horizon)) + 1e-9))


def cosine_variance(series: np.ndarray, terms: int) -> np.ndarray:
    """The variance of the mean along the last axis, from `terms` cosines."""
    cosines = dct(series, norm="ortho")[..., 1 : terms + 1]
    return np.mean(cosines**2, axis=-1) / series.shape[-1]


def false_discovery(p_values: ArrayLike, method: Literal["bh", "by"] = "bh") -> np.ndarray:
    """Adjusted p-values, by Benjamini-Hochberg or Benjamini-Yekutieli.

    Args:
        p_values: One for each test. A missing one stays NaN and does not count as a test.
        method: `bh` for independent or positively dependent tests, or `by` for any dependence.

    Example:
        >>> false_discovery([0.001, 0.04, 0.3]).round(3).tolist()
        [0.003, 0.06, 0.3]
    """
    from statsmodels.stats.multitest import fdrcorrection

    if method not in _FDR_METHODS:
        raise InputError(f"Unknown false-discovery method {method!r}. Use 'bh' or 'by'.")
    p = np.asarray(p_values, dtype=np.float64)
    if p.ndim != 1 or np.any((p < 0) | (p > 1)):
        raise InputError("p-values must be one series of numbers between 0 and 1.")
    adjusted, tested = np.full(len(p), np.nan), ~np.isnan(p)
    if tested.any():
        adjusted[tested] = fdrcorrection(p[tested], method=_FDR_METHODS[method])[1]
    return adjusted


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values. A NaN stays NaN, and counts as a test that was tried and failed.

    statsmodels' version collects garbage on each call, which makes it slow.
    """
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    stepped = p_values[order] * np.arange(len(p_values), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return adjusted


def check_horizon(horizon: int) -> None:
    if not isinstance(horizon, int | np.integer) or horizon < 1:
        raise InputError(f"The horizon must be a whole number of periods from 1, not {horizon!r}.")


def check_confidence(confidence: float) -> None:
    if not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence}. Give a share between 0 and 1, such as 0.95.")


def present_values(values: ArrayLike, horizon: int) -> np.ndarray:
    """A checked series, without its missing values."""
    check_horizon(horizon)
    series = np.asarray(values, dtype=np.float64)
    if series.ndim != 1 or np.isinf(series).any():
        raise InputError("The values must be one series of finite numbers, in date order.")
    return series[~np.isnan(series)]


def two_sided(t: _T, degrees_of_freedom: float) -> _T:
    """The p-value of Student's t."""
    return 2 * stdtr(degrees_of_freedom, -abs(t))
