"""Partial least squares, computed from covariances."""

import numpy as np

from panelgrove.study.trees import DEFAULTS
from panelgrove.trees.leaves.base import Covariances, GramPredictor
from panelgrove.trees.parameters import check_number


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
