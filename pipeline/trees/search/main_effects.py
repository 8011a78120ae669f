"""The linear effects of split variables that are not regressors, which are no reason to split."""

import numpy as np
from numba import njit

from panelgrove.numerics.arithmetic import ratio
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.ranking import read_only
from panelgrove.trees.data.regression_matrix import RegressionMatrix, chunks

_MOST_EFFECTS = 32
"""A round adds only the strongest effects, so that the cost is linear in the split variables."""
_LEAST_T = (2.0, 3.0, 3.0)
"""By round. One variable's effect may show only when that of a related one has been fitted."""
_LEVELS = 64_000


class MainEffects:
    """The split variables that are not regressors, each centred and rounded to 16 bits."""

    def __init__(self, matrix: RegressionMatrix) -> None:
        self.matrix = matrix
        names = sorted(set(matrix.split_variables) - set(matrix.regressors), key=str)
        self.values = np.empty((len(names), len(matrix.z)), dtype=np.int16)

        def fill(place: int) -> None:
            column = read_only(matrix.labeled.column(names[place]), np.float64)
            low, high = column.min(), column.max()
            scale = _LEVELS / (high - low) if high > low else 0.0
            _round(column, (low + high) / 2, scale, self.values[place])

        thread_map(fill, range(len(names)))

    def remove(self, residuals: np.ndarray, rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """What least squares leaves of `residuals` when these variables join the regressors.

        `basis` makes the columns of z orthonormal over `rows`.
        """
        weights = self.matrix.labeled.weights[rows]
        chosen, left = np.empty(0, dtype=np.intp), residuals
        for least in _LEAST_T:
            errors = weights * left
            products, variation = _moments(self.values, rows, weights, errors)
            t = ratio(np.abs(products), np.sqrt(variation * (errors @ left) / len(rows)), 0.0)
            t[chosen] = 0
            strongest = np.argsort(-t, kind="stable")[: np.count_nonzero(t > least)]
            if len(strongest) == 0:
                break
            chosen = np.concatenate([chosen, strongest[:_MOST_EFFECTS]])
            left = self._regress(left, rows, weights, basis, chosen, products[chosen])
        return left

    def _regress(
        self,
        residuals: np.ndarray,
        rows: np.ndarray,
        weights: np.ndarray,
        basis: np.ndarray,
        chosen: np.ndarray,
        products: np.ndarray,
    ) -> np.ndarray:
        """`products` are those of the `chosen` variables with the weighted residuals."""
        squares, with_z = np.zeros((len(chosen),) * 2), np.zeros((len(basis), len(chosen)))
        for chunk in chunks(len(rows)):
            block = _gather(self.values, chosen, rows[chunk])
            weighted = (block if self.matrix.unweighted else block * weights[chunk]).T
            squares += block @ weighted
            with_z += self.matrix.z.take(rows[chunk], axis=0).T @ weighted
        explained = basis.T @ with_z
        # The floor gives no slope to a copy of a regressor, which differs only by its rounding.
        own = squares - explained.T @ explained + np.diag(1e-6 * squares.diagonal())
        slopes = np.linalg.solve(own, products)
        left = residuals + self.matrix.dot(basis @ (explained @ slopes), rows)
        for chunk in chunks(len(rows)):
            left[chunk] -= slopes @ _gather(self.values, chosen, rows[chunk])
        return left


@njit(cache=True, nogil=True)
def _gather(values: np.ndarray, chosen: np.ndarray, rows: np.ndarray) -> np.ndarray:
    block = np.empty((len(chosen), len(rows)))
    for place in range(len(chosen)):
        own = values[chosen[place]]
        for at in range(len(rows)):
            block[place, at] = own[np.uint64(rows[at])]
    return block


@njit(cache=True, nogil=True)
def _round(column: np.ndarray, centre: float, scale: float, out: np.ndarray) -> None:
    for row in range(len(column)):
        out[row] = np.rint((column[row] - centre) * scale)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _moments(
    values: np.ndarray, rows: np.ndarray, weights: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each variable's product with `errors`, and its weighted sum of squares about its mean."""
    products, variation = np.zeros((2, len(values)))
    weight = weights.sum()
    for place in range(len(values)):
        own = values[place]
        first, product, total, square = float(own[rows[0]]), 0.0, 0.0, 0.0
        for at in range(len(rows)):
            value = own[np.uint64(rows[at])] - first
            product += value * errors[at]
            total += value * weights[at]
            square += value * value * weights[at]
        products[place], variation[place] = product, max(square - total * total / weight, 0.0)
    return products, variation
