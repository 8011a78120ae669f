"""A fitted model's terms: what it predicts, and how much of that each input gives."""

from dataclasses import dataclass

import numpy as np

from panelgrove.trees.data.columns import Columns


def standardize(unit_ranks: np.ndarray) -> np.ndarray:
    """Ranks from 0 to 1, at mean 0 and variance 1."""
    return (unit_ranks - 0.5) * np.sqrt(12)


@dataclass(frozen=True)
class Terms:
    """Term k is `feature[k]`, times `other[k]` unless that is None."""

    feature: list[str]
    other: list[str | None]
    weight: list[float]
    share: list[float]

    @property
    def inputs(self) -> list[str]:
        return sorted({*self.feature, *(name for name in self.other if name is not None)})

    def contributions(self, column: Columns, n_rows: int) -> dict[str, np.ndarray]:
        z = {name: standardize(column(name)) for name in self.inputs}
        parts = {name: np.zeros(n_rows) for name in z}
        for feature, other, weight in zip(self.feature, self.other, self.weight, strict=True):
            if other is None:
                parts[feature] += weight * z[feature]
            else:
                half = weight / 2 * z[feature] * z[other]
                parts[feature] += half
                parts[other] += half
        return parts
