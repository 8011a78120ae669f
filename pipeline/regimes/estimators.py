"""The designs' default estimators, from scikit-learn."""

import threading
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

_FITTING = threading.Lock()
_IMPORTANCE_DAYS = 500
"""The most days, evenly spaced, on which importances are measured. Neighbours are much alike."""


class HistogramBoosting(HistGradientBoostingRegressor):
    """scikit-learn's histogram boosting, with the permutation importances of its training days."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        # Trees this small are grown mostly in Python, so fits that overlap only fight for the GIL.
        with _FITTING:
            super().fit(X, y)
        step = -(-len(X) // _IMPORTANCE_DAYS)
        X, y = X[::step], y[::step]
        # All features go into one prediction, since each call walks the trees in Python.
        rows, features = X.shape
        shuffled = np.tile(X, (features + 1, 1, 1))
        order, each = np.random.default_rng(0).permutation(rows), np.arange(features)
        shuffled[each, :, each] = X[order].T
        predicted = self.predict(shuffled.reshape(-1, features)).reshape(-1, rows)
        errors = np.square(predicted - y).mean(axis=1)
        rises = np.maximum(errors[:-1] - errors[-1], 0)
        self.feature_importances_ = rises / (rises.sum() or 1)
        return self


def default_estimators() -> dict[str, Any]:
    # Early stopping would hold out random days, whose targets overlap those of their neighbours.
    boosting = HistogramBoosting(
        max_iter=100, max_depth=3, learning_rate=0.1, early_stopping=False, random_state=0
    )
    return {"ridge": Ridge(alpha=1.0), "gradient_boosting": boosting}
