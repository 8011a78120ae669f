"""The spreads of any sorts, with firms' shares of them."""

import numpy as np
from numba import njit

from panelgrove.evaluation.tradability.shares import FirmShares
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import count_values, read_only
from panelgrove.portfolio.positions import fill_legs, leg_edges, leg_sums, scale_legs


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
    """(dates, sorts): top less bottom for each row of `ranks`. `shares` is added to."""
    label = panel.rows["label"].to_numpy()
    spreads = np.full((len(panel.starts) - 1, len(ranks)), np.nan)
    _spreads(
        read_only(ranks, np.float32),
        read_only(panel.starts, np.int64),
        read_only(np.where(np.isnan(label), 0, weights), np.float64),
        read_only(np.nan_to_num(label), np.float64),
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
    groups: int,
    min_obs: int,
    firms: np.ndarray,
    counted: np.ndarray,
    sums: tuple[np.ndarray, np.ndarray, np.ndarray],
    spreads: np.ndarray,
) -> None:
    totals, squares, dates = sums
    for date in range(len(spreads)):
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
