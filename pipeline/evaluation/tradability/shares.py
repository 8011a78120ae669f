"""The firm term of statistics of raw returns, such as spreads and slopes, summed block by block.

It is the term of `panelgrove.evaluation.firms`, taken over dates whose labels do not overlap. Then
only the products of a date with itself must be left out, and blocks need nothing of one another.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from panelgrove.numerics.arithmetic import ratio
from panelgrove.panel.panel import Panel


def spaced_dates(calendar: pl.DataFrame, horizon: int) -> pl.Series:
    """The first date, and each next one that is at least `horizon` periods after the last."""
    chosen, free = [], -np.inf
    for row, period in enumerate(calendar["period"]):
        if period >= free:
            chosen.append(row)
            free = period + horizon
    return calendar["timestamp"].gather(chosen)


@dataclass(frozen=True)
class FirmShares:
    """Firms' shares of several series' errors, summed over the dates that are `counted`."""

    firms: pl.Series
    firm: np.ndarray
    """The place in `firms` of each of the block's rows."""
    counted: np.ndarray
    """Whether each of the block's dates is one of the `spaced_dates`."""
    totals: np.ndarray
    """(series, firms)"""
    squares: np.ndarray
    """(series,): the sum of every single share's square."""
    dates: np.ndarray
    """(series,): how many dates were added."""

    @classmethod
    def of(cls, panel: Panel, dates: pl.Series) -> Self:
        """For no series yet."""
        symbols = panel.rows["symbol"]
        firms = symbols.unique().sort()
        firm = symbols.cast(pl.Enum(firms)).to_physical().cast(pl.UInt32).to_numpy()
        counted = panel.rows["timestamp"].gather(panel.starts[:-1]).is_in(dates.implode())
        return cls(firms, firm, counted.to_numpy(), np.zeros((0, len(firms))), *np.zeros((2, 0)))

    def blank(self, series: int) -> Self:
        totals = np.zeros((series, len(self.firms)))
        return replace(self, totals=totals, squares=np.zeros(series), dates=np.zeros(series))

    def merged(self, other: Self) -> Self:
        """The sums of two blocks, to which no further row can be added."""
        firms = pl.concat([self.firms, other.firms]).unique().sort()
        totals = np.zeros((len(self.totals), len(firms)))
        for part in (self, other):
            totals[:, firms.search_sorted(part.firms).to_numpy()] += part.totals
        squares, dates = self.squares + other.squares, self.dates + other.dates
        return replace(self, firms=firms, totals=totals, squares=squares, dates=dates)

    def firm_se(self) -> np.ndarray:
        """The root of what lasting differences between firms add to each mean's variance."""
        products = np.einsum("ij,ij->i", self.totals, self.totals) - self.squares
        return np.nan_to_num(ratio(np.sqrt(np.maximum(products, 0)), self.dates))

    def firm_se_of_average(self) -> float:
        """The same for the average of the series, if no row is in two of them."""
        sums = {name: getattr(self, name).sum(0, keepdims=True) for name in _SUMS}
        return float(replace(self, **sums).firm_se()[0])


_SUMS = ("totals", "squares", "dates")
