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
from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.search.gram import Binned, crossings, gram
from panelgrove.trees.search.main_effects import MainEffects
from panelgrove.trees.search.prefetch import prefetch_row

_MIN_FLIPS = 499
_MAX_FLIPS = 10_000
_FIRM_GROUPS = 256
_ROWS_AT_ONCE = 256
_ROWS_PER_CELL = 30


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
        codes, lefts = zip(*crossings(variables, cells), strict=True)
        sums = self._sums(np.stack(codes), max(left.shape[1] for left in lefts))
        by_pass = [left @ sums[:, at, : left.shape[1]] for at, left in enumerate(lefts)]
        return np.concatenate(by_pass, axis=1).swapaxes(0, 1)

    def _totals(self) -> np.ndarray:
        return self._sums(np.zeros((1, len(self.rows)), dtype=np.uint16), 1)[:, 0, 0] @ self.basis

    def _sums(self, codes: np.ndarray, cells: int) -> np.ndarray:
        z = self.matrix.z
        sums = np.zeros((self.blocks, len(codes), cells, z.shape[1]))
        terms = np.empty((_ROWS_AT_ONCE, z.shape[1]))
        _add_by_cell(z, self.rows, self.errors, self.block, codes, terms, sums)
        return sums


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
    best = np.full(len(signs), -np.inf)
    for own_terms, own_mean, own_scale in zip(terms, mean, scale, strict=True):
        flipped = signs @ own_terms
        np.maximum(best, (np.vecdot(flipped, flipped) - own_mean) * own_scale, out=best)
    observed = terms.sum(axis=1)
    inflation = 1 + ratio(np.maximum((weights * lasting).sum(axis=1), 0), mean, 0.0)
    return (np.vecdot(observed, observed) / inflation - mean) * scale, best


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
    return terms @ np.linalg.inv(np.linalg.cholesky(spread)).swapaxes(1, 2)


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
    for first in range(0, len(rows), len(terms)):
        taken = min(len(terms), len(rows) - first)
        for at in range(taken):
            prefetch_row(z, rows, first + at)
            row, error = np.uint64(rows[first + at]), errors[first + at]
            for column in range(z.shape[1]):
                terms[at, column] = error * z[row, column]
        for crossing in range(len(codes)):
            for at in range(taken):
                own, cell = np.uint64(block[first + at]), codes[crossing, first + at]
                for column in range(z.shape[1]):
                    sums[own, crossing, cell, column] += terms[at, column]
