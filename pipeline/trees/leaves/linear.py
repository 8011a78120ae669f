"""Ridge, elastic net and partial least squares, each solved from covariances."""

from typing import Literal

import numpy as np
from numba import njit

from panelgrove.study.trees import DEFAULTS
from panelgrove.trees.leaves.base import Covariances, GramPredictor
from panelgrove.trees.parameters import check_number

AUTO_PENALTY = 0.05
"""Under `alpha="auto"`, a slope's penalty is this share of its regressor's sum of squares."""
STANDARD_PENALTY = 0.003
"""Elastic net's default `alpha`, for a label of unit variance. It zeroes ICs under 0.005."""


class RidgeRegressor(GramPredictor):
    """Ridge regression: weighted least squares with a penalty on the slopes.

    Parameters
    ----------
    alpha
        What the sum of squared slopes is multiplied by, and added to the weighted sum of squared
        errors. "auto" is 5% of each regressor's own sum of squares, which shrinks as much in a
        small panel as in a large one.
    fit_intercept
        Whether to fit an intercept, which is never penalised.

    Examples
    --------
    >>> model = RidgeRegressor(alpha=5).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[4]]).round(1)
    array([6.5])
    """

    def __init__(self, alpha: float | Literal["auto"] = 1.0, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def check(self) -> None:
        if self.alpha != "auto":
            check_number("alpha", self.alpha, 0)

    def slopes(self, covariances: Covariances) -> np.ndarray:
        penalised = covariances.xx.copy()
        diagonal = np.einsum("sii->si", penalised)
        if self.alpha == "auto":
            penalty = AUTO_PENALTY * diagonal
        else:
            penalty = self.alpha / covariances.weight[:, None]
        # The floor gives collinear regressors a solution when alpha is 0.
        diagonal += np.maximum(penalty, 1e-12 * diagonal + 1e-300)
        return np.linalg.solve(penalised, covariances.xy[..., None])[..., 0]


class VolWeightedRidgeRegressor(RidgeRegressor):
    """Ridge regression for the inverse-volatility weights of `DataHandler`.

    It makes no weights of its own: pass them to `fit` as `weights`.

    Parameters
    ----------
    alpha
        What the sum of squared slopes is multiplied by, and added to the weighted sum of squared
        errors, or "auto" as in `RidgeRegressor`.
    fit_intercept
        Whether to fit an intercept, which is never penalised.

    Examples
    --------
    >>> model = VolWeightedRidgeRegressor(alpha=0).fit([[0], [1], [2]], [0, 1, 9], [1, 1, 0])
    >>> model.coef_.round(1)
    array([1.])
    """


class ElasticNetRegressor(GramPredictor):
    """Elastic net regression, with scikit-learn's objective.

    Parameters
    ----------
    alpha
        The strength of the penalty. None or "auto" is 0.003 on the standardised label, so it scales
        with the label.
    l1_ratio
        The share of the penalty that is L1: 1 is the lasso, and 0 is ridge.
    max_iter
        The most sweeps of coordinate descent.
    tol
        The fit ends when no slope moves by more than this share of the largest.
    fit_intercept
        Whether to fit an intercept, which is never penalised.

    Examples
    --------
    >>> model = ElasticNetRegressor().fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[4]]).round(1)
    array([9.])
    """

    def __init__(
        self,
        alpha: float | Literal["auto"] | None = None,
        l1_ratio: float = DEFAULTS.l1_ratio,
        max_iter: int = 1000,
        tol: float = 1e-4,
        fit_intercept: bool = True,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept

    @property
    def _given_alpha(self) -> float | None:
        return None if self.alpha == "auto" else self.alpha

    def check(self) -> None:
        check_number("alpha", self._given_alpha or 0, 0)
        check_number("l1_ratio", self.l1_ratio, 0, 1)
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_number("tol", self.tol, 0)

    def slopes(self, covariances: Covariances) -> np.ndarray:
        given = self._given_alpha
        alpha = STANDARD_PENALTY if given is None else given
        scale = np.sqrt(covariances.yy) if given is None else np.ones_like(covariances.yy)
        l1, l2 = alpha * self.l1_ratio * scale, float(alpha * (1 - self.l1_ratio))
        slopes = np.zeros(covariances.xy.shape)
        xx, xy = covariances.xx.copy(), covariances.xy.copy()
        _descend(xx, xy, l1, l2, int(self.max_iter), float(self.tol), slopes)
        return slopes


@njit(cache=True, nogil=True)
def _descend(
    xx: np.ndarray,
    xy: np.ndarray,
    l1: np.ndarray,
    l2: float,
    sweeps: int,
    tolerance: float,
    slopes: np.ndarray,
) -> None:
    """Coordinate descent. `xy` is kept as the covariance of each regressor with the residual."""
    for s in range(len(slopes)):
        for _ in range(sweeps):
            moved = largest = 0.0
            for j in range(slopes.shape[1]):
                if xx[s, j, j] == 0:
                    continue
                pull = xy[s, j] + xx[s, j, j] * slopes[s, j]
                slope = (max(pull - l1[s], 0.0) + min(pull + l1[s], 0.0)) / (xx[s, j, j] + l2)
                step = slope - slopes[s, j]
                for i in range(slopes.shape[1]):
                    xy[s, i] -= step * xx[s, j, i]
                slopes[s, j] = slope
                moved, largest = max(moved, abs(step)), max(largest, abs(slope))
            if moved <= tolerance * largest:
                break


class PLSRegressor(GramPredictor):
    """Partial least squares regression, as scikit-learn's but with weights.

    Parameters
    ----------
    n_components
        How many components, up to the number of regressors.
    fit_intercept
        Whether to centre the columns and fit an intercept.
    scale
        Whether to scale each regressor to unit variance first.

    Examples
    --------
    >>> model = PLSRegressor(n_components=1).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.predict([[4]]).round(1)
    array([9.])
    """

    def __init__(
        self,
        n_components: int = DEFAULTS.n_components,
        fit_intercept: bool = True,
        scale: bool = True,
    ) -> None:
        self.n_components = n_components
        self.fit_intercept = fit_intercept
        self.scale = scale

    def check(self) -> None:
        check_number("n_components", self.n_components, 1, whole=True)

    def slopes(self, covariances: Covariances) -> np.ndarray:
        spread = np.sqrt(covariances.xx.diagonal(axis1=1, axis2=2))
        spread = np.where((spread > 0) & self.scale, spread, 1)
        xx, xy = covariances.xx / spread[:, :, None] / spread[:, None, :], covariances.xy / spread
        spent = 1e-20 * np.vecdot(xy, xy)
        slopes = np.zeros(xy.shape)
        earlier: list[tuple[np.ndarray, np.ndarray]] = []
        for _ in range(min(self.n_components, xy.shape[1])):
            direction = xy.copy()
            for rotation, loading in earlier:
                direction -= np.vecdot(loading, xy)[:, None] * rotation
            covariance = np.matvec(xx, direction)
            variance = np.vecdot(direction, covariance)
            variance[(np.vecdot(xy, xy) <= spent) | (variance <= 0)] = np.inf
            step = (np.vecdot(direction, xy) / variance)[:, None]
            slopes += step * direction
            xy = xy - step * covariance
            earlier.append((direction, covariance / variance[:, None]))
        return slopes / spread
