"""The designs' default estimators, from scikit-learn."""

import threading
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

_FITTING = threading.Lock()


class HistogramBoosting(HistGradientBoostingRegressor):
    """scikit-learn's histogram boosting, with the importances that its exact boosting reports."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        # Trees this small are grown mostly in Python, so fits that overlap only fight for the GIL.
        with _FITTING:
            return super().fit(X, y)

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the splits' gains, which no public attribute holds."""
        nodes = np.concatenate([tree.nodes for (tree,) in self._predictors])
        splits = nodes[nodes["is_leaf"] == 0]
        gains = np.bincount(splits["feature_idx"], splits["gain"], minlength=self.n_features_in_)
        return gains / (gains.sum() or 1)


def default_estimators() -> dict[str, Any]:
    # Early stopping would hold out random days, whose targets overlap those of their neighbours.
    boosting = HistogramBoosting(
        max_iter=100, max_depth=3, learning_rate=0.1, early_stopping=False, random_state=0
    )
    return {"ridge": Ridge(alpha=1.0), "gradient_boosting": boosting}
