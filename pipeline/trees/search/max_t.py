"""The max-T test: does a split beat the best that the same search finds in noise?

A candidate's statistic is the fall in squared error from one least-squares fit to two. That is
the squared length of a sum over blocks of dates. If the split is not real, each block's term is as
likely with either sign, so flipping signs gives copies of every candidate under noise. A p-value
is the share of flips whose best candidate does as well (Westfall and Young's maximum).

Flipping dates cannot copy what the same firms carry through every date, so a statistic is also
deflated by the variance that firms' fixed effects add to it.

A variable that divides the dates is flipped by few spells, so its statistic cannot reach the best
of a hundred others. Such candidates are a family of their own, with a share of the level.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from panelgrove.numerics.arithmetic import ratio
from panelgrove.panel.ranking import date_starts
from panelgrove.trees.data.overlap import apparent_horizon, blocks_per_spell, independent_blocks
from panelgrove.trees.data.regression_matrix import RegressionMatrix, chunks
from panelgrove.trees.search.block_errors import BlockErrors
from panelgrove.trees.search.crossing import Binned
from panelgrove.trees.search.gram import gram
from panelgrove.trees.search.main_effects import MainEffects

_MIN_FLIPS = 499
_MAX_FLIPS = 10_000
_FIRM_GROUPS = 256
_DATES_SHARE = 0.25
"""The share of the level that goes to splits of the dates, where firms can be split too."""
_TERMS_AT_ONCE = 256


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
        return NodeTest(by_date, self.firm_group, signs, level, self.blocks_per_spell)


@dataclass(frozen=True)
class NodeTest:
    """What a node's candidates are tested against. `signs` is (flips, blocks)."""

    by_date: BlockErrors
    firm_group: np.ndarray | None
    signs: np.ndarray
    level: float
    blocks_per_spell: int

    def statistics(
        self, variables: Sequence[Binned], kept: np.ndarray, left_grams: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The statistics of the `kept` among the variables' thresholds, the family of each, which
        is 1 if it divides the dates, and (2, flips): each family's best, or minus infinity."""
        owner = np.repeat(np.arange(len(variables)), [len(v.thresholds) for v in variables])
        # Slopes wander, so a variable that divides the dates is flipped by whole spells.
        divides_dates = np.array([self.by_date.divides_dates(v) for v in variables])
        sums, totals = self.by_date.sums(variables)
        terms = whitened_terms(self.by_date.basis, sums[kept], totals, left_grams)
        held = self.by_date.held
        family = divides_dates[owner[kept]].astype(np.intp)
        for place in np.flatnonzero(family):
            _join_spells(terms[place], held // self.blocks_per_spell)
        weights = _term_weights(terms)
        terms *= np.sqrt(weights)[:, None]
        statistics, best = np.empty(len(kept)), np.full((2, len(self.signs)), -np.inf)
        for one in np.unique(family):
            own = family == one if family.any() else slice(None)
            statistics[own], best[one] = split_statistics(terms[own], self.signs[:, held])

        # The firms' term only lowers a statistic, so those that fail already can do without it.
        passing = np.flatnonzero(p_values(statistics, best[family]) < self.level)
        if self.firm_group is not None and len(passing):
            needed = np.unique(owner[kept[passing]])
            places = np.searchsorted(np.flatnonzero(np.isin(owner, needed)), kept[passing])
            sums, totals = self._by_firm.sums([variables[at] for at in needed])
            by_firm = whitened_terms(self.by_date.basis, sums[places], totals, left_grams[passing])
            firm_variance = (weights[passing] * _firm_variance(by_firm)).sum(axis=1)
            statistics[passing], _ = split_statistics(
                terms[passing], self.signs[:0, held], firm_variance
            )
        return statistics, family, best

    @cached_property
    def _by_firm(self) -> BlockErrors:
        assert self.firm_group is not None
        return self.by_date.by_firm(self.firm_group[self.by_date.rows])


def p_values(statistics: np.ndarray, null_maxima: np.ndarray) -> np.ndarray:
    as_good = (null_maxima >= statistics[:, None] - 1e-7).sum(axis=1)
    return (1 + as_good) / (1 + null_maxima.shape[-1])


def search_p_values(statistics: np.ndarray, family: np.ndarray, best: np.ndarray) -> np.ndarray:
    """`p_values` of a node's whole search, whose two families share the level if it has both."""
    shares = np.array([1 - _DATES_SHARE, _DATES_SHARE] if np.isfinite(best).all() else [1, 1])
    return p_values(statistics, best[family]) / shares[family]


def split_statistics(
    terms: np.ndarray, signs: np.ndarray, firm_variance: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Each candidate's studentised loss reduction, and the best of them under each flip.

    `terms` are the whitened ones. `firm_variance` is what firm effects add to each candidate.
    """
    lengths = np.vecdot(terms, terms)
    mean = lengths.sum(axis=1)
    squares = np.square(terms.swapaxes(1, 2) @ terms).sum(axis=(1, 2))
    variance = 2 * (squares - np.square(lengths).sum(axis=1))
    scale = ratio(np.ones(len(terms)), np.sqrt(variance * (variance > 1e-9 * mean**2)), 0.0)
    best = _null_maxima(terms, mean, scale, signs)
    observed = terms.sum(axis=1)
    inflation = 1 + ratio(np.maximum(firm_variance, 0), mean, 0.0)
    return (np.vecdot(observed, observed) / inflation - mean) * scale, best


def _null_maxima(
    terms: np.ndarray, mean: np.ndarray, scale: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """Each flip's best statistic. Single precision finds the candidate, and double its value."""
    best = np.empty(len(signs))
    if len(signs) == 0:
        return best
    rough, rough_signs = np.empty((len(terms), len(signs))), signs.T.astype(np.float32)
    for some in chunks(len(terms), max(1, _TERMS_AT_ONCE // terms.shape[2])):
        stacked = np.empty(terms[some].swapaxes(1, 2).shape, dtype=np.float32)
        np.multiply(terms[some].swapaxes(1, 2), np.sqrt(scale[some, None, None]), out=stacked)
        flipped = stacked.reshape(-1, len(rough_signs)) @ rough_signs
        flipped = flipped.reshape(*stacked.shape[:2], -1)
        rough[some] = np.einsum("ctf,ctf->cf", flipped, flipped)
    leaders = (rough - (mean * scale)[:, None]).argmax(axis=0)
    for leader in np.unique(leaders):
        led = np.flatnonzero(leaders == leader)
        flipped = signs[led] @ terms[leader]
        best[led] = (np.vecdot(flipped, flipped) - mean[leader]) * scale[leader]
    return best


def estimate_horizon(matrix: RegressionMatrix) -> int:
    """The label's horizon as far as the data show it, for a caller who does not give it."""
    if matrix.labeled.period is None:
        return 1
    rows, dates = np.arange(len(matrix.z)), np.arange(matrix.labeled.period[-1] + 1)
    errors = BlockErrors(matrix, rows, gram(matrix, rows), dates)
    by_date = np.zeros((len(dates), errors.basis.shape[1]))
    by_date[errors.held] = errors.sums([Binned("", np.zeros(1), np.zeros(len(rows), np.uint8))])[1]
    return apparent_horizon(by_date)


def whitened_terms(
    basis: np.ndarray, left_sums: np.ndarray, totals: np.ndarray, left_grams: np.ndarray
) -> np.ndarray:
    """(candidates, blocks, terms), whose sum over blocks has the loss reduction as its square."""
    share = basis.T @ left_grams @ basis
    # Taking off the left child's share of the totals refits the parent under every flip.
    terms = left_sums @ basis
    terms -= totals @ share
    spread = share - share @ share + 1e-7 * np.eye(share.shape[-1])
    return terms @ _invert_lower(np.linalg.cholesky(spread)).swapaxes(1, 2)


def _join_spells(terms: np.ndarray, spell: np.ndarray) -> None:
    """Move each spell's terms to its first block, so that they take one sign."""
    firsts = date_starts(spell)[:-1]
    sums = np.add.reduceat(terms, firsts)
    terms[:] = 0
    terms[firsts] = sums


def _firm_variance(terms: np.ndarray) -> np.ndarray:
    """A firm's even and odd dates share only what lasts, and each holds half of it.

    What all firms have in common is the split's own effect, so it is taken off.
    """
    even, odd = terms[:, ::2], terms[:, 1::2]
    return 4 * ((even - even.mean(axis=1, keepdims=True)) * odd).sum(axis=1)


def _term_weights(terms: np.ndarray) -> np.ndarray:
    """A shock to all firms lands on the intercept, and would drown any change in the slopes."""
    variance = np.einsum("cbt,cbt->ct", terms, terms)
    weights = np.ones(variance.shape)
    if terms.shape[-1] > 1:
        weights[:, 0] = np.minimum(ratio(variance[:, 1:].mean(axis=1), variance[:, 0], 1.0), 1)
    return weights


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
