"""The spreads of any sorts, and the firm term of statistics of raw returns.

That is the term of `panelgrove.evaluation.firms`, taken over dates whose labels do not overlap. So
only the products of a date with itself must be left out, and blocks need nothing of one another.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from numba import njit

from panelgrove.numerics.arithmetic import ratio
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import count_values, read_only
from panelgrove.portfolio.positions import fill_legs, leg_edges, leg_sums, scale_legs

_SUMS = ("totals", "squares", "dates")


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
        """The panel's firms and counted dates, with no series. `blank` makes room for some."""
        firms, (firm,) = firm_codes(panel.rows["symbol"])
        counted = panel.dates.is_in(dates.implode()).to_numpy()
        return cls(
            firms, firm.view(np.uint32), counted, np.zeros((0, len(firms))), *np.zeros((2, 0))
        )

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


def value_weights(panel: Panel) -> np.ndarray:
    """Each row's size, or 0 where it is missing or negative."""
    return np.fmax(panel.rows["size"].to_numpy(), 0)


def group_numbers(ranks: np.ndarray, starts: np.ndarray, groups: int) -> np.ndarray:
    """Each row's group within its date, from 1 for the lowest, or NaN."""
    counts = np.repeat(count_values(ranks[None], starts)[:, 0], np.diff(starts))
    return np.floor((ranks.astype(np.float64) - 1) * groups / counts) + 1


def sort_spreads(
    panel: Panel,
    ranks: np.ndarray,
    weights: np.ndarray,
    groups: int,
    min_obs: int,
    shares: FirmShares,
) -> np.ndarray:
    """(dates, sorts): top less bottom for each row of `ranks`. `shares` is added to.

    As in the simulator, a position without a label earns nothing, and a date without any label has
    no spread.
    """
    label = panel.rows["label"].to_numpy()
    missing = np.isnan(label)
    labelled = np.diff(np.append(0, np.cumsum(~missing))[panel.starts]) > 0
    spreads = np.full((len(panel.starts) - 1, len(ranks)), np.nan)
    _spreads(
        read_only(ranks, np.float32),
        read_only(panel.starts, np.int64),
        read_only(weights, np.float64),
        read_only(np.where(missing, 0.0, label), np.float64),
        labelled,
        groups,
        min_obs,
        read_only(shares.firm, np.uint32),
        read_only(shares.counted, np.bool_),
        (shares.totals, shares.squares, shares.dates),
        spreads,
    )
    return spreads


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _spreads(
    ranks: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    labels: np.ndarray,
    labelled: np.ndarray,
    groups: int,
    min_obs: int,
    firms: np.ndarray,
    counted: np.ndarray,
    sums: tuple[np.ndarray, np.ndarray, np.ndarray],
    spreads: np.ndarray,
) -> None:
    totals, squares, dates = sums
    for date in range(len(spreads)):
        if not labelled[date]:
            continue
        rows = slice(starts[date], starts[date + 1])
        label, firm = labels[rows], firms[rows]
        weights = np.empty(len(label))
        for sort in range(len(ranks)):
            rank = ranks[sort][rows]
            fill_legs(rank, leg_edges(rank, groups, min_obs), sizes[rows], weights)
            if not scale_legs(weights):
                continue
            long, short = leg_sums(weights, label)
            spreads[date, sort] = long + short
            if counted[date]:
                for row in range(len(label)):
                    # A large firm pulls its leg's mean, so its return is set against the rest's.
                    error = label[row] - (long if weights[row] > 0 else -short)
                    weights[row] *= error / max(1 - abs(weights[row]), 1e-6)
                squares[sort] += add_shares(weights, firm, totals[sort])
                dates[sort] += 1


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def add_shares(shares: np.ndarray, firm: np.ndarray, totals: np.ndarray) -> float:
    """Add each row's share to its firm's total, and return the sum of their squares.

    Both are whole multiples of a small step, so that sums of them are exact in any order of blocks.
    """
    squares = 0.0
    for row in range(len(shares)):
        squares += shares[row] * shares[row]
    for row in range(len(shares)):
        totals[firm[row]] += np.rint(shares[row] * 2.0**47) * 2.0**-47
    return np.rint(squares * 2.0**53) * 2.0**-53
