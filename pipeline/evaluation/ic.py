"""The information coefficient of any frame's columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from panelgrove.evaluation import arguments
from panelgrove.evaluation.spearman import spearman_by_date
from panelgrove.evaluation.tables import long_table
from panelgrove.frames import Frame, like, to_polars
from panelgrove.parallel import thread_map
from panelgrove.ranking import date_starts, rank_dates


def rank_ic(
    frame: Frame, *, features: str | Sequence[str], label: str, date: str, min_obs: int = 30
) -> Any:
    """Each date's rank correlation of each feature with the label, over the rows that have both.

    Returns feature, timestamp, ic and n_obs, sorted by feature and date, as the kind of frame
    that came in. `ic` is null with fewer than `min_obs` pairs, or where either side is constant.
    """
    data = to_polars(frame)
    names = arguments.feature_list(features)
    columns = [arguments.numeric_column(data, name) for name in (*names, label)]
    dates = arguments.key_column(data, date)
    order = None if dates.is_sorted() else dates.arg_sort()
    dates = dates if order is None else dates.gather(order)
    codes = dates.rle_id().to_numpy()

    def score(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        starts = date_starts(codes[rows])
        ranks = rank_dates([arguments.take(c, order, rows).to_numpy() for c in columns], starts)
        return spearman_by_date(ranks[:-1], ranks[-1:], starts, min_obs)

    blocks = thread_map(score, arguments.blocks_of_dates(codes, len(columns)))
    ic, pairs = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    series = long_table(names, dates.gather(date_starts(codes)[:-1]), {"ic": ic, "n_obs": pairs})
    return like(series.sort(pl.col("feature"), maintain_order=True), frame)
