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

from panelgrove.numerics.arithmetic import ratio
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.ranking import date_starts
from panelgrove.trees.data.overlap import apparent_horizon, blocks_per_spell, independent_blocks
from panelgrove.trees.data.regression_matrix import RegressionMatrix, chunks
from panelgrove.trees.search.block_errors import BlockErrors
from panelgrove.trees.search.crossing import Binned
from panelgrove.trees.search.gram import gram
from panelgrove.trees.search.main_effects import MainEffects
from panelgrove.trees.search.whitening import Whitening, node_whitening

_MIN_FLIPS = 499
_MAX_FLIPS = 10_000
_FIRM_GROUPS = 256
_DATES_SHARE = 0.25
"""The share of the level that goes to splits of the dates, where firms can be split too."""
_TERMS_AT_ONCE = 256
_NUMBERS_AT_ONCE = 250_000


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
class Leader:
    """The thresholds of one variable that may beat noise."""

    cuts: np.ndarray
    statistics: np.ndarray
    sums: np.ndarray
    """(cuts, blocks, terms), from `BlockErrors.sums`."""
    family: int
    """1 if the variable divides the dates."""


@dataclass(frozen=True)
class Screening:
    """What is left of some variables' candidates, once all have been flipped."""

    leaders: dict[str, Leader]
    best: np.ndarray
    """(2, flips): each family's best statistic, or minus infinity."""
    totals: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Screening"], level: float) -> "Screening":
        """What fails against some null maxima fails against all. The firms' term only lowers it."""
        best, leaders = np.max([part.best for part in parts], axis=0), {}
        for name, one in (pair for part in parts for pair in part.leaders.items()):
            if (kept := p_values(one.statistics, best[one.family]) < level).any():
                leaders[name] = Leader(
                    one.cuts[kept], one.statistics[kept], one.sums[kept], one.family
                )
        return cls(leaders, best, parts[0].totals)


@dataclass(frozen=True)
class NodeTest:
    """What a node's candidates are tested against. `signs` is (flips, blocks)."""

    by_date: BlockErrors
    firm_group: np.ndarray | None
    signs: np.ndarray
    level: float
    blocks_per_spell: int

    def screen(
        self, variables: Sequence[Binned], allowed: Sequence[np.ndarray], *, alone: bool
    ) -> Screening:
        """Flip the `allowed` thresholds of these variables.

        If they are `alone` in the search, the flipping ends once none of them can pass.
        """
        sums, totals = self.by_date.sums(variables)
        owner = np.repeat(np.arange(len(variables)), [len(v.thresholds) for v in variables])
        families = np.array([self.by_date.divides_dates(v) for v in variables], dtype=np.intp)
        kept = np.flatnonzero(np.concatenate(allowed))
        whitening = node_whitening(self.by_date, variables, kept, totals)
        family, signs = families[owner[kept]], self.signs[:, self.by_date.held]
        step = max(1, _NUMBERS_AT_ONCE // sums[0].size)

        def measure(some: slice) -> Flippable:
            terms = whitening[some].terms(sums[kept[some]], totals)
            return Flippable.of(self._weighted(terms, family[some])[0])

        pieces = thread_map(measure, chunks(len(kept), step))
        statistics = np.concatenate([piece.observed() for piece in pieces])
        best, passing = np.full((2, len(signs)), -np.inf), np.ones(len(kept), dtype=bool)
        for some, piece in zip(chunks(len(kept), step), pieces, strict=True):
            for one in np.unique(family[some]):
                np.maximum(best[one], piece.maxima(signs, family[some] == one), out=best[one])
            passing[passing] = p_values(statistics[passing], best[family[passing]]) < self.level
            if alone and not passing.any():
                break
        leaders = {}
        for at in np.unique(owner[kept[passing]]):
            own = passing & (owner[kept] == at)
            cuts = kept[own] - np.searchsorted(owner, at)
            leaders[variables[at].name] = Leader(
                cuts, statistics[own], sums[kept[own]], families[at]
            )
        return Screening(leaders, best, totals)

    def exact_p_values(
        self, screening: Screening, variables: Sequence[Binned], kept: np.ndarray, left: np.ndarray
    ) -> np.ndarray:
        """Of the leaders of these variables, whose thresholds are the `kept` ones among them.

        `left` has their left children's Gram matrices.
        """
        leaders = [screening.leaders[variable.name] for variable in variables]
        family = np.concatenate([np.full(len(one.cuts), one.family) for one in leaders])
        whitening = Whitening.of(self.by_date.basis, left)
        sums = np.concatenate([one.sums for one in leaders])
        terms, weights = self._weighted(whitening.terms(sums, screening.totals), family)
        firm_variance = np.zeros(len(kept))
        if self.firm_group is not None:
            sums, totals = self._by_firm.sums(variables)
            by_firm = _firm_variance(whitening.terms(sums[kept], totals))
            firm_variance = (weights * by_firm).sum(axis=1)
        statistics = Flippable.of(terms).observed(firm_variance)
        return search_p_values(statistics, family, screening.best)

    def _weighted(self, terms: np.ndarray, family: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Slopes wander, so a variable that divides the dates is flipped by whole spells.
        for place in np.flatnonzero(family):
            _join_spells(terms[place], self.by_date.held // self.blocks_per_spell)
        weights = _term_weights(terms)
        terms[..., 0] *= np.sqrt(weights[:, :1])
        return terms, weights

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


@dataclass(frozen=True)
class Flippable:
    """Candidates' whitened terms, with the mean and inverse deviation of their flipped copies."""

    terms: np.ndarray
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, terms: np.ndarray) -> "Flippable":
        lengths = np.vecdot(terms, terms)
        mean, products = lengths.sum(axis=1), (terms.swapaxes(1, 2) @ terms).reshape(len(terms), -1)
        variance = 2 * (np.vecdot(products, products) - np.vecdot(lengths, lengths))
        scale = ratio(np.ones(len(terms)), np.sqrt(variance * (variance > 1e-9 * mean**2)), 0.0)
        return cls(terms, mean, scale)

    def observed(self, firm_variance: np.ndarray | float = 0.0) -> np.ndarray:
        """Each one's studentised loss reduction. Firm effects add `firm_variance` to it."""
        total = self.terms.sum(axis=1)
        inflation = 1 + ratio(np.maximum(firm_variance, 0), self.mean, 0.0)
        return (np.vecdot(total, total) / inflation - self.mean) * self.scale

    def maxima(self, signs: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Each flip's best statistic. Single precision finds the candidate, double its value."""
        own = slice(None) if among.all() else among
        terms, mean, scale = self.terms[own], self.mean[own], self.scale[own]
        rough, rough_signs = np.empty((len(terms), len(signs))), signs.T.astype(np.float32)
        for some in chunks(len(terms), max(1, _TERMS_AT_ONCE // terms.shape[2])):
            stacked = np.empty(terms[some].swapaxes(1, 2).shape, dtype=np.float32)
            np.multiply(terms[some].swapaxes(1, 2), np.sqrt(scale[some, None, None]), out=stacked)
            flipped = stacked.reshape(-1, len(rough_signs)) @ rough_signs
            flipped = flipped.reshape(*stacked.shape[:2], -1)
            rough[some] = np.einsum("ctf,ctf->cf", flipped, flipped)
        leaders, best = (rough - (mean * scale)[:, None]).argmax(axis=0), np.empty(len(signs))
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
