"""Ridge regression, solved from covariances."""

from typing import Literal

import numpy as np

from panelgrove.trees.leaves.base import Covariances, GramPredictor
from panelgrove.trees.parameters import check_number

AUTO_PENALTY = 0.05
"""Under `alpha="auto"`, a slope's penalty is this share of its regressor's sum of squares."""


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
    """
