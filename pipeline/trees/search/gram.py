"""Gram matrices of [1, regressors, label], for all the candidate splits of a node."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numba import njit

from panelgrove.numerics.parallel import thread_map
from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.data.vectors import (
    TILE,
    add_tile,
    aligned_zeros,
    copy_scaled,
    padded,
    prefetch_row,
)
from panelgrove.trees.search.crossing import Binned, close_cell, crossings, sort_by_cell

ROWS_PER_CELL = 20
"""Below this, a cell costs more to handle than crossing one more variable saves."""
_ROWS_AT_ONCE = 48
_WORTH_THREADS = 200_000


def left_grams(
    matrix: RegressionMatrix, rows: np.ndarray, variables: Sequence[Binned], among: Any
) -> np.ndarray:
    """The Gram matrix of `rows[among]` left of each threshold of each variable, in that order."""
    rows = rows[among]

    def one_pass(crossing: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        codes, sizes = crossing
        return _grams(matrix, *sort_by_cell(rows, codes, sizes.prod()), sizes)

    passes = crossings(variables, len(rows) / ROWS_PER_CELL, among)
    large = len(rows) * matrix.z.shape[1] > _WORTH_THREADS
    return np.concatenate(thread_map(one_pass, passes, None if large else 1))


def gram(matrix: RegressionMatrix, rows: np.ndarray) -> np.ndarray:
    """The Gram matrix of `rows`, which all lie left of one imagined threshold."""
    whole = len(rows) == len(matrix.z) and np.array_equal(rows, np.arange(len(rows)))
    if whole and matrix.whole_gram is not None:
        return matrix.whole_gram
    summed = _grams(matrix, rows, np.array([0, len(rows), len(rows)]), np.array([2]))[0]
    if whole:
        matrix.whole_gram = summed
    return summed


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


@lru_cache(maxsize=4)
def _places(width: int) -> np.ndarray:
    """Where each element of a symmetric matrix is, among the tiles of its lower triangle."""
    row, column = np.indices((width, width))
    (i, down), (j, across) = (divmod(pick(row, column), TILE) for pick in (np.maximum, np.minimum))
    return ((i * (i + 1) // 2 + j) * TILE + down) * TILE + across


def _grams(
    matrix: RegressionMatrix, rows: np.ndarray, bounds: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """The matrices left of a crossing's thresholds. A cell is the `rows` between two `bounds`."""
    width = padded(matrix.z.shape[1])
    size = width * (width + TILE) // 2
    # Rows a power of two apart would all compete for the same few places in the cache.
    buffer = aligned_zeros(_ROWS_AT_ONCE, width | TILE)
    running, left = aligned_zeros(len(sizes), size), aligned_zeros((sizes - 1).sum(), size)
    weights = matrix.root_weights[: 0 if matrix.unweighted else None]
    _add_cells(matrix.z, weights, rows, bounds, sizes, buffer, running, left)
    return left.take(_places(matrix.z.shape[1]), axis=1)


@njit(cache=True, nogil=True)
def _add_cells(
    z: np.ndarray,
    root_weights: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    sizes: np.ndarray,
    buffer: np.ndarray,
    running: np.ndarray,
    left: np.ndarray,
) -> None:
    """A bootstrap's repeats of a row are taken once. Without `root_weights`, each is 1."""
    tiles, side = running[-1].reshape(-1, TILE * TILE), (z.shape[1] + TILE - 1) // TILE
    fetched, bins = 0, np.zeros_like(sizes)
    for cell in range(len(bounds) - 1):
        at, stop = bounds[cell], bounds[cell + 1]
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
        close_cell(running, bins, sizes, left, len(left))
