"""Per-date rank ICs of both children of many candidates, from one sort for each candidate."""

import numpy as np
from numba import njit

from panelgrove.numerics.arithmetic import ratio
from panelgrove.trees.metrics import MIN_CELL_ROWS


def child_ics(
    label: np.ndarray, predictions: np.ndarray, goes_left: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """ICs as (side, candidate, date), for `predictions` and `goes_left` as (candidate, row)."""
    sums = np.zeros((len(starts) - 1, len(predictions), 2, 4))
    ranks = np.empty((2, np.diff(starts).max()))
    for date, start in enumerate(starts[:-1]):
        rows = slice(start, starts[date + 1])
        labels, prediction, right = label[rows], predictions[:, rows].copy(), ~goes_left[:, rows]
        _sum_ranks(
            labels,
            labels.argsort(),
            prediction,
            prediction.argsort(),
            right.view(np.uint8),
            ranks,
            sums[date],
        )
    count, cross, label_squares, fit_squares = sums.T
    centre = count * (count + 1) ** 2 / 4
    spread = np.sqrt((label_squares - centre) * (fit_squares - centre))
    return ratio(cross - centre, spread * (count >= MIN_CELL_ROWS))


@njit(cache=True, nogil=True)
def _rank_sides(values: np.ndarray, order: np.ndarray, side: np.ndarray, out: np.ndarray) -> None:
    """Average ranks among the rows of the same side."""
    first = seen_right = 0
    while first < len(order):
        stop, tied_right = first + 1, int(side[order[first]])
        while stop < len(order) and values[order[stop]] == values[order[first]]:
            tied_right += side[order[stop]]
            stop += 1
        left_rank = first - seen_right + (stop - first - tied_right + 1) / 2
        right_rank = seen_right + (tied_right + 1) / 2
        for at in range(first, stop):
            out[order[at]] = left_rank + side[order[at]] * (right_rank - left_rank)
        first, seen_right = stop, seen_right + tied_right


@njit(cache=True, nogil=True)
def _sum_ranks(
    label: np.ndarray,
    label_order: np.ndarray,
    predictions: np.ndarray,
    fit_orders: np.ndarray,
    sides: np.ndarray,
    ranks: np.ndarray,
    sums: np.ndarray,
) -> None:
    for candidate in range(len(predictions)):
        _rank_sides(label, label_order, sides[candidate], ranks[0])
        _rank_sides(predictions[candidate], fit_orders[candidate], sides[candidate], ranks[1])
        for row in range(len(label)):
            total = sums[candidate, sides[candidate, row]]
            total[0] += 1
            total[1] += ranks[0, row] * ranks[1, row]
            total[2] += ranks[0, row] ** 2
            total[3] += ranks[1, row] ** 2
