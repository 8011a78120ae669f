"""The designs' two estimators, which give scikit-learn's results without holding the GIL."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

# scikit-learn's trees read float32, and do not split between values that are this close.
_SAME_VALUE = np.float32(1e-7)
# Equal gains differ by rounding. The margin gives them to the first feature and lowest threshold.
_TIE_MARGIN = 1 + 1e-9


@dataclass(eq=False)
class Ridge:
    """scikit-learn's `Ridge`: the intercept is not penalised."""

    alpha: float = 1.0

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        center = x.mean(axis=0)
        centered = x - center
        gram = centered.T @ centered + self.alpha * np.eye(x.shape[1])
        self.coef_ = np.linalg.solve(gram, centered.T @ (y - y.mean()))
        self.intercept_ = y.mean() - center @ self.coef_
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return (x * self.coef_).sum(axis=1) + self.intercept_


@dataclass(eq=False)
class GradientBoosting:
    """scikit-learn's `GradientBoostingRegressor`, with each feature sorted once for all trees.

    Trees are heaps: the root is node 1, and node k has the children 2k and 2k + 1. A node that
    does not split sends every row to the left.
    """

    n_estimators: int = 100
    max_depth: int = 3
    learning_rate: float = 0.1

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        columns = np.ascontiguousarray(x.T, dtype=np.float32)
        order = np.argsort(columns, axis=1, kind="stable").astype(np.uint32)
        shape = (self.n_estimators, 2 ** (self.max_depth + 1))
        self.intercept_ = y.mean()
        self.features_ = np.zeros(shape, dtype=np.int64)
        self.thresholds_ = np.full(shape, np.inf)
        self.values_ = np.zeros(shape)
        gains = np.zeros(shape)
        _boost(
            columns,
            order,
            np.take_along_axis(columns, order, axis=1),
            y - self.intercept_,
            self.max_depth,
            float(self.learning_rate),
            self.features_,
            self.thresholds_,
            self.values_,
            gains,
            np.empty(len(y), dtype=np.uint32),
            np.empty((4, shape[1])),
            np.empty(shape[1], dtype=np.float32),
        )
        earned = np.bincount(self.features_.ravel(), gains.ravel(), minlength=len(columns))
        self.feature_importances_ = earned / (earned.sum() or 1)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(np.float32)
        rows, trees = np.arange(len(x))[:, None], np.arange(self.n_estimators)
        nodes = np.ones((len(x), self.n_estimators), dtype=np.int64)
        for _ in range(self.max_depth):
            nodes = 2 * nodes + (
                x[rows, self.features_[trees, nodes]] > self.thresholds_[trees, nodes]
            )
        return self.intercept_ + self.values_[trees, nodes].sum(axis=1)


@njit(cache=True, nogil=True, error_model="numpy")
def _boost(
    columns: np.ndarray,
    order: np.ndarray,
    ordered: np.ndarray,
    residuals: np.ndarray,
    depth: int,
    learning_rate: float,
    features: np.ndarray,
    thresholds: np.ndarray,
    values: np.ndarray,
    gains: np.ndarray,
    nodes: np.ndarray,
    tallies: np.ndarray,
    previous: np.ndarray,
) -> None:
    """Grow each tree a level at a time: one pass over a feature serves all the level's nodes.

    The last three arguments are scratch space, since allocating here would slow the compiler.
    """
    rows = len(residuals)
    count, mean, left_count, left_excess = tallies[0], tallies[1], tallies[2], tallies[3]
    for tree in range(len(values)):
        feature, threshold, gain = features[tree], thresholds[tree], gains[tree]
        for level in range(depth + 1):
            first, stop = 1 << level, 2 << level
            for node in range(first, stop):
                count[node] = mean[node] = 0.0
            for row in range(rows):
                node = 1
                if level > 0:
                    parent = nodes[row]
                    node = 2 * parent + (columns[feature[parent], row] > threshold[parent])
                nodes[row] = node
                count[node] += 1.0
                mean[node] += residuals[row]
            for node in range(first, stop):
                if count[node] > 0.0:
                    mean[node] /= count[node]
                values[tree, node] = learning_rate * mean[node]
            for column in range(len(columns) if level < depth else 0):
                for node in range(first, stop):
                    left_count[node] = left_excess[node] = 0.0
                    previous[node] = math.inf
                for position in range(rows):
                    day, value = order[column, position], ordered[column, position]
                    at = nodes[day]
                    left, excess = left_count[at], left_excess[at]
                    # A split lowers the squared error by excess^2 n / (n_left n_right).
                    fall, sizes = excess * excess * count[at], left * (count[at] - left)
                    if fall > gain[at] * _TIE_MARGIN * sizes and value > previous[at] + _SAME_VALUE:
                        feature[at], gain[at] = column, fall / sizes
                        threshold[at] = 0.5 * previous[at] + 0.5 * value
                    left_count[at] = left + 1.0
                    left_excess[at] = excess + (residuals[day] - mean[at])
                    previous[at] = value
        for row in range(rows):
            residuals[row] -= values[tree, nodes[row]]
