"""How a feature becomes a model's input: its rank within each date, or its date's one value.

`date_level_fills` is all that is learnt from the training dates, and `model_inputs` applies it to
any dates. `DataHandler`, a fold's models and a stored model all prepare their inputs here.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numba import njit

from panelgrove.panel.ranking import date_levels, rank_dates, read_only
from panelgrove.trees.data.columns import Columns, in_unit_interval

NEUTRAL = 0.5


@dataclass(frozen=True)
class CrossSections:
    """The features of whole dates, in date order. Date i has rows `starts[i]` to `starts[i + 1]`.

    `values` gives a feature by name, with NaN where it is missing.
    """

    values: Callable[[str], np.ndarray]
    starts: np.ndarray

    def ranks(self, name: str) -> np.ndarray:
        """Each row's rank within its date, from 1."""
        return rank_dates([self.values(name)], self.starts)[0]

    def date_values(self, name: str) -> np.ndarray:
        """Each date's one value, or NaN where it has none or several."""
        return date_levels([self.values(name)], self.starts)[0]


def date_level_fills(training: CrossSections, names: Iterable[str]) -> dict[str, float]:
    """The features of which no date has two values, and what stands for a missing value of each.

    That is the median of the dates, or 0.5 for a feature that is on the scale of ranks.
    """
    fills, starts = {}, training.starts
    for name in names:
        by_date, values = training.date_values(name), training.values(name)
        others = (values[starts[at] : starts[at + 1]] for at in np.flatnonzero(np.isnan(by_date)))
        if all(np.isnan(date).all() for date in others):
            known = by_date[np.isfinite(by_date)]
            like_ranks = len(known) == 0 or in_unit_interval(known)
            fills[name] = NEUTRAL if like_ranks else float(np.median(known))
    return fills


def model_inputs(sections: CrossSections, fills: Mapping[str, float]) -> Columns:
    """Each input, built when it is asked for. A feature without a fill is ranked."""

    def column(name: str) -> np.ndarray:
        if name in fills:
            return repeat_by_date(sections.date_values(name), fills[name], sections.starts)
        return _unit_ranks(sections.ranks(name), sections.starts)

    return column


def repeat_by_date(by_date: np.ndarray, fill: float, starts: np.ndarray) -> np.ndarray:
    """Each row's value of a date-level feature."""
    return np.repeat(np.where(np.isfinite(by_date), by_date, fill), np.diff(starts))


def _unit_ranks(ranks: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(rank - 1/2) / n within each date, and 0.5 where the rank is missing."""
    values = np.empty(len(ranks))
    _fill_unit_ranks(read_only(ranks, np.float32), read_only(starts, np.int64), values)
    return values


@njit(cache=True, nogil=True, error_model="numpy")
def _fill_unit_ranks(ranks: np.ndarray, starts: np.ndarray, values: np.ndarray) -> None:
    for date in range(len(starts) - 1):
        rank, value = ranks[starts[date] : starts[date + 1]], values[starts[date] :]
        count = 0
        for row in range(len(rank)):
            count += rank[row] == rank[row]
        for row in range(len(rank)):
            unit = (np.float64(rank[row]) - 0.5) / count
            value[row] = unit if unit == unit else NEUTRAL
