"""Where a node may cut a split variable: at fixed values, at its own quantiles, or at random."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.ranking import date_starts
from panelgrove.trees.design import Design
from panelgrove.trees.inputs import floats
from panelgrove.trees.moments import Binned

MAX_THRESHOLDS = 255


class Cuts(Protocol):
    count: int
    """The most thresholds that a variable has in a node."""

    def at(self, name: str, rows: np.ndarray, seed: int) -> Binned: ...


def read_levels(name: str, values: Sequence[float]) -> np.ndarray:
    levels = np.unique(floats(values, name))
    if not 1 <= len(levels) <= MAX_THRESHOLDS or not np.isfinite(levels).all():
        raise InputError(f"{name} is {values!r}. Give from 1 to {MAX_THRESHOLDS} finite numbers.")
    return levels


def in_unit_interval(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def _binned(name: str, thresholds: np.ndarray, values: np.ndarray) -> Binned:
    bins = np.zeros(len(values), dtype=np.uint8)
    for threshold in thresholds:
        bins += (values >= threshold).view(np.uint8)
    return Binned(name, thresholds, bins)


class FixedCuts:
    """The same thresholds in every node, so each variable is binned once.

    A date-level variable outside [0, 1] is not on the scale of ranks, so for it the levels are
    quantiles of its dates.
    """

    def __init__(self, design: Design, levels: np.ndarray) -> None:
        period = design.sample.period
        starts = None if period is None else date_starts(period)

        def bin_variable(name: str) -> Binned:
            values, thresholds = design.sample.column(name), levels
            if starts is not None and in_unit_interval(levels) and not in_unit_interval(values):
                by_date = values[starts[:-1]]
                if np.array_equal(np.repeat(by_date, np.diff(starts)), values):
                    thresholds = np.unique(np.quantile(by_date, levels))
                    # With most dates at the lowest value, nothing would lie below the quantile.
                    above = by_date[by_date > by_date.min()]
                    thresholds = np.unique(np.maximum(thresholds, above.min(initial=by_date.max())))
            return _binned(name, thresholds, values)

        self.count = len(levels)
        self._variables = {v.name: v for v in thread_map(bin_variable, design.split_variables)}

    def at(self, name: str, rows: np.ndarray, seed: int) -> Binned:
        variable = self._variables[name]
        return Binned(name, variable.thresholds, variable.bins.take(rows))


class QuantileCuts:
    def __init__(self, design: Design, levels: np.ndarray) -> None:
        if not in_unit_interval(levels):
            raise InputError(f"adaptive_quantiles is {levels.tolist()}. Use values from 0 to 1.")
        self._column, self._levels, self.count = design.sample.column, levels, len(levels)

    def at(self, name: str, rows: np.ndarray, seed: int) -> Binned:
        values = self._column(name).take(rows)
        # A vectorised sort is several times as fast as the selection in `np.quantile`.
        ordered, place = np.sort(values), self._levels * (len(values) - 1)
        below, above = ordered[np.floor(place).astype(int)], ordered[np.ceil(place).astype(int)]
        return _binned(name, np.unique(below + (above - below) * (place % 1)), values)


class RandomCuts:
    def __init__(self, design: Design, count: int) -> None:
        self._column, self.count = design.sample.column, count
        self._place = {name: place for place, name in enumerate(design.split_variables)}

    def at(self, name: str, rows: np.ndarray, seed: int) -> Binned:
        values = self._column(name).take(rows)
        rng = np.random.default_rng([seed, self._place[name]])
        return _binned(name, np.unique(rng.uniform(values.min(), values.max(), self.count)), values)
