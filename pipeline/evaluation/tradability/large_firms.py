"""A panel's ranks once its small firms are left out."""

import numpy as np
from numba import njit

from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import large_firms, read_only
from panelgrove.panel.spearman import BUCKET, RANK, fill_buckets, rank_again, work_areas


def without_small_firms(panel: Panel, small_share: float) -> Panel:
    """The same rows, with the large firms ranked among themselves and the others missing."""
    kept = np.where(large_firms(panel.rows["size"], panel.starts, small_share), 1, np.nan)
    ranks = np.empty(panel.ranks.shape, dtype=np.float32)
    work = work_areas(2, int(np.diff(panel.starts).max(initial=0)))
    given = read_only(panel.ranks, np.float32), read_only(kept, np.float32)
    _rank_among(*given, read_only(panel.starts, np.int64), work, ranks)
    return panel.replace(ranks=ranks)


@njit(cache=True, nogil=True)
def _rank_among(
    ranks: np.ndarray, kept: np.ndarray, starts: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    own, mask = work[0], work[1]
    bucket, centred = own[BUCKET], own[RANK]
    for date in range(len(starts) - 1):
        start, stop = starts[date], starts[date + 1]
        keep = kept[start:stop]
        fill_buckets(keep, mask)
        for feature in range(len(ranks)):
            last, cubes = fill_buckets(ranks[feature][start:stop], own)
            count = rank_again(own, stop - start, last, cubes, mask)[0]
            again = out[feature][start:stop]
            for row in range(len(again)):
                rank = np.float32(centred[np.uint32(bucket[row])] + count + 1) / 2
                again[row] = rank * keep[row] if bucket[row] else np.nan
