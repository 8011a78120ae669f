"""A model's inputs and weights: ranks within each date, date-level values, inverse volatility.

`date_level_fills` is all that is learnt from the training dates, and `model_inputs` applies it to
any dates. `DataHandler`, a fold's models and a stored model all prepare their inputs here.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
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


def volatility_weights(
    rows: pl.DataFrame, returns: pl.DataFrame, window: int, min_obs: int, floor: float
) -> np.ndarray:
    """Inverse-volatility weights for `rows` (symbol, period), averaging 1 within every period.

    `returns` is (symbol, period, value), by the period in which a return becomes known. A firm's
    deviation is at least `floor` times its period's median, so that a stale price cannot take all
    the weight. A firm with fewer than `min_obs` returns gets the period's median weight.
    """
    deviation, weight = pl.col("deviation"), pl.col("weight")
    history = (
        returns.filter(pl.col("value").is_not_nan())
        .sort("period")
        .select(
            "symbol",
            pl.col("period").cast(pl.Int64),
            deviation=pl.col("value").rolling_std(window, min_samples=min_obs).over("symbol"),
        )
    )
    least = floor * deviation.filter(deviation > 1e-12).median().over("period")
    return (
        rows.select("symbol", pl.col("period").cast(pl.Int64))
        .with_row_index()
        .sort("period", "symbol")
        .join_asof(history, on="period", by="symbol", check_sortedness=False)
        .with_columns(weight=1 / pl.when(deviation < least).then(least).otherwise(deviation))
        .with_columns(pl.when(least.is_not_null()).then(weight).alias("weight"))
        .with_columns(weight.fill_null(weight.median().over("period")).fill_null(1.0))
        .with_columns(weight / weight.mean().over("period"))
        .sort("index")["weight"]
        .to_numpy()
    )
