"""Gram matrices of [1, regressors, label], for all the candidate splits of a node.

Several split variables are crossed into cells. One pass over the rows gives each cell's Gram
matrix, and a candidate's left child is a sum of cells, so one pass serves all those variables.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit

from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.data.vectors import (
    TILE,
    add_row,
    add_tile,
    aligned_zeros,
    copy_scaled,
    padded,
    prefetch_row,
)

ROWS_PER_CELL = 60
"""Below this, a cell costs more to handle than crossing one more variable saves."""
_MAX_CELLS = 4096
_ROWS_AT_ONCE = 48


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
) -> Iterator[tuple[np.ndarray, tuple[int, ...]]]:
    """For each group of variables: the rows' cells, and how many bins each variable has."""
    sizes = [len(variable.thresholds) + 1 for variable in variables]
    passes = math.ceil(len(variables) / variables_per_pass(max(sizes), cells))
    for group in np.array_split(np.arange(len(variables)), passes):
        codes = variables[group[0]].bins[among].astype(np.uint16)
        for place in group[1:]:
            _cross(codes, sizes[place], variables[place].bins[among])
        yield codes, tuple(sizes[place] for place in group)


@lru_cache(maxsize=64)
def cells_left(shape: tuple[int, ...]) -> np.ndarray:
    """(thresholds, cells): 1 where a cell of a crossing lies left of a variable's threshold."""
    pairs = zip(_bins_of_cells(shape), shape, strict=True)
    return np.concatenate([bins <= np.arange(size - 1)[:, None] for bins, size in pairs]) * 1.0


def left_grams(
    matrix: RegressionMatrix, rows: np.ndarray, variables: Sequence[Binned], among: Any
) -> np.ndarray:
    """The Gram matrix of `rows[among]` left of each threshold of each variable, in that order."""
    rows, sums = rows[among], []
    for codes, shape in crossings(variables, len(rows) / ROWS_PER_CELL, among):
        # Each threshold sums the bin just below it. No threshold is above the last bin.
        bins, counts = _bins_of_cells(shape).T, np.array(shape) - 1
        firsts = counts.cumsum() - counts
        targets = np.ascontiguousarray(np.where(bins < counts, firsts + bins, -1))
        by_bin = _tiles(matrix, *_sort_by_cell(rows, codes, len(bins)), targets, counts.sum())
        for place in np.setdiff1d(np.arange(len(by_bin)), firsts, assume_unique=True):
            by_bin[place] += by_bin[place - 1]
        sums.append(_whole(by_bin, matrix.z.shape[1]))
    return np.concatenate(sums)


def gram(matrix: RegressionMatrix, rows: np.ndarray) -> np.ndarray:
    tiles = _tiles(matrix, rows, np.array([0, len(rows)]), np.zeros((1, 1), dtype=np.int64), 1)
    return _whole(tiles, matrix.z.shape[1])[0]


def squared_error(
    matrix: RegressionMatrix, grams: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    """The weighted squared error of linear models, on the rows that `grams` sum."""
    residual = -matrix.shifted(coefficients)
    residual[..., 0] += matrix.shift[-1]
    residual[..., -1] = 1
    return np.maximum((residual[..., None, :] @ grams @ residual[..., None])[..., 0, 0], 0)


def label_variation(grams: np.ndarray) -> np.ndarray:
    """The label's weighted sum of squares about its mean, with rounding error read as none."""
    variation = grams[..., -1, -1] - grams[..., 0, -1] ** 2 / grams[..., 0, 0]
    return np.where(variation > 1e-11 * grams[..., -1, -1], variation, 0)


def _bins_of_cells(shape: tuple[int, ...]) -> np.ndarray:
    return np.indices(shape).reshape(len(shape), -1)


@lru_cache(maxsize=4)
def _places(width: int) -> np.ndarray:
    """Where each element of a symmetric matrix is, among the tiles of its lower triangle."""
    row, column = np.indices((width, width))
    (i, down), (j, across) = (divmod(pick(row, column), TILE) for pick in (np.maximum, np.minimum))
    return ((i * (i + 1) // 2 + j) * TILE + down) * TILE + across


def _whole(tiles: np.ndarray, width: int) -> np.ndarray:
    return tiles.take(_places(width), axis=1)


def _tiles(
    matrix: RegressionMatrix, rows: np.ndarray, bounds: np.ndarray, targets: np.ndarray, count: int
) -> np.ndarray:
    """`count` sums of cells, which are the runs of `rows` between two `bounds`.

    A cell joins the sums that its row of `targets` names, where -1 is none.
    """
    width = padded(matrix.z.shape[1])
    size = width * (width + TILE) // 2
    # Rows a power of two apart would all compete for the same few places in the cache.
    buffer = aligned_zeros(_ROWS_AT_ONCE, width | TILE)
    cell, sums = aligned_zeros(1, size), aligned_zeros(count, size)
    weights = matrix.root_weights[: 0 if matrix.unweighted else None]
    _add_cells(matrix.z, weights, rows, bounds, targets, buffer, cell, sums)
    return sums


@njit(cache=True, nogil=True)
def _cross(codes: np.ndarray, size: int, bins: np.ndarray) -> None:
    for row in range(len(codes)):
        codes[row] = codes[row] * size + bins[row]


@njit(cache=True, nogil=True)
def _sort_by_cell(rows: np.ndarray, codes: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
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


@njit(cache=True, nogil=True)
def _add_cells(
    z: np.ndarray,
    root_weights: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    targets: np.ndarray,
    buffer: np.ndarray,
    own: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A bootstrap's repeats of a row are taken once. Without `root_weights`, each is 1."""
    tiles, side = own.reshape(-1, TILE * TILE), (z.shape[1] + TILE - 1) // TILE
    fetched = 0
    for cell in range(len(targets)):
        at, stop = bounds[cell], bounds[cell + 1]
        if at == stop:
            continue
        own[:] = 0
        while at < stop:
            filled = 0
            while at < stop and filled < len(buffer):
                row, repeats = rows[at], 1
                while at + repeats < stop and rows[at + repeats] == row:
                    repeats += 1
                scale = root_weights[row] if len(root_weights) else 1.0
                if repeats > 1:
                    scale *= math.sqrt(repeats)
                copy_scaled(buffer, filled, z, row, scale)
                at += repeats
                filled += 1
            fetched, tile = max(fetched, at), 0
            for i in range(side):
                for j in range(i + 1):
                    # The next rows arrive from memory while these are multiplied.
                    while (fetched - at) * len(tiles) < (tile + 1) * len(buffer):
                        prefetch_row(z, rows, fetched, 0)
                        if len(root_weights):
                            prefetch_row(root_weights, rows, fetched, 0)
                        fetched += 1
                    add_tile(tiles, tile, buffer, filled, i, j)
                    tile += 1
        for place in range(targets.shape[1]):
            if targets[cell, place] >= 0:
                add_row(sums, targets[cell, place], own, 0)
