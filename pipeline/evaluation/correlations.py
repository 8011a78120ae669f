"""The correlations between features' ranks, by date and on average."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy.spatial.distance import squareform

from panelgrove.evaluation.arrays import packed_mean
from panelgrove.evaluation.ranks import centre_ranks
from panelgrove.notes import LEAK
from panelgrove.numerics.arithmetic import ratio
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.ranking import date_chunks


def correlations_by_date(
    ranks: np.ndarray, counts: np.ndarray, starts: np.ndarray, min_obs: int
) -> np.ndarray:
    """The correlation of each two features' ranks over the rows that have both.

    The result is float32 (dates, pairs), with the pairs in the order of `np.triu_indices`.
    """
    upper = np.triu(np.ones((len(ranks), len(ranks)), dtype=bool), 1)
    correlations = np.empty((len(counts), upper.sum()), dtype=np.float32)

    def correlate(chunk: tuple[int, int]) -> None:
        for date in range(*chunk):
            block = ranks[:, starts[date] : starts[date + 1]]
            correlations[date] = _correlation_matrix(block, counts[date], min_obs)[upper]

    thread_map(correlate, date_chunks(starts))
    return correlations


def _correlation_matrix(ranks: np.ndarray, counts: np.ndarray, min_obs: int) -> np.ndarray:
    """Ranks are multiples of a half, so these sums are exact, in whatever order they are taken."""
    centred = centre_ranks(ranks, counts)
    products = centred @ centred.T
    # Element (i, j) is a sum for feature i over the rows where feature j has a value.
    pairs = np.repeat(counts[:, None].astype(np.float64), len(ranks), axis=1)
    sums = np.zeros_like(products)
    squares = np.repeat(products.diagonal()[:, None], len(ranks), axis=1)
    gappy = np.flatnonzero(counts < ranks.shape[1])
    if len(gappy):
        present = (ranks[gappy] > 0).astype(np.float64)
        pairs[:, gappy] = counts[gappy]
        pairs[np.ix_(gappy, gappy)] = present @ present.T
        sums[:, gappy] = centred @ present.T
        squares[:, gappy] = np.square(centred, out=centred) @ present.T
    variation = np.maximum(pairs * squares - sums**2, 0)
    correlation = ratio(pairs * products - sums * sums.T, np.sqrt(variation * variation.T))
    return np.where(pairs >= min_obs, correlation, np.nan)


def average_correlations(period_correlations: pl.DataFrame, features: int) -> np.ndarray:
    """The symmetric matrix of mean correlations, with 0 for a pair that was never seen together."""
    means, _ = packed_mean(period_correlations, np.float32, features * (features - 1) // 2)
    return squareform(np.nan_to_num(means))[:features, :features] + np.eye(features)


def correlation_table(correlation: np.ndarray, features: pl.Series) -> pl.DataFrame:
    """The whole matrix as a row per ordered pair, null for one that was never seen together."""
    a, b = np.indices(correlation.shape, dtype=np.uint32).reshape(2, -1)
    values = np.where(correlation == 0, np.nan, correlation).ravel()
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
