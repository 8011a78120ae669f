"""The full, linear and sparse ridge fits of the terms' weights, on any of the training dates."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from panelgrove.models.frontier.basis import MAX_FEATURES, Basis, squared_t, strongest
from panelgrove.models.frontier.moments import Moments
from panelgrove.models.frontier.window import Window
from panelgrove.numerics.arithmetic import ratio
from panelgrove.study.frontier import FrontierSettings

FITS = ("full", "linear", "sparse")
_FIRMS = 1000
"""The size of cross-section at which `shrinkage` is stated."""
_LEAST_RELEVANCE = 0.1
_LINEAR_SHRINKAGE, _SPARSE_SHRINKAGE = 0.3, 0.02
_PRODUCT_HURDLE = 4
"""What a product's squared t must exceed the largest chance one by, to enter the sparse fit."""


class Fits:
    """The three fits of one training window, and the matrices that they share.

    `penalty` is G + kappa D, and `risk_price` multiplies a variance of returns. `shared` is the
    part of that variance that comes from firms moving together.
    """

    def __init__(
        self, window: Window, basis: Basis, moments: Moments, settings: FrontierSettings
    ) -> None:
        self.window, self.basis, self.moments, self.settings = window, basis, moments, settings
        self.penalty = moments.gram + settings.turnover_penalty * moments.turnover
        firms = len(window.label) / len(moments.returns)
        self.shrinkage = settings.shrinkage * np.sqrt(_FIRMS / firms)

        prior = basis.prior(settings.product_scale)
        squares = (moments.returns - moments.returns.mean(axis=0)) ** 2 @ prior
        # A volatile date says less about the mean. No quiet one may take the mean over.
        self.precision = ratio(np.ones(1), squares.clip(min=np.median(squares) / 2), 1.0)
        self.raw_returns = moments.returns * window.dispersion[:, None]

        # Only what firms share can be hedged. The rest is sampling noise.
        size = np.diag(moments.gram) @ prior
        self.shared = max(0.0, 1 - float(ratio(size * moments.chance, squares.mean(), 1.0)))
        scale = float(ratio(size, self.raw_returns.var(axis=0) @ prior, 0.0))
        self.risk_price = settings.risk_aversion * self.shared * scale

    def mean(self, dates: np.ndarray) -> np.ndarray:
        return self.precision[dates] @ self.moments.returns[dates] / self.precision[dates].sum()

    def weights(self, dates: np.ndarray) -> np.ndarray:
        """(fits, terms), each with predictions of unit variance, or else with no weight at all."""
        mean, allowed = self.mean(dates), self._allowed(dates)
        linear = self._linear(mean, allowed)
        sparse = self._sparse(mean, dates)
        fits = np.stack([self._full(mean, dates, allowed), linear, sparse])
        if not sparse.any():
            fits[-1] = linear
        variances = ((fits @ self.moments.gram) * fits).sum(axis=1, keepdims=True)
        return ratio(fits, np.sqrt(variances.clip(min=0)), 0.0)

    def _allowed(self, dates: np.ndarray) -> np.ndarray:
        """The terms that may have a weight. A screen on other dates too would flatter those."""
        count = len(self.basis.features)
        allowed = np.arange(len(self.basis.terms)) >= count
        allowed[strongest(squared_t(self.moments.returns[dates, :count]), MAX_FEATURES)] = True
        return allowed

    def _full(self, mean: np.ndarray, dates: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Mean-variance weights of all terms, solved again to shrink the relevant ones less."""
        centred = self.raw_returns[dates] - self.raw_returns[dates].mean(axis=0)
        centred *= np.sqrt(self.risk_price / len(dates))
        matrix = centred.T @ centred
        matrix += self.penalty
        scale, kept = self.settings.product_scale, allowed / self.shrinkage
        first = _solve(matrix, kept * self.basis.prior(scale), mean)
        return _solve(matrix, kept * self.basis.prior(scale, self._relevance(first)), mean)

    def _relevance(self, weights: np.ndarray) -> np.ndarray:
        """The mean squared slope of the prediction in each feature, at 1 for the mean leader."""
        leading = self.basis.leading
        curvature = np.zeros((leading, leading))
        curvature[self.basis.pairs] = weights[self.basis.products]
        curvature += curvature.T
        slopes = weights[: len(self.basis.features)] ** 2
        slopes[:leading] += (curvature @ self.moments.gram[:leading, :leading] * curvature).sum(1)
        relative = ratio(slopes, slopes[: leading or None].mean(), 1.0)
        return _LEAST_RELEVANCE + (1 - _LEAST_RELEVANCE) * relative

    def _linear(self, mean: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        features = np.arange(len(mean)) < len(self.basis.features)
        return _solve(self.penalty, (allowed & features) / _LINEAR_SHRINKAGE, mean)

    def _sparse(self, mean: np.ndarray, dates: np.ndarray) -> np.ndarray:
        """A regression on the terms whose t is above the largest that chance gives."""
        basis, shares = self.basis, self.precision[dates] / self.precision[dates].sum()
        error = self.window.horizon * shares**2 @ (self.moments.returns[dates] - mean) ** 2
        hurdle = np.full(len(mean), 2 * np.log(len(mean)) + _PRODUCT_HURDLE)
        hurdle[: len(basis.features)] = 2 * np.log(basis.candidates)
        excess = (ratio(mean**2, error, 0.0) - hurdle).clip(min=0)
        prior = ratio(excess, hurdle + _SPARSE_SHRINKAGE * excess, 0.0)
        return _solve(self.moments.gram, prior, mean)


def _solve(matrix: np.ndarray, prior: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """(matrix + diag(1 / prior))^-1 mean. A term whose prior variance is 0 has no weight."""
    weights, kept = np.zeros(len(mean)), np.flatnonzero(prior)
    if len(kept):
        system = matrix.copy() if len(kept) == len(mean) else matrix[np.ix_(kept, kept)]
        # The matrices are summed in float32, whose rounding must not make them indefinite.
        np.fill_diagonal(system, system.diagonal() * (1 + 1e-5) + 1 / prior[kept])
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        weights[kept] = cho_solve(factor, mean[kept], check_finite=False)
    return weights
