"""Each date's slope of the return on a feature, beside controls of its own."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from panelgrove.evaluation.trading.conditional_ic import EXPLAINED
from panelgrove.evaluation.trading.sorts import FirmShares, add_shares
from panelgrove.numerics.arithmetic import ratio
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import read_only


def fama_macbeth_slopes(
    panel: Panel,
    regressions: Sequence[Sequence[int]],
    min_obs: int,
    shares: FirmShares | None = None,
) -> np.ndarray:
    """(dates, regressions): the slope on the first of each regression's features.

    The others are its controls, and there is a constant. Regressors are ranks scaled to run from
    -1/2 to 1/2, with 0 for the missing. Only the products that some regression needs are taken, so
    the work grows with the number of features and not with its square. `shares` is added to.
    """
    features, widths = len(panel.features), np.array([len(one) for one in regressions])
    # The row after the features' is zero and pads short regressions. The label follows it.
    columns = np.full((len(regressions), widths.max() + 1), features)
    for row, positions in zip(columns, regressions, strict=True):
        row[: len(positions)], row[-1] = positions, features + 1
    a, b = columns[:, :, None], columns[:, None, :]
    keys = np.minimum(a, b) * (features + 2) + np.maximum(a, b)
    distinct, place = np.unique(keys, return_inverse=True)
    pairs, place = np.divmod(distinct, features + 2), place.reshape(keys.shape)

    ranks, labels = read_only(panel.ranks, np.float32), read_only(panel.rows["label"], np.float64)
    slopes = np.full((len(panel.starts) - 1, len(regressions)), np.nan)
    room = np.empty((features + 2) * np.diff(panel.starts).max(initial=0))
    for date, (start, stop) in enumerate(zip(panel.starts[:-1], panel.starts[1:], strict=True)):
        x = room[: (features + 2) * (stop - start)].reshape(features + 2, -1)
        counts, labelled = _centre(ranks, start, labels[start:stop], x)
        gram = _products(x, *pairs)[place]
        among, outer = gram[:, 1:-1, 1:-1], gram[:, 1:-1][:, :, [0, -1]]
        # A trace of ridge keeps a constant control, or a copy of others, from breaking this.
        ridge = 1e-12 * np.maximum(among, 1) * np.eye(among.shape[1])
        loadings = np.linalg.solve(among + ridge, outer)
        x_left, xy_left = gram[:, 0, [0, -1]].T - np.einsum("rc,rck->kr", outer[..., 0], loadings)
        own = columns[:, 0]
        valid = (labelled[own] >= min_obs) & (labelled[-1] >= widths + 3)
        valid &= x_left > EXPLAINED * gram[:, 0, 0]
        scale = ratio(counts[own], np.where(valid, x_left, 0))
        slopes[date] = scale * xy_left
        if shares is not None and shares.counted[date]:
            firm = read_only(shares.firm[start:stop], np.uint32)
            sums = shares.totals, shares.squares, shares.dates
            _add_errors(x, columns, loadings, slopes[date] / counts[own].clip(1), scale, firm, sums)
    return slopes


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _centre(
    ranks: np.ndarray, start: int, label: np.ndarray, x: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `x` with one date's regressors and label, less their means, and 0 without a label.

    Returns how many rows have each, and how many of those have a label.
    """
    has, n, label_total = x[-2], 0.0, 0.0
    for row in range(len(label)):
        has[row] = label[row] == label[row]
        n, label_total = n + has[row], label_total + (label[row] if has[row] else 0.0)
    counts, labelled = np.empty(len(x)), np.empty(len(x))
    counts[-2] = counts[-1] = labelled[-2] = labelled[-1] = n
    for feature in range(len(ranks)):
        rank, out = ranks[feature][start : start + len(label)], x[feature]
        count = both = total = 0.0
        for row in range(len(rank)):
            present = rank[row] > 0
            count += 1.0 if present else 0.0
            both += has[row] if present else 0.0
            total += has[row] * rank[row] if present else 0.0
        middle = (count + 1) / 2
        mean = (total - both * middle) / max(n, 1)
        for row in range(len(rank)):
            out[row] = has[row] * ((rank[row] - middle if rank[row] > 0 else 0.0) - mean)
        counts[feature], labelled[feature] = count, both
    for row in range(len(label)):
        x[-1, row] = label[row] - label_total / n if has[row] else 0.0
        x[-2, row] = 0
    return counts, labelled


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _products(x: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    products = np.empty(len(first))
    for pair in range(len(first)):
        a, b, total = x[first[pair]], x[second[pair]], 0.0
        for row in range(len(a)):
            total += a[row] * b[row]
        products[pair] = total
    return products


@njit(cache=True, nogil=True, fastmath={"contract"})
def _add_errors(
    x: np.ndarray,
    columns: np.ndarray,
    loadings: np.ndarray,
    slopes: np.ndarray,
    scale: np.ndarray,
    firm: np.ndarray,
    sums: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Add each row's share of each slope's error: its residual feature times its residual label."""
    totals, squares, dates = sums
    left, error = np.empty(x.shape[1]), np.empty(x.shape[1])
    for one in range(len(columns)):
        if np.isnan(scale[one]):
            continue
        feature, label = x[columns[one, 0]], x[-1]
        for row in range(len(left)):
            left[row], error[row] = feature[row], label[row]
        for place in range(loadings.shape[1]):
            control, (a, b) = x[columns[one, place + 1]], loadings[one, place]
            for row in range(len(left)):
                left[row] -= a * control[row]
                error[row] -= b * control[row]
        slope, size = slopes[one], scale[one]
        for row in range(len(left)):
            error[row] = size * left[row] * (error[row] - slope * left[row])
        squares[one] += add_shares(error, firm, totals[one])
        dates[one] += 1
