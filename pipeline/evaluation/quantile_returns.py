"""Quantile returns: the label's mean and median in each group of a feature, lowest first."""

import numpy as np
import polars as pl
from numba import njit

from panelgrove.evaluation.arrays import packed_mean, typed_frame
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.ranking import date_chunks, read_only
from panelgrove.panel.spearman import BUCKET, RANK, fill_buckets, rank_again, work_areas

_SCHEMA = {
    "feature": pl.String,
    "group": pl.Int64,
    "mean_label": pl.Float64,
    "median_label": pl.Float64,
    "n_periods": pl.Int64,
}


def quantile_returns_by_date(
    ranks: np.ndarray,
    label: np.ndarray,
    label_ranks: np.ndarray,
    starts: np.ndarray,
    scored: np.ndarray,
    groups: int,
) -> np.ndarray:
    """(dates, features, groups, 2): the mean and median label, where (date, feature) is `scored`.

    Of n rows with both values, the one of average rank r is in group floor((r - 1) groups / n).
    """
    ranks, label_ranks = read_only(ranks, np.float32), read_only(label_ranks, np.float32)
    quantile_returns = np.full((*scored.shape, groups, 2), np.nan)

    def summarize(chunk: tuple[int, int]) -> None:
        work = work_areas(2, np.diff(starts[chunk[0] : chunk[1] + 1]).max())
        members = np.empty((groups + 1, work.shape[2]))
        sizes = np.empty(groups + 1, dtype=np.uint32)
        for date in range(*chunk):
            rows = slice(starts[date], starts[date + 1])
            labelled = np.flatnonzero(~np.isnan(label[rows]))
            order = labelled[np.argsort(label[rows][labelled])]
            _group_means_and_medians(
                ranks,
                rows.start,
                label_ranks[rows],
                np.flatnonzero(scored[date]),
                order.astype(np.uint32),
                label[rows][order],
                work,
                members,
                sizes,
                quantile_returns[date],
            )

    thread_map(summarize, date_chunks(starts))
    return quantile_returns


@njit(cache=True, nogil=True)
def _group_means_and_medians(
    ranks: np.ndarray,
    start: int,
    label_ranks: np.ndarray,
    features: np.ndarray,
    order: np.ndarray,
    sorted_labels: np.ndarray,
    work: np.ndarray,
    members: np.ndarray,
    sizes: np.ndarray,
    quantile_returns: np.ndarray,
) -> None:
    """Deal the labels to the groups in rising order, so that each median lies in the middle."""
    rows, groups = len(label_ranks), len(sizes) - 1
    x, y = work[0], work[1]
    fill_buckets(label_ranks, y)
    bucket, group_of = x[BUCKET], x[RANK]
    for feature in features:
        last, cubes = fill_buckets(ranks[feature][start : start + rows], x)
        pairs, _ = rank_again(x, rows, last, cubes, y)
        for place in range(last + 1):
            group_of[place] = np.int32((group_of[place] + pairs - 1.0) * groups / (2 * pairs))
        group_of[0] = groups
        for group in range(groups + 1):
            sizes[group] = 0
        for place in range(len(order)):
            own = np.uint32(group_of[np.uint32(bucket[order[place]])])
            members[own, sizes[own]] = sorted_labels[place]
            sizes[own] += 1
        for group in range(groups):
            labels, size, total = members[group], np.int64(sizes[group]), 0.0
            for place in range(size):
                total += labels[place]
            if size:
                quantile_returns[feature, group, 0] = total / size
                quantile_returns[feature, group, 1] = (
                    labels[(size - 1) // 2] + labels[size // 2]
                ) / 2


def spreads(quantile_returns: np.ndarray) -> np.ndarray:
    """(dates, features): the mean label of the highest group that exists, less the lowest's."""
    means = quantile_returns[..., 0]
    exists = ~np.isnan(means)
    lowest, highest = exists.argmax(axis=2), means.shape[2] - 1 - exists[..., ::-1].argmax(axis=2)
    ends = np.take_along_axis(means, np.stack([lowest, highest], axis=2), axis=2)
    return np.where(highest > lowest, ends[..., 1] - ends[..., 0], np.nan)


def average_quantile_returns(
    by_date: pl.DataFrame, features: list[str], scored: np.ndarray, groups: int
) -> pl.DataFrame:
    """Each group that exists, numbered from 1, averaged over the dates on which it does."""
    shape = (len(features), groups, 2)
    means, counts = (
        array.reshape(shape) for array in packed_mean(by_date, np.float64, int(np.prod(shape)))
    )
    feature, group = np.nonzero(counts[:, :, 0] * scored[:, None])
    columns = {
        "feature": [features[position] for position in feature],
        "group": group + 1,
        "mean_label": means[feature, group, 0],
        "median_label": means[feature, group, 1],
        "n_periods": counts[feature, group, 0],
    }
    return typed_frame(columns, _SCHEMA)


def monotonicity(quantile_returns: pl.DataFrame) -> dict[str, float]:
    """Each feature's rank correlation of group number with group mean."""
    correlation = pl.corr("group", "mean_label", method="spearman")
    return dict(quantile_returns.group_by("feature").agg(correlation).iter_rows())
