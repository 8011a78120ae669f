"""Ridge logistic regression: of one node, or of both children of many candidates at once."""

from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin

from panelgrove.errors import InputError
from panelgrove.trees.data.regression_matrix import RegressionMatrix, child_predictions, chunks
from panelgrove.trees.leaves.base import LinearPredictor
from panelgrove.trees.parameters import check_number

_QUASI_NEWTON_STEPS = 25


class RidgeLogitClassifier(ClassifierMixin, LinearPredictor):
    """Logistic regression with a ridge penalty, for a label of 0 and 1.

    Parameters
    ----------
    alpha
        What the sum of squared slopes is multiplied by, and added to the weighted cross-entropy.
        scikit-learn's C is 1 / (2 `alpha`). "auto" is 1.
    max_iter
        The most Newton steps.
    tol
        The fit ends when no coefficient moves by more than this.
    fit_intercept
        Whether to fit an intercept, which is never penalised.

    Examples
    --------
    >>> RidgeLogitClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[0], [3]])
    array([0., 1.])
    """

    classes_ = np.array([0, 1])

    def __init__(
        self,
        alpha: float | Literal["auto"] = 1.0,
        max_iter: int = 50,
        tol: float = 1e-6,
        fit_intercept: bool = True,
    ) -> None:
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept

    @property
    def _alpha(self) -> float:
        return 1.0 if self.alpha == "auto" else self.alpha

    def check(self) -> None:
        check_number("alpha", self._alpha, 0)
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_number("tol", self.tol, 0)

    def response(self, linear: np.ndarray) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(0.5 * linear)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """The probability of class 1."""
        return self.response(self._linear(X))

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """The log odds of class 1."""
        return self._linear(X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The class, 0 or 1."""
        return (self.predict_proba(X) >= 0.5).astype(float)

    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Newton's method, halving any step that raises the loss."""
        x, y, weights = self._read(X, y, weights)
        check_two_class(y)
        centre = x.mean(axis=0) * self.fit_intercept
        z = np.column_stack([np.full(len(y), float(self.fit_intercept)), x - centre])
        penalty = self._penalty(z.shape[1])

        def loss(at: np.ndarray) -> float:
            linear = z @ at
            return weights @ (np.logaddexp(0, linear) - y * linear) + penalty @ at**2 / 2

        at = np.zeros(z.shape[1])
        lowest = loss(at)
        for _ in range(self.max_iter):
            p = self.response(z @ at)
            scaled = z * np.sqrt(weights * p * (1 - p))[:, None]
            gradient = (weights * (p - y)) @ z + penalty * at
            step = np.linalg.solve(scaled.T @ scaled + np.diag(penalty), gradient)
            while (reached := loss(at - step)) > lowest * (1 + 1e-12):
                step /= 2
            at, lowest = at - step, reached
            if np.abs(step).max() <= self.tol:
                break
        at[0] -= centre @ at[1:]
        return self.set_coefficients(at)

    def _penalty(self, size: int) -> np.ndarray:
        """The penalty's curvature. Its floor keeps the fit of a one-class sample finite."""
        return np.maximum(np.concatenate([[0], np.full(size - 1, 2 * self._alpha)]), 1e-8)

    def solve_children(
        self, matrix: RegressionMatrix, rows: np.ndarray, goes_left: np.ndarray, grams: np.ndarray
    ) -> np.ndarray:
        """Coefficients (side, candidate, term) for the children of this fitted parent.

        All children take BFGS steps together, from the parent's fit and with their Gram matrices
        as the first curvature. One that does not settle is fitted on its own.
        """
        penalty = self._penalty(len(self.coefficients))
        p = self.response(matrix.linear(self.coefficients, rows))
        curvature = np.mean(p * (1 - p)) * grams[..., :-1, :-1] + np.diag(penalty)
        start = np.broadcast_to(matrix.shifted(self.coefficients)[:-1], curvature.shape[:-1])

        def gradient(at: np.ndarray) -> np.ndarray:
            total = penalty * at
            for chunk in chunks(len(rows)):
                some, left = rows[chunk], goes_left[:, chunk]
                z = matrix.z.take(some, axis=0)[:, :-1]
                error = self.response(child_predictions(at, z, left))
                error -= matrix.label[some]
                error *= matrix.labeled.weights[some]
                left_error = error * left
                total[0] += left_error @ z
                total[1] += (error - left_error) @ z
            return total

        steps = min(self.max_iter, _QUASI_NEWTON_STEPS) * self.fit_intercept
        at, settled = _bfgs(gradient, start.copy(), np.linalg.inv(curvature), steps, self.tol)
        at[..., 0] -= at[..., 1:] @ matrix.shift[1:-1]
        for side, candidate in zip(*np.nonzero(~settled), strict=True):
            own = rows[goes_left[candidate] != side]
            alone = RidgeLogitClassifier(self.alpha, self.max_iter, self.tol, self.fit_intercept)
            alone.fit(matrix.x(own), matrix.label[own], matrix.labeled.weights[own])
            at[side, candidate] = alone.coefficients
        return at


def _bfgs(
    gradient: Callable[[np.ndarray], np.ndarray],
    at: np.ndarray,
    inverse: np.ndarray,
    steps: int,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimise a stack of convex functions. Returns the points, and which of them settled."""
    settled = np.zeros(at.shape[:-1], dtype=bool)
    slope = gradient(at)
    for _ in range(steps):
        step = -np.matvec(inverse, slope) * ~settled[..., None]
        at += step
        settled |= np.abs(step).max(axis=-1) <= tolerance
        if settled.all():
            break
        change = gradient(at) - slope
        slope += change
        bend = np.vecdot(step, change)
        step_over_bend = step / np.where(bend > 1e-100, bend, np.inf)[..., None]
        pulled = np.matvec(inverse, change)
        half = (step + step_over_bend * np.vecdot(change, pulled)[..., None]) / 2 - pulled
        update = half[..., :, None] * step_over_bend[..., None, :]
        inverse += update + update.swapaxes(-1, -2)
    return at, settled


def check_two_class(label: np.ndarray) -> None:
    if not ((label == 0) | (label == 1)).all():
        raise InputError("Classification needs a label of 0 and 1. Convert y, or use a regression.")
