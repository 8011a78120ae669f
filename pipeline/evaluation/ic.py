"""The information coefficient of any frame's columns."""

from collections.abc import Sequence
from typing import Any

from panelgrove.evaluation.arrays import long_frame
from panelgrove.evaluation.spearman import spearman_by_date
from panelgrove.inputs.frames import (
    Frame,
    feature_list,
    key_column,
    like,
    numeric_column,
    refuse_unordered_text,
    to_polars,
)
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.ranking import date_starts, rank_dates


def rank_ic(
    frame: Frame, *, features: str | Sequence[str], label: str, date: str, min_obs: int = 30
) -> Any:
    """Each date's rank correlation of each feature with the label, over the rows that have both.

    Returns feature, timestamp, ic and n_obs, sorted by feature and date, as the kind of frame that
    came in.

    Args:
        frame: A Polars or pandas panel with a row per firm and date, in any order.
        features: The numeric column or columns to score.
        label: The column of returns earned after the row's date.
        date: The column of dates. Text must be year first.
        min_obs: With fewer pairs, or a constant side, a date's `ic` is null.
    """
    data = to_polars(frame)
    names = feature_list(features)
    columns = [numeric_column(data, name) for name in (*names, label)]
    dates = key_column(data, date)
    if not dates.is_sorted():
        order = dates.arg_sort()
        dates, *columns = thread_map(lambda column: column.gather(order), [dates, *columns])
    starts = date_starts(dates.rle_id().to_numpy())
    distinct = dates.gather(starts[:-1])
    refuse_unordered_text(distinct, f"Column '{date}'")
    ranks = rank_dates(columns, starts)
    ic, pairs = spearman_by_date(ranks[:-1], ranks[-1:], starts, min_obs)
    series = long_frame(names, distinct, {"ic": ic, "n_obs": pairs})
    return like(series.sort("feature", maintain_order=True), frame)
