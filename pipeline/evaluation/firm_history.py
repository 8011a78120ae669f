"""A model's predictions, net of how each firm did in the training window.

Persistent features tell firms apart, even if they are noise. A model that is fitted on many of them
learns which firms did well, and since that lasts, it has an IC out of sample that says nothing of
the features. That part of a prediction is a sum of the firm's own past labels, in which the older
ones count less as the features drift.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import polars as pl

from panelgrove.panel.fold import Fold
from panelgrove.panel.ranking import date_starts

HALF_LIVES = (np.inf, 2.0)
"""In years. A mix of the two sums follows features of any slow drift."""


def firm_history(labels: pl.DataFrame, folds: Iterable[Fold]) -> pl.DataFrame:
    """fold, symbol, and for each half-life the sum of a firm's centred label ranks in training."""
    rank = ((pl.col("label").rank() - 0.5) / pl.col("label").count() - 0.5).over("timestamp")
    ranks = labels.select("timestamp", "symbol", rank=rank)
    parts = []
    for fold in folds:
        age = (pl.lit(fold.train_end) - pl.col("timestamp")).dt.total_days() / 365.25
        # Whole numbers add up to the same in any order.
        sums = {
            f"history_{life}": (1e6 * pl.col("rank") * 0.5 ** (age / life)).cast(pl.Int64)
            for life in HALF_LIVES
        }
        window = ranks.filter(pl.col("timestamp").is_between(fold.train_start, fold.train_end))
        totals = window.select("symbol", **sums).group_by("symbol").sum()
        parts.append(totals.with_columns(fold=pl.lit(fold.fold, pl.Int64)))
    return pl.concat(parts)


def net_of_history(predictions: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """One model's rows, with each `prediction` as its rank's residual on `history`, by date."""
    rows = predictions.drop_nulls("prediction").sort("timestamp", "symbol")
    known = rows.join(history, on=["fold", "symbol"], how="left", maintain_order="left")
    x = known.select(pl.col("^history_.*$").fill_null(0) / 1e6, constant=1.0).to_numpy()
    ranks = rows.select(pl.col("prediction").rank().over("timestamp")).to_numpy()[:, 0].copy()
    for start, stop in pairwise(date_starts(rows["timestamp"].rle_id().to_numpy())):
        at = slice(start, stop)
        ranks[at] -= x[at] @ np.linalg.lstsq(x[at], ranks[at])[0]
    # Rounding keeps ties, and keeps a constant prediction constant.
    return rows.with_columns(prediction=ranks.round(6))
