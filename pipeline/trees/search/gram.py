"""Gram matrices of [1, regressors, label], for all the candidate splits of a node.

Several split variables are crossed into cells. One pass over the rows gives each cell's Gram
matrix, and a candidate's left child is a sum of cells, so one pass serves all those variables.
"""

import ctypes
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numba.extending import get_cython_function_address

from panelgrove.trees.data.regression_matrix import RegressionMatrix, chunks
from panelgrove.trees.search.prefetch import prefetch_row

ROWS_PER_CELL = 150
"""Below this, a cell costs more to handle than crossing one more variable saves."""
_MAX_CELLS = 4096
_ROWS_PER_CALL = 256
_NUMBERS_IN_CACHE = 250_000

# numba's own `dot` computes both triangles, and NumPy's would take the GIL for every cell.
_SYRK = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)(
    get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
)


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
    """For each group of variables: the rows' cells, and which cells lie left of each threshold."""
    sizes = [len(variable.thresholds) + 1 for variable in variables]
    passes = math.ceil(len(variables) / variables_per_pass(max(sizes), cells))
    for group in np.array_split(np.arange(len(variables)), passes):
        codes = variables[group[0]].bins[among].astype(np.uint16)
        for place in group[1:]:
            codes *= sizes[place]
            codes += variables[place].bins[among]
        shape = [sizes[place] for place in group]
        bins_of_cells = np.indices(shape).reshape(len(group), -1)
        left = [
            bins <= np.arange(size - 1)[:, None]
            for bins, size in zip(bins_of_cells, shape, strict=True)
        ]
        yield codes, np.concatenate(left).astype(np.float64)


def left_grams(
    matrix: RegressionMatrix, rows: np.ndarray, variables: Sequence[Binned], among: Any
) -> np.ndarray:
    """The Gram matrix of `rows[among]` left of each threshold of each variable, in that order."""
    rows, width = rows[among], matrix.z.shape[1]
    sums = []
    for codes, left in crossings(variables, len(rows) / ROWS_PER_CELL, among):
        order = np.argsort(codes, kind="stable")
        bounds = np.searchsorted(codes[order], np.arange(left.shape[1] + 1, dtype=np.uint16))
        by_cell = rows[order]
        total = np.zeros((len(left), width * width))
        for cells in chunks(left.shape[1], max(8, _NUMBERS_IN_CACHE // width**2)):
            triangles = _triangles(matrix, by_cell, bounds[cells.start : cells.stop + 1])
            total += left[:, cells] @ triangles.reshape(len(triangles), -1)
        sums.append(total)
    return _mirrored(np.concatenate(sums).reshape(-1, width, width))


def gram(matrix: RegressionMatrix, rows: np.ndarray) -> np.ndarray:
    return _mirrored(_triangles(matrix, rows, np.array([0, len(rows)])))[0]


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


def _mirrored(triangles: np.ndarray) -> np.ndarray:
    lower = np.tri(triangles.shape[-1], dtype=bool)
    return np.where(lower, triangles, triangles.swapaxes(-1, -2))


def _triangles(matrix: RegressionMatrix, rows: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The lower triangle of the Gram matrix of each run of `rows` between two `bounds`."""
    width = matrix.z.shape[1]
    out = np.zeros((len(bounds) - 1, width, width))
    buffer = np.empty((_ROWS_PER_CALL, width))
    letters = np.frombuffer(b"UN", dtype=np.uint8)
    sizes = np.array([width, 0], dtype=np.int32)
    arguments = (letters.ctypes.data, sizes, np.ones(1))
    _add_triangles(_SYRK, *arguments, matrix.z, matrix.root_weights, rows, bounds, buffer, out)
    return out


@njit(cache=True, nogil=True)
def _add_triangles(
    syrk: Any,
    letters: int,
    sizes: np.ndarray,
    one: np.ndarray,
    z: np.ndarray,
    root_weights: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    buffer: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fortran takes every argument by address. A bootstrap's repeats of a row are taken once."""
    width, unit = sizes.ctypes.data, one.ctypes.data
    for cell in range(len(out)):
        at, stop = bounds[cell], bounds[cell + 1]
        while at < stop:
            filled = 0
            while at < stop and filled < len(buffer):
                prefetch_row(root_weights, rows, at)
                prefetch_row(z, rows, at)
                row, repeats = rows[at], 1
                while at + repeats < stop and rows[at + repeats] == row:
                    repeats += 1
                scale = root_weights[row] * math.sqrt(repeats)
                for column in range(z.shape[1]):
                    buffer[filled, column] = scale * z[row, column]
                at += repeats
                filled += 1
            sizes[1] = filled
            source, target = buffer.ctypes.data, out.ctypes.data + cell * out.strides[0]
            syrk(letters, letters + 1, width, width + 4, unit, source, width, unit, target, width)
