"""Turns a candidate's sums into terms of equal variance, whose total gives its loss reduction.

That takes the Gram matrix of its left child. For screening, a sample of a large node's rows gives
that matrix well enough, since the test studentises whatever terms it is handed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from panelgrove.numerics.parallel import thread_map
from panelgrove.trees.data.regression_matrix import chunks
from panelgrove.trees.search.block_errors import BlockErrors
from panelgrove.trees.search.crossing import Binned
from panelgrove.trees.search.gram import gram, left_grams

_ROWS_PER_TERM = 60
"""A sample's error then adds under 2% to the variance of a flipped term."""
_LEAST_SAMPLE = 8192
_LEAST_SUPPORT = 20
"""The sampled rows' worth of variation that every direction needs on both sides of a split."""
_NUMBERS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Whitening:
    """For each candidate, what its left sums and the node's totals are multiplied by."""

    of_sums: np.ndarray
    of_totals: np.ndarray
    largest: np.ndarray
    """The most by which it scales the variance of a direction."""

    @classmethod
    def of(
        cls, basis: np.ndarray, left: np.ndarray, of_left: np.ndarray | None = None
    ) -> "Whitening":
        """`basis` is orthonormal over the node, and `of_left` over the rows behind `left`."""
        own = basis if of_left is None else of_left

        def factors(some: slice) -> tuple[np.ndarray, ...]:
            share = own.T @ left[some] @ own
            spread = share - share @ share + 1e-7 * np.eye(share.shape[-1])
            inverse = _invert_lower(np.linalg.cholesky(spread))
            root = inverse.swapaxes(1, 2)
            # Taking off the left child's share of the totals refits the parent under every flip.
            return basis @ root, share @ root, np.vecdot(inverse, inverse).max(axis=1)

        pieces = thread_map(factors, chunks(len(left), max(1, _NUMBERS_AT_ONCE // left[0].size)))
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    def __getitem__(self, some: slice) -> "Whitening":
        return Whitening(self.of_sums[some], self.of_totals[some], self.largest[some])

    def terms(self, left_sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """(candidates, blocks, terms), whose sum over blocks squares to the loss reduction."""
        terms = left_sums @ self.of_sums
        terms -= totals @ self.of_totals
        return terms


def node_whitening(
    errors: BlockErrors, variables: Sequence[Binned], kept: np.ndarray, totals: np.ndarray
) -> Whitening:
    """Of the `kept` among the variables' thresholds, from a sample of the rows where that is safe.

    A variable is taken on every row if a child of it hardly varies in some direction of the sample.
    """
    matrix, rows, basis = errors.matrix, errors.rows, errors.basis
    sample = _sample(errors, totals)
    of_sample = None if sample is None else _orthonormal(basis, gram(matrix, rows[sample]))
    if sample is None or of_sample is None:
        return Whitening.of(basis, left_grams(matrix, rows, variables, slice(None))[kept])
    whitening = Whitening.of(basis, left_grams(matrix, rows, variables, sample)[kept], of_sample)
    owner = np.repeat(np.arange(len(variables)), [len(v.thresholds) for v in variables])
    unsure = np.unique(owner[kept[whitening.largest * _LEAST_SUPPORT > len(sample)]])
    if len(unsure):
        again = np.isin(owner, unsure)
        left = left_grams(matrix, rows, [variables[at] for at in unsure], slice(None))
        exact = Whitening.of(basis, left[np.searchsorted(np.flatnonzero(again), kept[again[kept]])])
        for name, values in vars(exact).items():
            getattr(whitening, name)[again[kept]] = values
    return whitening


def _sample(errors: BlockErrors, totals: np.ndarray) -> np.ndarray | None:
    """Places among the node's rows, or None if so many are needed that little would be saved.

    A sample's error is multiplied by the totals, so shocks that all firms share call for more.
    """
    size, weight = len(errors.rows), errors.basis[0, 0] ** -2
    variance = errors.errors @ errors.errors / weight
    terms = max(totals.shape[1], np.square(totals).sum() / variance if variance else 0)
    wanted = max(_LEAST_SAMPLE, int(_ROWS_PER_TERM * terms))
    if 2 * wanted > size:
        return None
    return np.sort(np.random.default_rng(size).choice(size, wanted, replace=False, shuffle=False))


def _orthonormal(basis: np.ndarray, sample_gram: np.ndarray) -> np.ndarray | None:
    """The nearest basis that is orthonormal over a sample, or None if it lacks some direction."""
    values, vectors = np.linalg.eigh(basis.T @ sample_gram @ basis)
    if values[0] < values.mean() / 2:
        return None
    return basis @ (vectors / np.sqrt(values) @ vectors.T)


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
