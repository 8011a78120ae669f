"""The elastic net, by coordinate descent on covariances."""

from typing import Literal

import numpy as np
from numba import njit

from panelgrove.study.trees import DEFAULTS
from panelgrove.trees.leaves.base import Covariances, GramPredictor
from panelgrove.trees.parameters import check_number

STANDARD_PENALTY = 0.003
"""Elastic net's default `alpha`, for a label of unit variance. It zeroes ICs under 0.005."""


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
