"""The sums that the max-T test flips: errors times regressors, within blocks of dates."""

import math
from collections.abc import Sequence
from copy import copy

import numpy as np
from numba import njit

from panelgrove.numerics.arithmetic import ratio
from panelgrove.numerics.parallel import thread_map
from panelgrove.trees.data.regression_matrix import RegressionMatrix, chunks
from panelgrove.trees.data.vectors import (
    add_singles,
    add_widened,
    aligned_zeros,
    clear_bytes,
    copy_rounded,
    padded,
    prefetch_row,
    row_address,
)
from panelgrove.trees.search.crossing import Binned, close_cell, crossings, sort_by_cell
from panelgrove.trees.search.main_effects import MainEffects

_ROWS_PER_CELL = 8
_CELLS_IN_CACHE = 64
_ROWS_PER_TASK = 40_000


class BlockErrors:
    """A node's least-squares residuals times its regressors, summed within blocks of dates.

    The regressors are made orthonormal over the node, with the intercept first. `held` lists the
    blocks in which the node has rows, and the sums have only those.
    """

    def __init__(
        self,
        matrix: RegressionMatrix,
        rows: np.ndarray,
        node_gram: np.ndarray,
        block: np.ndarray,
        main_effects: MainEffects | None = None,
    ) -> None:
        self.matrix, self.rows = matrix, rows
        self.basis = _orthonormal_basis(node_gram)
        coefficients = self.basis @ (self.basis.T @ node_gram[:, -1])
        coefficients[0] += matrix.shift[-1] - coefficients @ matrix.shift
        residuals = matrix.label[rows] - matrix.linear(coefficients[:-1], rows)
        if main_effects is not None:
            residuals = main_effects.remove(residuals, rows, self.basis)
        period = np.asarray(matrix.labeled.period)[rows]
        self._same_date, self._block = period[1:] == period[:-1], block[period]
        self.errors = residuals * matrix.labeled.weights[rows] * (self._block >= 0)
        self._order, bounds = _sorted(np.maximum(self._block, 0), int(block.max()) + 1)
        self.held, self._bounds = np.flatnonzero(np.diff(bounds)), np.unique(bounds)

    def by_firm(self, group: np.ndarray) -> "BlockErrors":
        """The same errors, with two blocks for each group of firms: its even and its odd dates."""
        regrouped, blocks = copy(self), 2 * (int(group.max()) + 1)
        block = 2 * group + (np.maximum(self._block, 0) & 1)
        regrouped._order, regrouped._bounds = _sorted(block, blocks)
        regrouped.held = np.arange(blocks)
        return regrouped

    def divides_dates(self, variable: Binned) -> bool:
        """Whether all the node's rows of a date fall in one bin."""
        return not ((variable.bins[1:] != variable.bins[:-1]) & self._same_date).any()

    def sums(self, variables: Sequence[Binned]) -> tuple[np.ndarray, np.ndarray]:
        """The sums left of each threshold, as (candidates, blocks, terms), and of all rows."""
        z, blocks = self.matrix.z, len(self.held)
        cells = min(len(self.rows) / blocks / _ROWS_PER_CELL, _CELLS_IN_CACHE)
        codes, sizes = zip(*crossings(variables, cells), strict=True)
        every, width = np.concatenate(sizes), padded(z.shape[1])
        left, totals = (
            aligned_zeros(blocks, (every - 1).sum(), width),
            aligned_zeros(blocks, width),
        )
        node = z, self.rows[self._order], self.errors, np.stack(codes)
        crossed = every, np.cumsum([0, *map(len, sizes)]), np.cumsum([0, *map(np.prod, sizes)])

        def add(some: slice) -> None:
            _add_blocks(
                node,
                (self._order, self._bounds[some.start : some.stop + 1]),
                crossed,
                aligned_zeros(1, padded(width // 2)).view(np.float32),
                aligned_zeros(crossed[2][-1], padded(width // 2)).view(np.float32),
                aligned_zeros(len(every), width),
                left[some].reshape(-1, width),
                totals[some],
            )

        thread_map(add, chunks(blocks, math.ceil(blocks * _ROWS_PER_TASK / len(self.rows))))
        by_block = left[..., : z.shape[1]]
        return by_block.swapaxes(0, 1), totals[:, : z.shape[1]] @ self.basis


def _sorted(block: np.ndarray, blocks: int) -> tuple[np.ndarray, np.ndarray]:
    return sort_by_cell(np.arange(len(block)), block.astype(np.uint16), blocks)


def _orthonormal_basis(node_gram: np.ndarray) -> np.ndarray:
    """Combinations of the columns of z: the intercept, then the directions that vary."""
    weight = node_gram[0, 0]
    means, squares = node_gram[0, 1:-1] / weight, node_gram[1:-1, 1:-1]
    products = squares - weight * np.outer(means, means)
    varies = products.diagonal() > 1e-10 * squares.diagonal()
    scale = ratio(np.ones(len(means)), np.sqrt(products.diagonal() * varies), 0.0)
    values, vectors = np.linalg.eigh(products * np.outer(scale, scale))
    kept = values > 1e-6
    # The symmetric root keeps each direction close to one regressor, whatever their order.
    directions = vectors[:, kept] / np.sqrt(values[kept]) @ vectors[:, kept].T
    directions = scale[:, None] * directions[:, varies]
    basis = np.zeros((len(node_gram), 1 + directions.shape[1]))
    basis[0, 0] = weight**-0.5
    basis[0, 1:], basis[1:-1, 1:] = -means @ directions, directions
    return basis


@njit(cache=True, nogil=True)
def _add_blocks(
    node: tuple[np.ndarray, ...],
    blocks: tuple[np.ndarray, ...],
    crossed: tuple[np.ndarray, ...],
    terms: np.ndarray,
    cells: np.ndarray,
    running: np.ndarray,
    left: np.ndarray,
    totals: np.ndarray,
) -> None:
    """A block's cells are summed in single precision, so that they stay in the cache.

    `crossed` has each variable's bins, and each crossing's first variable and first cell.
    """
    (z, ordered, errors, codes), (order, bounds) = node, blocks
    sizes, first_variable, first_cell = crossed
    bins, stop, size = np.zeros(len(sizes), np.intp), 0, left.strides[0]
    term, first, step = row_address(terms, 0), row_address(cells, 0), cells.strides[0]
    for block in range(len(bounds) - 1):
        for at in range(bounds[block], bounds[block + 1]):
            prefetch_row(z, ordered, at)
            own = np.uint64(order[at])
            copy_rounded(terms, z, ordered[at], errors[own])
            for crossing in range(len(codes)):
                cell = first_cell[crossing] + codes[crossing, own]
                add_singles(first + cell * step, term, step)
        for cell in range(first_cell[1]):
            add_widened(row_address(totals, block), first + cell * step, size)
        for crossing in range(len(codes)):
            own_sizes = sizes[first_variable[crossing] : first_variable[crossing + 1]]
            last = row_address(running, len(own_sizes) - 1)
            stop += own_sizes.sum() - len(own_sizes)
            for cell in range(first_cell[crossing], first_cell[crossing + 1]):
                add_widened(last, first + cell * step, size)
                clear_bytes(first + cell * step, step)
                close_cell(running, bins, own_sizes, left, stop)
