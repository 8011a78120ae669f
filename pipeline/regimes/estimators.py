"""The designs' default estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

from panelgrove.numerics.boosting import Rule, Trees, grow

_TREES, _DEPTH = 100, 3
_RULE = Rule(bins=255, least=20, shrinkage=0, rate=0.1)
_IMPORTANCE_DAYS = 500
"""The most days, evenly spaced, on which importances are measured. Neighbours are much alike."""


class HistogramBoosting(BaseEstimator):
    """Boosted trees on quantile bins, with the permutation importances of the training days.

    Nothing stops it early, since days held out at random overlap their neighbours' targets.
    """

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.edges_, self.mean_ = [_edges(column) for column in X.T], y.mean()
        self.trees_, bins = Trees.blank(_TREES, _DEPTH), self._binned(X)
        residual, days, columns = y - self.mean_, np.array([0, len(y)]), np.arange(len(bins))
        for tree in self.trees_.each():
            grow(bins, residual, days, columns, _RULE, *tree)
        step = -(-len(X) // _IMPORTANCE_DAYS)
        self.feature_importances_ = self._importances(X[::step], y[::step])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.mean_ + self.trees_.parts(self._binned(X)).sum(axis=0)

    def _binned(self, X: np.ndarray) -> np.ndarray:
        return np.array(list(map(np.searchsorted, self.edges_, X.T)), np.uint8)

    def _importances(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        rows, features = X.shape
        shuffled = np.tile(X, (features + 1, 1, 1))
        order, each = np.random.default_rng(0).permutation(rows), np.arange(features)
        shuffled[each, :, each] = X[order].T
        predicted = self.predict(shuffled.reshape(-1, features)).reshape(-1, rows)
        errors = np.square(predicted - y).mean(axis=1)
        rises = np.maximum(errors[:-1] - errors[-1], 0)
        return rises / (rises.sum() or 1)


def _edges(column: np.ndarray) -> np.ndarray:
    """Quantiles or, where each value can have a bin, the points halfway between the values."""
    values = np.unique(column)
    if len(values) <= _RULE.bins:
        return (values[:-1] + values[1:]) / 2
    shares = np.linspace(0, 100, _RULE.bins + 1)[1:-1]
    return np.percentile(np.sort(column), shares, method="averaged_inverted_cdf")


def default_estimators() -> dict[str, Any]:
    return {"ridge": Ridge(alpha=1.0), "gradient_boosting": HistogramBoosting()}
