"""Where a node may cut a split variable: at fixed values, at its own quantiles, or at random."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numba import njit

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.frames import as_floats
from panelgrove.panel.ranking import date_starts
from panelgrove.trees.data.columns import in_unit_interval, quantiles
from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.search.crossing import Binned

MAX_THRESHOLDS = 255


class ThresholdRule(Protocol):
    count: int
    """The most thresholds that a variable has in a node."""

    def at(self, name: str, rows: np.ndarray, seed: int) -> Binned: ...


def read_thresholds(name: str, values: Sequence[float]) -> np.ndarray:
    points = np.unique(as_floats(values, name))
    if not 1 <= len(points) <= MAX_THRESHOLDS or not np.isfinite(points).all():
        raise InputError(f"{name} is {values!r}. Give from 1 to {MAX_THRESHOLDS} finite numbers.")
    return points


def _binned(name: str, thresholds: np.ndarray, values: np.ndarray) -> Binned:
    bins = np.zeros(len(values), dtype=np.uint8)
    for threshold in thresholds:
        bins += (values >= threshold).view(np.uint8)
    return Binned(name, thresholds, bins)


@njit(cache=True, nogil=True)
def _take(bins: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Twice as fast as NumPy's, which checks every bound."""
    taken = np.empty(len(rows), dtype=np.uint8)
    for at in range(len(rows)):
        taken[at] = bins[np.uint64(rows[at])]
    return taken


class FixedThresholds:
    """The same thresholds in every node, so each variable is binned once.

    A date-level variable outside [0, 1] is not on the scale of ranks, so for it the points are
    quantiles of its dates.
    """

    def __init__(self, matrix: RegressionMatrix, points: np.ndarray) -> None:
        period = matrix.labeled.period
        starts = None if period is None else date_starts(period)

        def bin_variable(name: str) -> Binned:
            values, thresholds = matrix.labeled.column(name), points
            if starts is not None and in_unit_interval(points) and not in_unit_interval(values):
                by_date = values[starts[:-1]]
                if np.array_equal(np.repeat(by_date, np.diff(starts)), values):
                    thresholds = np.unique(np.quantile(by_date, points))
                    # With most dates at the lowest value, nothing would lie below the quantile.
                    above = by_date[by_date > by_date.min()]
                    thresholds = np.unique(np.maximum(thresholds, above.min(initial=by_date.max())))
            return _binned(name, thresholds, values)

        self.count = len(points)
        self._variables = {v.name: v for v in thread_map(bin_variable, matrix.split_variables)}

    def at(self, name: str, rows: np.ndarray, seed: int) -> Binned:
        variable = self._variables[name]
        return Binned(name, variable.thresholds, _take(variable.bins, rows))


class QuantileThresholds:
    def __init__(self, matrix: RegressionMatrix, points: np.ndarray) -> None:
        if not in_unit_interval(points):
            raise InputError(f"adaptive_quantiles is {points.tolist()}. Use values from 0 to 1.")
        self._column, self._quantiles, self.count = matrix.labeled.column, points, len(points)

    def at(self, name: str, rows: np.ndarray, seed: int) -> Binned:
        values = self._column(name).take(rows)
        return _binned(name, np.unique(quantiles(values, self._quantiles)), values)


class RandomThresholds:
    def __init__(self, matrix: RegressionMatrix, count: int) -> None:
        self._column, self.count = matrix.labeled.column, count
        self._place = {name: place for place, name in enumerate(matrix.split_variables)}

    def at(self, name: str, rows: np.ndarray, seed: int) -> Binned:
        values = self._column(name).take(rows)
        rng = np.random.default_rng([seed, self._place[name]])
        return _binned(name, np.unique(rng.uniform(values.min(), values.max(), self.count)), values)
