"""The regression matrix of the labelled rows, built once for every node and every tree."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba import njit

from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.frames import Frame, distinct_names, numeric_column_names
from panelgrove.panel.ranking import read_only
from panelgrove.trees.data.columns import DEFAULT_DATE, DEFAULT_ENTITY
from panelgrove.trees.data.labeled_rows import LabeledRows, read_labeled_rows
from panelgrove.trees.data.vectors import prefetch_row

ROWS_IN_CACHE = 2048
_COLUMNS_AT_ONCE = 8


@dataclass
class RegressionMatrix:
    """The labelled rows as one array, from which every node's regression is summed.

    `z` holds the rows of [1, regressors, label], less `shift`, so that its sums stay precise.
    Coefficients are always (intercept, slopes) for the unshifted columns. In boosting, `label` is
    what is left of the rows' own label after `offset`, the prediction so far.
    """

    labeled: LabeledRows
    regressors: list[str]
    split_variables: list[str]
    z: np.ndarray = field(init=False)
    shift: np.ndarray = field(init=False)
    label: np.ndarray = field(init=False)
    offset: np.ndarray = field(init=False)
    root_weights: np.ndarray = field(init=False)
    unweighted: bool = field(init=False)
    whole_gram: np.ndarray | None = field(init=False)
    """The Gram matrix of every row, once some tree has summed it."""

    def __post_init__(self) -> None:
        self.split_variables = sorted(self.split_variables, key=str)
        size, width = len(self.labeled.label), len(self.regressors) + 2
        self.z, self.shift = np.empty((size, width)), np.zeros(width)
        thread_map(self._fill, range(0, len(self.regressors), _COLUMNS_AT_ONCE))
        self.z[:, 0] = 1
        self.root_weights = np.sqrt(self.labeled.weights)
        self.unweighted = bool((self.root_weights == 1).all())
        self.set_offset(np.zeros(size))

    def _fill(self, first: int) -> None:
        names = self.regressors[first:][:_COLUMNS_AT_ONCE]
        columns = np.empty((len(names), len(self.z)))
        for place, name in enumerate(names):
            column = self.labeled.column(name)
            self.shift[first + 1 + place] = mean = column.mean()
            np.subtract(column, mean, out=columns[place])
        _transpose(columns, self.z, first + 1)

    def set_offset(self, offset: np.ndarray) -> None:
        self.offset, self.label, self.whole_gram = offset, self.labeled.label - offset, None
        self.shift[-1] = self.label.mean()
        self.z[:, -1] = self.label - self.shift[-1]

    def x(self, rows: np.ndarray) -> np.ndarray:
        """The regressors of `rows`, exactly as they were given."""
        x = np.empty((len(rows), len(self.regressors)), order="F")
        for place, name in enumerate(self.regressors):
            x[:, place] = self.labeled.column(name)[rows]
        return x

    def shifted(self, coefficients: np.ndarray) -> np.ndarray:
        """Coefficients that give the same fit on the columns of `z`, ending in 0 for the label."""
        result = np.zeros((*coefficients.shape[:-1], self.z.shape[1]))
        result[..., :-1] = coefficients
        result[..., 0] += result @ self.shift
        return result

    def linear(self, coefficients: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The predictions of one linear model on `rows`."""
        return self.dot(self.shifted(coefficients), rows)

    def dot(self, vector: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`z[rows] @ vector`, without the copy."""
        return _dot_rows(self.z, read_only(rows, np.int64), vector)


@njit(cache=True, nogil=True)
def _transpose(columns: np.ndarray, z: np.ndarray, first: int) -> None:
    for row in range(len(z)):
        for place in range(len(columns)):
            z[row, np.uint64(first + place)] = columns[place, row]


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _dot_rows(z: np.ndarray, rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    products = np.empty(len(rows))
    for at in range(len(rows)):
        prefetch_row(z, rows, at)
        row, total = np.uint64(rows[at]), 0.0
        for column in range(len(coefficients)):
            total += z[row, column] * coefficients[column]
        products[at] = total
    return products


def chunks(size: int, step: int = ROWS_IN_CACHE) -> list[slice]:
    return [slice(start, start + step) for start in range(0, size, step)]


def child_predictions(coefficients: np.ndarray, z: np.ndarray, goes_left: np.ndarray) -> np.ndarray:
    """Each row's prediction by its child, for coefficients (side, candidate, term)."""
    left, right = np.split(coefficients.reshape(-1, z.shape[1]) @ z.T, 2)
    # Arithmetic, because `np.where` branches, and guesses wrong for half the rows.
    left *= goes_left
    right *= ~goes_left
    left += right
    return left


def read_matrix(
    frame: Frame,
    label: Any,
    regressors: Sequence[str] | None,
    weights: Any,
    time_index: Any,
    split_variables: Sequence[str] | None,
    entity_col: str | None = None,
) -> RegressionMatrix:
    """The arguments of `fit` as a regression matrix."""
    if regressors is None:
        keys = (
            DEFAULT_DATE,
            DEFAULT_ENTITY,
            entity_col,
            time_index if isinstance(time_index, str) else None,
        )
        regressors = [name for name in numeric_column_names(frame, "X") if name not in keys]
    regressors = distinct_names(regressors, "feature_names")
    split_variables = (
        regressors if split_variables is None else distinct_names(split_variables, "split_features")
    )
    labeled = read_labeled_rows(
        frame, label, [*regressors, *split_variables], weights, time_index, entity_col
    )
    return RegressionMatrix(labeled, regressors, split_variables)
