"""The max-T test: does a split beat the best that the same search finds in noise?

A candidate's statistic is the fall in squared error from one least-squares fit to two. That is
the squared length of a sum over blocks of dates. If the split is not real, each block's term is as
likely with either sign, so flipping signs gives copies of every candidate under noise. A p-value
is the share of flips whose best candidate does as well (Westfall and Young's maximum).

Flipping dates cannot copy what the same firms carry through every date, so a statistic is also
deflated by the variance that firms' lasting effects add to it.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from numba import njit

from panelgrove.numerics.arithmetic import ratio
from panelgrove.trees.data.overlap import apparent_horizon, blocks_per_spell, independent_blocks
from panelgrove.trees.data.regression_matrix import RegressionMatrix, chunks
from panelgrove.trees.data.vectors import (
    add_row,
    aligned_zeros,
    copy_scaled,
    padded,
    prefetch_row,
)
from panelgrove.trees.search.gram import Binned, cells_left, crossings, gram
from panelgrove.trees.search.main_effects import MainEffects

_MIN_FLIPS = 499
_MAX_FLIPS = 10_000
_FIRM_GROUPS = 256
_ROWS_AT_ONCE = 32
_TERMS_AT_ONCE = 256
_ROWS_PER_CELL = 35


class MaxT:
    """The test of one tree, whose nodes share `significance` in proportion to their rows."""

    def __init__(
        self, matrix: RegressionMatrix, rows: int, horizon: int, significance: float, seed: int
    ) -> None:
        self.matrix, self.rows, self.significance, self.seed = matrix, rows, significance, seed
        dates = int(np.asarray(matrix.labeled.period)[-1]) + 1
        self.block = independent_blocks(dates, horizon)
        self.blocks_per_spell = blocks_per_spell(dates, horizon)
        self.main_effects = MainEffects(matrix)
        self.firm_group = None
        if matrix.labeled.firms is not None:
            firms = matrix.labeled.firms()
            self.firm_group = (np.cumsum(np.bincount(firms) > 0) - 1)[firms] % _FIRM_GROUPS

    def at(self, rows: np.ndarray, node_gram: np.ndarray) -> "NodeTest":
        level = self.significance * len(rows) / self.rows
        # A lower level takes more flips to resolve.
        flips = max(_MIN_FLIPS, 10 / self.significance, min(4 / level, _MAX_FLIPS))
        shape = math.ceil(flips), self.block.max() + 1
        signs = np.random.default_rng(self.seed).choice([-1.0, 1.0], shape)
        by_date = BlockErrors(self.matrix, rows, node_gram, self.block, self.main_effects)
        by_firm = None if self.firm_group is None else by_date.by_firm(self.firm_group[rows])
        return NodeTest(by_date, by_firm, signs, level, self.blocks_per_spell)


@dataclass(frozen=True)
class NodeTest:
    """What a node's candidates are tested against. `signs` is (flips, blocks)."""

    by_date: "BlockErrors"
    by_firm: "BlockErrors | None"
    signs: np.ndarray
    level: float
    blocks_per_spell: int

    def statistics(
        self, variables: Sequence[Binned], kept: np.ndarray, left_grams: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The statistics of the `kept` among the variables' thresholds, and each flip's best."""
        owner = np.repeat(np.arange(len(variables)), [len(v.thresholds) for v in variables])
        # Slopes wander, so a variable that divides the dates is flipped by whole spells.
        divides_dates = np.array([self.by_date.divides_dates(v) for v in variables])
        together = np.where(divides_dates, self.blocks_per_spell, 1)[owner[kept]]
        sums = self.by_date.left_sums(variables)[kept]
        statistics, best = split_statistics(self.by_date, sums, left_grams, self.signs, together)

        # The firms' term only lowers a statistic, so those that fail already can do without it.
        passing = np.flatnonzero(p_values(statistics, best) < self.level)
        if self.by_firm is not None and len(passing):
            needed = np.unique(owner[kept[passing]])
            places = np.searchsorted(np.flatnonzero(np.isin(owner, needed)), kept[passing])
            firm_sums = self.by_firm.left_sums([variables[at] for at in needed])[places]
            grams, no_flips = left_grams[passing], self.signs[:0]
            lasting = _lasting_variance(_whitened_terms(self.by_firm, firm_sums, grams))
            statistics[passing], _ = split_statistics(
                self.by_date, sums[passing], grams, no_flips, together[passing], lasting
            )
        return statistics, best


def p_values(statistics: np.ndarray, null_maxima: np.ndarray) -> np.ndarray:
    as_good = (null_maxima >= statistics[:, None] - 1e-7).sum(axis=1)
    return (1 + as_good) / (1 + len(null_maxima))


class BlockErrors:
    """A node's least-squares residuals times its regressors, summed within blocks of dates.

    The regressors are made orthonormal over the node, with the intercept first.
    """

    def __init__(
        self,
        matrix: RegressionMatrix,
        rows: np.ndarray,
        node_gram: np.ndarray,
        block: np.ndarray,
        main_effects: MainEffects | None = None,
    ) -> None:
        self.matrix, self.rows, self.blocks = matrix, rows, int(block.max()) + 1
        self.basis = _orthonormal_basis(node_gram)
        coefficients = self.basis @ (self.basis.T @ node_gram[:, -1])
        coefficients[0] += matrix.shift[-1] - coefficients @ matrix.shift
        residuals = matrix.label[rows] - matrix.linear(coefficients[:-1], rows)
        if main_effects is not None:
            residuals = main_effects.remove(residuals, rows, self.basis)
        period = np.asarray(matrix.labeled.period)[rows]
        self._same_date, block = period[1:] == period[:-1], block[period]
        self.errors = residuals * matrix.labeled.weights[rows] * (block >= 0)
        self.block = np.maximum(block, 0)
        self.totals = self._totals()

    def by_firm(self, group: np.ndarray) -> "BlockErrors":
        """The same errors, with two blocks for each group of firms: its even and its odd dates."""
        regrouped = copy(self)
        regrouped.block, regrouped.blocks = 2 * group + self.block % 2, 2 * (int(group.max()) + 1)
        regrouped.totals = regrouped._totals()
        return regrouped

    def divides_dates(self, variable: Binned) -> bool:
        """Whether all the node's rows of a date fall in one bin."""
        return not ((variable.bins[1:] != variable.bins[:-1]) & self._same_date).any()

    def left_sums(self, variables: Sequence[Binned]) -> np.ndarray:
        """The sums left of each threshold of each variable, as (candidates, blocks, terms)."""
        cells = len(self.rows) / self.blocks / _ROWS_PER_CELL
        codes, shapes = zip(*crossings(variables, cells), strict=True)
        lefts = [cells_left(shape) for shape in shapes]
        sums = self._sums(np.stack(codes), max(left.shape[1] for left in lefts))
        by_pass = [left @ sums[:, at, : left.shape[1]] for at, left in enumerate(lefts)]
        return np.concatenate(by_pass, axis=1).swapaxes(0, 1)

    def _totals(self) -> np.ndarray:
        return self._sums(np.zeros((1, len(self.rows)), dtype=np.uint16), 1)[:, 0, 0] @ self.basis

    def _sums(self, codes: np.ndarray, cells: int) -> np.ndarray:
        z = self.matrix.z
        width = padded(z.shape[1])
        sums = aligned_zeros(self.blocks, len(codes), cells, width)
        terms = aligned_zeros(_ROWS_AT_ONCE, width)
        _add_by_cell(z, self.rows, self.errors, self.block, codes, terms, sums)
        return sums[..., : z.shape[1]]


def split_statistics(
    errors: BlockErrors,
    left_sums: np.ndarray,
    left_grams: np.ndarray,
    signs: np.ndarray,
    together: np.ndarray | int = 1,
    lasting: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's studentised loss reduction, and the best of them under each flip.

    `together` is how many neighbouring blocks take one sign, for each candidate. `lasting` is the
    variance that firms add to each of its terms.
    """
    terms = _whitened_terms(errors, left_sums, left_grams)
    for own_terms, count in zip(terms, np.broadcast_to(together, len(terms)), strict=True):
        if count > 1:
            sums = np.add.reduceat(own_terms, np.arange(0, len(own_terms), count))
            own_terms[:] = 0
            own_terms[::count] = sums
    weights = _term_weights(terms)
    terms *= np.sqrt(weights)[:, None]

    lengths = np.vecdot(terms, terms)
    mean = lengths.sum(axis=1)
    squares = np.square(terms.swapaxes(1, 2) @ terms).sum(axis=(1, 2))
    variance = 2 * (squares - np.square(lengths).sum(axis=1))
    scale = ratio(np.ones(len(terms)), np.sqrt(variance * (variance > 1e-9 * mean**2)), 0.0)
    best = _null_maxima(terms * np.sqrt(scale)[:, None, None], mean * scale, signs)
    observed = terms.sum(axis=1)
    inflation = 1 + ratio(np.maximum((weights * lasting).sum(axis=1), 0), mean, 0.0)
    return (np.vecdot(observed, observed) / inflation - mean) * scale, best


def _null_maxima(terms: np.ndarray, mean: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """Each flip's best statistic. Single precision finds the candidate, and double its value."""
    best = np.empty(len(signs))
    if len(signs) == 0:
        return best
    rough, rough_signs = np.empty((len(terms), len(signs))), signs.T.astype(np.float32)
    for some in chunks(len(terms), max(1, _TERMS_AT_ONCE // terms.shape[2])):
        stacked = terms[some].swapaxes(1, 2).astype(np.float32, order="C")
        flipped = (stacked.reshape(-1, len(rough_signs)) @ rough_signs).reshape(
            *stacked.shape[:2], -1
        )
        rough[some] = np.einsum("ctf,ctf->cf", flipped, flipped)
    leaders = (rough - mean[:, None]).argmax(axis=0)
    for leader in np.unique(leaders):
        led = np.flatnonzero(leaders == leader)
        flipped = signs[led] @ terms[leader]
        best[led] = np.vecdot(flipped, flipped) - mean[leader]
    return best


def estimate_horizon(matrix: RegressionMatrix) -> int:
    """The label's horizon as far as the data show it, for a caller who does not give it."""
    if matrix.labeled.period is None:
        return 1
    rows, dates = np.arange(len(matrix.z)), np.arange(matrix.labeled.period[-1] + 1)
    return apparent_horizon(BlockErrors(matrix, rows, gram(matrix, rows), dates).totals)


def _whitened_terms(
    errors: BlockErrors, left_sums: np.ndarray, left_grams: np.ndarray
) -> np.ndarray:
    """(candidates, blocks, terms), whose sum over blocks has the loss reduction as its square."""
    share = errors.basis.T @ left_grams @ errors.basis
    # Taking off the left child's share of the totals refits the parent under every flip.
    terms = left_sums @ errors.basis - errors.totals @ share
    spread = share - share @ share + 1e-7 * np.eye(share.shape[-1])
    return terms @ _invert_lower(np.linalg.cholesky(spread)).swapaxes(1, 2)


def _lasting_variance(terms: np.ndarray) -> np.ndarray:
    """A firm's even and odd dates share only what lasts, and each holds half of it.

    What all firms have in common is the split's own effect, so it is taken off.
    """
    even, odd = terms[:, ::2], terms[:, 1::2]
    return 4 * ((even - even.mean(axis=1, keepdims=True)) * odd).sum(axis=1)


def _term_weights(terms: np.ndarray) -> np.ndarray:
    """A shock to all firms lands on the intercept, and would drown any change in the slopes."""
    variance = np.square(terms).sum(axis=1)
    weights = np.ones(variance.shape)
    if terms.shape[-1] > 1:
        weights[:, 0] = np.minimum(ratio(variance[:, 1:].mean(axis=1), variance[:, 0], 1.0), 1)
    return weights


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
def _add_by_cell(
    z: np.ndarray,
    rows: np.ndarray,
    errors: np.ndarray,
    block: np.ndarray,
    codes: np.ndarray,
    terms: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Rows are taken a few at a time, so that one crossing's cells stay in the cache."""
    by_cell, cells = sums.reshape(-1, sums.shape[3]), sums.shape[2]
    for first in range(0, len(rows), len(terms)):
        taken = min(len(terms), len(rows) - first)
        for at in range(taken):
            prefetch_row(z, rows, first + at)
            copy_scaled(terms, at, z, rows[first + at], errors[first + at])
        for crossing in range(len(codes)):
            for at in range(taken):
                row = np.uint64(first + at)
                cell = (block[row] * len(codes) + crossing) * cells + codes[crossing, row]
                add_row(by_cell, cell, terms, at)


@njit(cache=True, nogil=True, fastmath={"contract"})
def _invert_lower(triangles: np.ndarray) -> np.ndarray:
    """NumPy's inverse would factorise each again."""
    inverses = np.zeros_like(triangles)
    for at in range(len(triangles)):
        lower, inverse = triangles[at], inverses[at]
        for i in range(len(lower)):
            inverse[i, i] = 1 / lower[i, i]
            for j in range(i):
                factor = lower[i, j] / lower[i, i]
                for column in range(j + 1):
                    inverse[i, column] -= factor * inverse[j, column]
    return inverses
