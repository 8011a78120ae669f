"""Leaf models. Those that need only a Gram matrix are fitted for many candidates at once."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numba import njit
from sklearn.base import BaseEstimator

from panelgrove.errors import InputError
from panelgrove.trees.inputs import check_number, floats

STANDARD_PENALTY = 0.003
"""Elastic net's default `alpha`, for a label of unit variance. It zeroes ICs under 0.005."""


class PredictorBase(BaseEstimator, ABC):
    """A model that a node fits to its own rows."""

    @abstractmethod
    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Self: ...

    @abstractmethod
    def predict(self, X: np.ndarray) -> np.ndarray: ...

    def get_coefficients(self) -> np.ndarray | None:
        return getattr(self, "coef_", None)

    def get_intercept(self) -> float | None:
        return getattr(self, "intercept_", None)


class SelfDefinedPredictor(PredictorBase):
    """Subclass this with `fit` and `predict`. A classifier adds `predict_proba`."""


class LinearPredictor(PredictorBase):
    """A model with an intercept, which is never penalised, and one slope for each regressor."""

    fit_intercept: bool
    coef_: np.ndarray
    intercept_: float

    @abstractmethod
    def check(self) -> None:
        """Refuse parameters that make no sense."""

    @property
    def coefficients(self) -> np.ndarray:
        return np.concatenate([[self.intercept_], self.coef_])

    def adopt(self, coefficients: np.ndarray) -> Self:
        self.intercept_, self.coef_ = float(coefficients[0]), np.array(coefficients[1:])
        return self

    def response(self, linear: np.ndarray) -> np.ndarray:
        """The expected label, given the linear fit."""
        return linear

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.response(floats(X, "X") @ self.coef_ + self.intercept_)

    def _read(self, X: Any, y: Any, weights: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.check()
        x, y = floats(X, "X"), floats(y, "y")
        weights = np.ones(len(y)) if weights is None else floats(weights, "weights")
        if x.ndim != 2 or not (len(x),) == y.shape == weights.shape:
            raise InputError("X, y and weights do not align. Give one label and weight a row.")
        if not np.isfinite(x.sum() + y.sum() + weights.sum()) or weights.min() < 0:
            raise InputError(
                "X, y or weights has missing, infinite or negative-weight rows. Drop them."
            )
        return x, y, weights


@dataclass(frozen=True)
class Covariances:
    """Weighted means of products for a stack of samples, centred if there is an intercept."""

    xx: np.ndarray
    xy: np.ndarray
    yy: np.ndarray
    weight: np.ndarray


class MomentPredictor(LinearPredictor):
    """A linear model whose fit is a function of the Gram matrix of [1, regressors, label]."""

    @abstractmethod
    def slopes(self, moments: Covariances) -> np.ndarray:
        """One row of slopes for each sample in the stack."""

    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        x, y, weights = self._read(X, y, weights)
        shift = np.concatenate([[0], x.mean(axis=0), [y.mean()]])
        z = (np.column_stack([np.ones(len(y)), x, y]) - shift) * np.sqrt(weights)[:, None]
        return self.adopt(self.solve((z.T @ z)[None], shift)[0])

    def solve(self, grams: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """Coefficients for each of a stack of Gram matrices, whose columns were less `shift`."""
        weight = grams[:, 0, 0]
        means = grams[:, 0, 1:] / weight[:, None]
        products = grams[:, 1:, 1:] / weight[:, None, None]
        squares = products.diagonal(axis1=1, axis2=2).copy()
        products -= means[:, :, None] * means[:, None, :]
        # What is left of a constant column is rounding error, and must not be fitted.
        samples, constant = np.nonzero(products.diagonal(axis1=1, axis2=2) <= 1e-11 * squares)
        products[samples, constant, :] = products[samples, :, constant] = 0
        means += shift[1:]
        if not self.fit_intercept:
            products += means[:, :, None] * means[:, None, :]
        slopes = self.slopes(
            Covariances(products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1], weight)
        )
        intercept = means[:, -1] - (means[:, :-1] * slopes).sum(axis=1)
        return np.column_stack([intercept * self.fit_intercept, slopes])


class RidgeRegressor(MomentPredictor):
    """Minimises the weighted squared error plus `alpha` times the sum of squared slopes."""

    def __init__(self, alpha: float = 1.0, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def check(self) -> None:
        check_number("alpha", self.alpha, 0)

    def slopes(self, moments: Covariances) -> np.ndarray:
        penalised = moments.xx.copy()
        diagonal = np.einsum("sii->si", penalised)
        # The floor gives collinear regressors a solution when alpha is 0.
        diagonal += np.maximum(self.alpha / moments.weight[:, None], 1e-12 * diagonal + 1e-300)
        return np.linalg.solve(penalised, moments.xy[..., None])[..., 0]


class VolWeightedRidgeRegressor(RidgeRegressor):
    """Ridge for the inverse-volatility weights of `DataHandler`, passed to `fit` as `weights`."""


class ElasticNetRegressor(MomentPredictor):
    """scikit-learn's elastic net. With `alpha=None` the penalty scales with the label."""

    def __init__(
        self,
        alpha: float | None = None,
        l1_ratio: float = 0.5,
        max_iter: int = 1000,
        tol: float = 1e-4,
        fit_intercept: bool = True,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept

    def check(self) -> None:
        check_number("alpha", self.alpha or 0, 0)
        check_number("l1_ratio", self.l1_ratio, 0, 1)
        check_number("max_iter", self.max_iter, 1, whole=True)
        check_number("tol", self.tol, 0)

    def slopes(self, moments: Covariances) -> np.ndarray:
        alpha = STANDARD_PENALTY if self.alpha is None else self.alpha
        scale = np.sqrt(moments.yy) if self.alpha is None else np.ones_like(moments.yy)
        l1, l2 = alpha * self.l1_ratio * scale, float(alpha * (1 - self.l1_ratio))
        slopes = np.zeros(moments.xy.shape)
        xx, xy = moments.xx.copy(), moments.xy.copy()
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


class PLSRegressor(MomentPredictor):
    """scikit-learn's partial least squares, computed from covariances alone."""

    def __init__(
        self, n_components: int = 2, fit_intercept: bool = True, scale: bool = True
    ) -> None:
        self.n_components = n_components
        self.fit_intercept = fit_intercept
        self.scale = scale

    def check(self) -> None:
        check_number("n_components", self.n_components, 1, whole=True)

    def slopes(self, moments: Covariances) -> np.ndarray:
        spread = np.sqrt(moments.xx.diagonal(axis1=1, axis2=2))
        spread = np.where((spread > 0) & self.scale, spread, 1)
        xx, xy = moments.xx / spread[:, :, None] / spread[:, None, :], moments.xy / spread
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


def is_built_in(predictor: Any) -> bool:
    """Whether the fast paths know how `predictor` fits: a subclass may have changed that."""
    own = ("fit", "predict", "predict_proba")
    methods = [getattr(type(predictor), name) for name in own if hasattr(predictor, name)]
    return isinstance(predictor, LinearPredictor) and all(
        method.__module__.startswith(__package__) for method in methods
    )


def expected_label(predictor: Any, x: np.ndarray) -> np.ndarray:
    """A regressor's prediction, or a classifier's probability of class 1."""
    if hasattr(predictor, "predict_proba"):
        return np.asarray(predictor.predict_proba(x), dtype=float).reshape(len(x), -1)[:, -1]
    return np.asarray(predictor.predict(x), dtype=float).reshape(len(x))
