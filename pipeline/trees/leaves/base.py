"""What a leaf model must offer, and how one that is not built in is fitted."""

from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from panelgrove.errors import InputError
from panelgrove.panel.frames import as_floats


class PredictorBase(BaseEstimator, ABC):
    """The base class of predictors: the models that nodes fit to their own rows.

    Examples
    --------
    >>> isinstance(RidgeRegressor(), PredictorBase)
    True
    """

    @abstractmethod
    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Self: ...

    @abstractmethod
    def predict(self, X: np.ndarray) -> np.ndarray: ...

    def get_coefficients(self) -> np.ndarray | None:
        return getattr(self, "coef_", None)

    def get_intercept(self) -> float | None:
        return getattr(self, "intercept_", None)


class SelfDefinedPredictor(RegressorMixin, PredictorBase):
    """The base class of a predictor of your own, which is refitted for every candidate split.

    Give it `fit(X, y, weights)` and `predict(X)`. A classifier adds `predict_proba`.

    Examples
    --------
    >>> class Mean(SelfDefinedPredictor):
    ...     def fit(self, X, y, weights=None):
    ...         self.mean_ = np.average(y, weights=weights)
    ...         return self
    ...     def predict(self, X):
    ...         return np.full(len(X), self.mean_)
    >>> tree = PanelTreeEngine(Mean(), max_depth=1).fit(X, y)
    """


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

    def set_coefficients(self, coefficients: np.ndarray) -> Self:
        self.intercept_, self.coef_ = float(coefficients[0]), np.array(coefficients[1:])
        return self

    def response(self, linear: np.ndarray) -> np.ndarray:
        """The expected label, given the linear fit."""
        return linear

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.response(self._linear(X))

    def _linear(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self, "coef_")
        return as_floats(X, "X") @ self.coef_ + self.intercept_

    def _read(self, X: Any, y: Any, weights: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        self.check()
        x, y = as_floats(X, "X"), as_floats(y, "y")
        weights = np.ones(len(y)) if weights is None else as_floats(weights, "weights")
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


class GramPredictor(RegressorMixin, LinearPredictor):
    """A linear model whose fit is a function of the Gram matrix of [1, regressors, label]."""

    @abstractmethod
    def slopes(self, covariances: Covariances) -> np.ndarray:
        """One row of slopes for each sample in the stack."""

    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        x, y, weights = self._read(X, y, weights)
        shift = np.concatenate([[0], x.mean(axis=0), [y.mean()]])
        z = (np.column_stack([np.ones(len(y)), x, y]) - shift) * np.sqrt(weights)[:, None]
        return self.set_coefficients(self.solve((z.T @ z)[None], shift)[0])

    def solve(self, grams: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """Coefficients for each of a stack of Gram matrices, whose columns were less `shift`."""
        weight = grams[:, 0, 0]
        means = grams[:, 0, 1:] / weight[:, None]
        products = grams[:, 1:, 1:] / weight[:, None, None]
        squares = products.diagonal(axis1=1, axis2=2).copy()
        products -= means[:, :, None] * means[:, None, :]
        # What is left of a constant column is rounding error, and must not be fitted.
        matrices, constant = np.nonzero(products.diagonal(axis1=1, axis2=2) <= 1e-11 * squares)
        products[matrices, constant, :] = products[matrices, :, constant] = 0
        means += shift[1:]
        if not self.fit_intercept:
            products += means[:, :, None] * means[:, None, :]
        slopes = self.slopes(
            Covariances(products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1], weight)
        )
        intercept = means[:, -1] - (means[:, :-1] * slopes).sum(axis=1)
        return np.column_stack([intercept * self.fit_intercept, slopes])


def is_built_in(predictor: Any) -> bool:
    """Whether the fast paths know how `predictor` fits: a subclass may have changed that."""
    own = ("fit", "predict", "predict_proba")
    methods = [getattr(type(predictor), name) for name in own if hasattr(predictor, name)]
    return isinstance(predictor, LinearPredictor) and all(
        method.__module__.startswith(__package__) for method in methods
    )


def predict_response(predictor: Any, x: np.ndarray) -> np.ndarray:
    """A regressor's prediction, or a classifier's probability of class 1."""
    if hasattr(predictor, "predict_proba"):
        return np.asarray(predictor.predict_proba(x), dtype=float).reshape(len(x), -1)[:, -1]
    return np.asarray(predictor.predict(x), dtype=float).reshape(len(x))


def weight_argument(predictor: Any, weights: np.ndarray) -> str | None:
    """The name under which `predictor.fit` takes weights, or None if it need not be given any."""
    if isinstance(predictor, PredictorBase) or has_fit_parameter(predictor, "weights"):
        return "weights"
    if (weights == 1).all():
        return None
    if isinstance(predictor, Pipeline):
        name, last = predictor.steps[-1]
        return f"{name}__{weight_argument(last, weights)}"
    if not has_fit_parameter(predictor, "sample_weight"):
        raise InputError(
            f"The predictor {type(predictor).__name__} takes no sample_weight. "
            "Leave out weights, or use a predictor that takes them."
        )
    return "sample_weight"


def seeded(predictor: Any, seed: int | None) -> Any:
    """A copy of `predictor` in which `seed` is every `random_state` that was left unset."""
    if seed is None or not hasattr(predictor, "set_params"):
        return predictor
    unset = [
        name
        for name, value in predictor.get_params().items()
        if name.rpartition("__")[-1] == "random_state" and value is None
    ]
    return deepcopy(predictor).set_params(**dict.fromkeys(unset, seed)) if unset else predictor


def fit_copy(
    predictor: Any, x: np.ndarray, y: np.ndarray, weights: np.ndarray, argument: str | None
) -> Any:
    """A fitted copy of `predictor`. `argument` is from `weight_argument`."""
    if hasattr(predictor, "predict_proba") and argument != "weights" and np.ptp(y) == 0:
        # scikit-learn's classifiers refuse one class, or do not say which one they saw.
        return DummyRegressor().fit(x, y)
    model = deepcopy(predictor)
    model.fit(x, y, **({argument: weights} if argument else {}))
    return model
