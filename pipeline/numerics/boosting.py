"""Shallow trees on binned columns, each fitted to what the earlier ones left of a target."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit


class Trees(NamedTuple):
    """A row for each tree. The root is node 1, and node k has the children 2k and 2k + 1.

    A row whose bin is below the edge goes to the first child, so a node without a split has an
    edge of 0 and passes on its own value.
    """

    feature: np.ndarray
    edge: np.ndarray
    value: np.ndarray

    @classmethod
    def blank(cls, count: int, depth: int) -> Self:
        feature, edge = np.zeros((2, count, 2**depth), np.int64)
        return cls(feature, edge, np.zeros((count, 2 ** (depth + 1))))

    def each(self) -> "zip[tuple[np.ndarray, np.ndarray, np.ndarray]]":
        return zip(self.feature, self.edge, self.value, strict=True)

    def parts(self, bins: np.ndarray) -> np.ndarray:
        """Each split gives its column the change in value from the node to the child."""
        parts = np.zeros(bins.shape)
        if len(bins):
            _add_paths(bins, *self, parts)
        return parts


class Rule(NamedTuple):
    """How each tree is grown."""

    bins: int
    least: int
    """The fewest rows in a leaf."""
    shrinkage: int
    """A leaf's mean is taken as if it had this many more rows of zero."""
    rate: float


@njit(cache=True, nogil=True, error_model="numpy")
def grow(
    bins: np.ndarray,
    residual: np.ndarray,
    span: np.ndarray,
    tried: np.ndarray,
    rule: Rule,
    feature: np.ndarray,
    edge: np.ndarray,
    value: np.ndarray,
) -> None:
    """Fit one tree to `residual` on a `span` of rows that wraps around, and subtract it from all.

    `bins` has a row for each column, of which the `tried` ones may split.
    """
    rows, (width, least, shrinkage, rate) = len(residual), rule
    node, level = np.zeros(rows, dtype=np.uint16), 1
    for row in range(rows):
        node[row] = 1
    pieces = (span[0], min(span[1], rows)), (np.int64(0), max(span[1] - rows, 0))
    while level < len(feature):
        best = np.zeros(2 * level)
        for k in range(2 * level, 4 * level):
            value[k] = value[k // 2]
        for column in tried:
            cells = np.zeros((2 * level, width, 2))
            for start, stop in pieces:
                nodes, own, label = node[start:stop], bins[column][start:stop], residual[start:stop]
                for row in range(len(nodes)):
                    cells[nodes[row], own[row], 0] += label[row]
                    cells[nodes[row], own[row], 1] += 1
            for k in range(level, 2 * level):
                total = count = below = number = 0.0
                for cut in range(width):
                    total, count = total + cells[k, cut, 0], count + cells[k, cut, 1]
                unsplit = total**2 / (count + shrinkage)
                for cut in range(1, width):
                    below, number = below + cells[k, cut - 1, 0], number + cells[k, cut - 1, 1]
                    low = below / (number + shrinkage)
                    high = (total - below) / (count - number + shrinkage)
                    gain = below * low + (total - below) * high - unsplit
                    if gain > best[k] and least <= number <= count - least:
                        best[k], feature[k], edge[k] = gain, column, cut
                        value[2 * k], value[2 * k + 1] = rate * low, rate * high
        for row in range(rows):
            k = node[row]
            node[row] = 2 * k + (bins[np.uint64(feature[k]), row] >= edge[k])
        level *= 2
    for row in range(rows):
        residual[row] -= value[node[row]]


@njit(cache=True, nogil=True)
def _add_paths(
    bins: np.ndarray, feature: np.ndarray, edge: np.ndarray, value: np.ndarray, parts: np.ndarray
) -> None:
    """Neighbouring rows take each step together, since one row's steps wait for one another."""
    for first in range(0, bins.shape[1], 256):
        node = np.zeros(min(256, bins.shape[1] - first), np.uint64)
        for tree in range(len(feature)):
            columns, edges, values, level = feature[tree], edge[tree], value[tree], 1
            for at in range(len(node)):
                node[at] = 1
            while level < len(columns):
                for at in range(len(node)):
                    k, row = node[at], np.uint64(first + at)
                    column = np.uint64(columns[k])
                    node[at] = child = k + k + np.uint64(bins[column, row] >= edges[k])
                    parts[column, row] += values[child] - values[k]
                level *= 2
