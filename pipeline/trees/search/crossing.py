"""Crossing split variables into cells, so that one pass over the rows serves several of them.

A cell is one bin of each variable, and a candidate's left child is a sum of cells.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from panelgrove.trees.data.vectors import add_bytes, clear_bytes, row_address

_MAX_CELLS = 4096


@dataclass(frozen=True)
class Binned:
    """A split variable in one node. A row goes left of `thresholds[i]` when its bin is <= i."""

    name: str
    thresholds: np.ndarray
    bins: np.ndarray


def variables_per_pass(bins: int, cells: float) -> int:
    """How many variables of so many bins can be crossed into at most `cells` cells."""
    return max(1, int(math.log(min(max(cells, 1), _MAX_CELLS), max(bins, 2)) + 1e-9))


def crossings(
    variables: Sequence[Binned], cells: float, among: Any = slice(None)
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each group of variables: the rows' cells, and how many bins each variable has."""
    sizes = np.array([len(variable.thresholds) + 1 for variable in variables])
    passes = math.ceil(len(variables) / variables_per_pass(sizes.max(), cells))
    for group in np.array_split(np.arange(len(variables)), passes):
        codes = variables[group[0]].bins[among].astype(np.uint16)
        for place in group[1:]:
            _cross(codes, sizes[place], variables[place].bins[among])
        yield codes, sizes[group]


@njit(cache=True, nogil=True)
def _cross(codes: np.ndarray, size: int, bins: np.ndarray) -> None:
    for row in range(len(codes)):
        codes[row] = codes[row] * size + bins[row]


@njit(cache=True, nogil=True)
def sort_by_cell(rows: np.ndarray, codes: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable counting sort: the rows, and where each cell's begin."""
    bounds, ordered = np.zeros(cells + 2, dtype=np.int64), np.empty_like(rows)
    for code in codes:
        bounds[code + 2] += 1
    for cell in range(cells):
        bounds[cell + 2] += bounds[cell + 1]
    ends = bounds[1:]
    for at in range(len(rows)):
        ordered[np.uint64(ends[codes[at]])] = rows[at]
        ends[codes[at]] += 1
    return ordered, bounds[:-1]


@njit(inline="always")
def close_cell(
    running: np.ndarray, bins: np.ndarray, sizes: np.ndarray, left: np.ndarray, stop: int
) -> None:
    """Carry a cell, just added to the last running sum, into the sums left of each threshold.

    Cells come in order, and `bins` counts them as an odometer does. A variable's running sum covers
    its bins so far, and passes to the variable before it after its last bin. The crossing's
    thresholds are the rows of `left` before `stop`.
    """
    sums, step, below = row_address(running, 0), running.strides[0], row_address(left, stop)
    for place in range(len(sizes) - 1, -1, -1):
        own, below = sums + place * step, below - (sizes[place] - 1) * step
        bins[place] += 1
        if bins[place] < sizes[place]:
            add_bytes(below + (bins[place] - 1) * step, own, step)
            break
        if place > 0:
            add_bytes(own - step, own, step)
        bins[place] = 0
        clear_bytes(own, step)
