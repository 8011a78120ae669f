"""What is left of a feature's IC once size and sector are held fixed, or small firms left out."""

import numpy as np
import polars as pl
from numba import njit

from panelgrove.numerics.arithmetic import ratio
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import date_chunks, large_firms, rank_dates, read_only
from panelgrove.panel.spearman import spearman_by_date
from panelgrove.study import Study

EXPLAINED = 1e-7
"""A column counts as wholly explained when less than this share of its variance is left."""


def ics_net_of_size_and_sector(panel: Panel, study: Study) -> dict[str, np.ndarray]:
    """`ic_neutral` and `ic_ex_small` as (dates, features), where the panel has their columns."""
    settings, starts, rows = study.triage, panel.starts, panel.rows
    has_size, has_sectors = study.panel.size is not None, study.panel.group is not None
    if not (has_size or has_sectors):
        return {}
    target_ranks = rank_dates([rows["target"]], starts)[0]
    size_ranks = rank_dates([rows["size"]], starts)[0] if has_size else np.zeros(rows.height)
    sectors = np.zeros(rows.height, dtype=np.int64)
    if has_sectors:
        sectors = rows["group"].cast(pl.String).rank("dense").fill_null(0).cast(pl.Int64).to_numpy()
    neutral = np.full((len(starts) - 1, len(panel.features)), np.nan)

    def regress(chunk: tuple[int, int]) -> None:
        for date in range(*chunk):
            at = slice(starts[date], starts[date + 1])
            neutral[date] = _neutral_ic(
                panel.ranks[:, at], target_ranks[at], size_ranks[at], sectors[at], settings.min_obs
            )

    thread_map(regress, date_chunks(starts))
    columns = {"ic_neutral": neutral}
    if has_size:
        large = large_firms(rows["size"], starts, settings.small_firms)
        large_ranks = np.where(large, target_ranks, np.nan)[None]
        ic, _ = spearman_by_date(panel.ranks, large_ranks, starts, settings.min_obs)
        columns["ic_ex_small"] = ic
    return columns


def _neutral_ic(
    ranks: np.ndarray,
    label_ranks: np.ndarray,
    size_ranks: np.ndarray,
    sectors: np.ndarray,
    min_obs: int,
) -> np.ndarray:
    """Each feature's partial rank correlation with the label, given sector and size rank."""
    usable = np.flatnonzero(~np.isnan(label_ranks + size_ranks))
    order = usable[np.argsort(sectors[usable], kind="stable")]
    bounds = np.flatnonzero(np.diff(sectors[order], prepend=-1, append=-1))
    label, size = (column[order].astype(np.float64) for column in (label_ranks, size_ranks))
    moments = np.zeros((8, len(ranks)))
    row_work = np.empty(len(order), dtype=np.float32)
    ranks = read_only(ranks, np.float32)
    _within_sectors(ranks, order.astype(np.uint64), bounds, label, size, row_work, moments)
    n, sectors_seen, xx, yy, ss, xy, xs, ys = moments
    ss = np.where(ss > 0, ss, np.inf)
    x_left, y_left = xx - xs**2 / ss, yy - ys**2 / ss
    valid = (n >= min_obs) & (n > sectors_seen + 2)
    valid &= (x_left > EXPLAINED * xx) & (y_left > EXPLAINED * yy)
    return ratio(xy - xs * ys / ss, np.sqrt(np.where(valid, x_left * y_left, 0)))


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _within_sectors(
    ranks: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    label: np.ndarray,
    size: np.ndarray,
    gathered: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Sums of squares and products about each sector's means, over the rows with a value."""
    for feature in range(len(ranks)):
        for place in range(len(order)):
            gathered[place] = ranks[feature, order[place]]
        for sector in range(len(bounds) - 1):
            n = x = y = s = xx = yy = ss = xy = xs = ys = 0.0
            for place in range(np.uint64(bounds[sector]), np.uint64(bounds[sector + 1])):
                has = np.float64(gathered[place] > 0)
                a = np.float64(gathered[place]) if has else 0.0
                b, c = has * label[place], has * size[place]
                n, x, y, s = n + has, x + a, y + b, s + c
                xx, yy, ss = xx + a * a, yy + b * b, ss + c * c
                xy, xs, ys = xy + a * b, xs + a * c, ys + b * c
            if n:
                moments[0, feature] += n
                moments[1, feature] += 1
                moments[2, feature] += (n * xx - x * x) / n
                moments[3, feature] += (n * yy - y * y) / n
                moments[4, feature] += (n * ss - s * s) / n
                moments[5, feature] += (n * xy - x * y) / n
                moments[6, feature] += (n * xs - x * s) / n
                moments[7, feature] += (n * ys - y * s) / n
