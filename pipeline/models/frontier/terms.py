"""A fitted model's terms: what it predicts, and how much of that each input gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from panelgrove.trees.data.columns import Columns

_UNIFORM_SCALE = 12**0.5
_CUBE_SCALE = (175 / 108) ** 0.5
_BLOCK_ROWS = 8192


def standardize(unit_ranks: np.ndarray) -> np.ndarray:
    """Ranks from 0 to 1, at mean 0 and variance 1."""
    return (unit_ranks - 0.5) * _UNIFORM_SCALE


def cube(z: np.ndarray) -> np.ndarray:
    """The part of a standardised rank's cube that the rank does not explain, at variance 1."""
    return z * (z * z - 1.8) * _CUBE_SCALE


class Scale(NamedTuple):
    """A date-level input's distribution over the training dates."""

    mean: float
    deviation: float
    low: float
    high: float

    def standardize(self, values: np.ndarray) -> np.ndarray:
        """A trending series stops at the edge of what training saw."""
        return (values.clip(self.low, self.high) - self.mean) / self.deviation


class Term(NamedTuple):
    """`feature`, times `other` if there is one, or its `cube`. It is taken less its `mean`."""

    feature: str
    other: str | None
    cubed: bool
    mean: float
    weight: float
    share: float

    @property
    def name(self) -> str:
        if self.other == self.feature:
            return f"{self.feature}^{3 if self.cubed else 2}"
        return self.feature if self.other is None else f"{self.feature} x {self.other}"


@dataclass(frozen=True)
class Terms:
    """The fitted terms. An input is a rank, unless it is date-level and has one of `scales`."""

    terms: list[Term]
    scales: dict[str, Scale]

    @property
    def inputs(self) -> list[str]:
        others = (term.other for term in self.terms if term.other is not None)
        return sorted({*(term.feature for term in self.terms), *others})

    def predict(self, column: Columns, n_rows: int) -> np.ndarray:
        """The sum of the `contributions`."""
        total = np.zeros(n_rows)
        for rows, parts in self._parts(column, n_rows):
            for part in parts:
                total[rows] += part
        return total

    def contributions(self, column: Columns, n_rows: int) -> dict[str, np.ndarray]:
        whole = np.empty((len(self.inputs), n_rows))
        for rows, parts in self._parts(column, n_rows):
            whole[:, rows] = parts
        return dict(zip(self.inputs, whole, strict=True))

    def _parts(self, column: Columns, n_rows: int) -> Iterator[tuple[slice, np.ndarray]]:
        """Each input's contribution, for a block of rows at a time."""
        place = {name: at for at, name in enumerate(self.inputs)}
        slopes, cubes, means = np.zeros((3, len(place), 1))
        halves = np.zeros((len(place), len(place)))
        for term in self.terms:
            first = place[term.feature]
            second = first if term.other is None else place[term.other]
            for at, partner in ((first, second), (second, first)):
                means[at] += term.weight * term.mean / 2
                if term.cubed:
                    cubes[at] += term.weight / 2
                elif term.other is None:
                    slopes[at] += term.weight / 2
                else:
                    halves[at, partner] += term.weight / 2
        # A sparse product rounds every row alike, so equal firms stay tied. BLAS need not.
        products, cubed = csr_array(halves), np.flatnonzero(cubes).tolist()
        inputs = [(column(name), self.scales.get(name)) for name in place]
        for start in range(0, n_rows, _BLOCK_ROWS):
            rows = slice(start, min(start + _BLOCK_ROWS, n_rows))
            z = np.empty((len(place), rows.stop - start))
            for at, (values, scale) in enumerate(inputs):
                z[at] = scale.standardize(values[rows]) if scale else standardize(values[rows])
            parts = products @ z
            parts += slopes
            parts *= z
            parts -= means
            for at in cubed:
                parts[at] += cubes[at] * cube(z[at])
            yield rows, parts
