"""The correlations between features' ranks, by date and on average."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numba import njit
from scipy.spatial.distance import squareform

from panelgrove.evaluation.arrays import packed_mean
from panelgrove.notes import LEAK
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.ranking import centre_ranks, date_chunks


def correlations_by_date(
    ranks: np.ndarray, counts: np.ndarray, starts: np.ndarray, min_obs: int
) -> np.ndarray:
    """The correlation of each two features' ranks over the rows that have both.

    The result is float32 (dates, pairs), with the pairs in the order of `np.triu_indices`.
    """
    correlations = np.empty((len(counts), len(ranks) * (len(ranks) - 1) // 2), dtype=np.float32)

    def correlate(chunk: tuple[int, int]) -> None:
        for date in range(*chunk):
            block = ranks[:, starts[date] : starts[date + 1]]
            _correlate_date(block, counts[date], min_obs, correlations[date])

    thread_map(correlate, date_chunks(starts))
    return correlations


def _correlate_date(ranks: np.ndarray, counts: np.ndarray, min_obs: int, out: np.ndarray) -> None:
    """Fill one date's correlations. Ranks are multiples of a half, so the sums are exact."""
    centred, gappy = centre_ranks(ranks, counts), counts < ranks.shape[1]
    present = (ranks[gappy] > 0).astype(np.float64)
    products = centred @ centred.T
    # Element (i, g) is a sum for feature i over the rows where the g-th gappy feature has a value.
    sums, squares = centred @ present.T, np.square(centred, out=centred) @ present.T
    place = np.where(gappy, np.cumsum(gappy) - 1, -1)
    shared = present @ present.T
    features = products.diagonal().copy(), counts.astype(np.float64), place, np.flatnonzero(gappy)
    _upper_triangle(products, sums, squares, shared, *features, min_obs, out)


@njit(cache=True, nogil=True, error_model="numpy")
def _upper_triangle(
    products: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
    shared: np.ndarray,
    own: np.ndarray,
    counts: np.ndarray,
    place: np.ndarray,
    gappy: np.ndarray,
    min_obs: int,
    out: np.ndarray,
) -> None:
    """Fill each pair's correlation. Over all its own rows, a feature's centred ranks sum to 0."""
    stop = passed = 0
    for i in range(len(place)):
        a = place[i]
        passed += a >= 0
        later, others = products[i, i + 1 :], own[i + 1 :]
        row, stop = out[stop : stop + len(later)], stop + len(later)
        if a < 0:
            # This loop is vectorised. The next corrects its pairs that have a gappy feature.
            pairs, square = counts[i], own[i]
            for at in range(len(later)):
                row[at] = _correlation(pairs, later[at], 0.0, square, 0.0, others[at], min_obs)
        for at in range(len(gappy) - passed if a < 0 else len(later)):
            j = gappy[passed + at] if a < 0 else i + 1 + at
            b = place[j]
            pairs = shared[a, b] if a >= 0 and b >= 0 else min(counts[i], counts[j])
            sum_i, square_i = (sums[i, b], squares[i, b]) if b >= 0 else (0.0, own[i])
            sum_j, square_j = (sums[j, a], squares[j, a]) if a >= 0 else (0.0, own[j])
            row[j - i - 1] = _correlation(
                pairs, products[i, j], sum_i, square_i, sum_j, square_j, min_obs
            )


@njit(inline="always", error_model="numpy")
def _correlation(
    pairs: float,
    product: float,
    sum_i: float,
    square_i: float,
    sum_j: float,
    square_j: float,
    min_obs: int,
) -> float:
    spread = max(pairs * square_i - sum_i**2, 0.0) * max(pairs * square_j - sum_j**2, 0.0)
    correlation = (pairs * product - sum_i * sum_j) / np.sqrt(spread)
    return correlation if (pairs >= min_obs) & (spread > 0) else np.nan


def average_correlations(period_correlations: pl.DataFrame, features: int) -> np.ndarray:
    """The symmetric matrix of mean correlations, with NaN for a pair never seen together."""
    means, _ = packed_mean(period_correlations, np.float32, features * (features - 1) // 2)
    return squareform(means)[:features, :features] + np.eye(features)


def correlation_table(correlation: np.ndarray, features: pl.Series) -> pl.DataFrame:
    """The whole matrix as a row per ordered pair, null for one that was never seen together."""
    a, b = np.indices(correlation.shape, dtype=np.uint32).reshape(2, -1)
    values = correlation.ravel()
    return pl.DataFrame(
        {"feature_a": features.gather(a), "feature_b": features.gather(b), "correlation": values},
        nan_to_null=True,
    )


def closest_features(
    correlations: pl.DataFrame,
    ledger: pl.DataFrame,
    count: int,
    features: Iterable[str] | None = None,
) -> dict[str, list[str]]:
    """Each feature's nearest others by absolute correlation, nearest first, and never a leak."""
    names = sorted(ledger["feature"])
    size = correlations["correlation"].fill_null(0).abs().to_numpy().reshape(len(names), -1).copy()
    np.fill_diagonal(size, 0)
    size[:, np.isin(names, ledger.filter(note=LEAK)["feature"].to_list())] = 0
    rows = dict(zip(names, size, strict=True))
    return {
        name: [names[at] for at in np.argsort(-rows[name], kind="stable")[:count] if rows[name][at]]
        for name in (names if features is None else features)
    }
