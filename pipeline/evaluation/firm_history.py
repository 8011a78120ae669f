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
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.ranking import date_starts, rank_dates, unit_ranks

HALF_LIVES = (np.inf, 2.0)
"""In years. A mix of the two sums follows features of any slow drift."""


def firm_history(labels: pl.DataFrame, folds: Iterable[Fold]) -> pl.DataFrame:
    """fold, symbol, and for each half-life the sum of a firm's centred label ranks in training."""
    rows = labels.sort("timestamp", maintain_order=True)
    firms, (firm,) = firm_codes(rows["symbol"])
    days = rows["timestamp"].to_physical().to_numpy()
    starts = date_starts(days)
    centred = unit_ranks(rank_dates([rows["label"]], starts)[0], starts) - 0.5
    dates, sizes, parts = rows["timestamp"].gather(starts[:-1]), np.diff(starts), []
    for fold in folds:
        first, stop = int((dates < fold.train_start).sum()), int((dates <= fold.train_end).sum())
        window = slice(starts[first], starts[stop])
        age = (fold.train_end - dates[first:stop]).dt.total_days().to_numpy() / 365.25
        sums = {}
        for life in HALF_LIVES:
            weights = np.repeat(0.5 ** (age / life), sizes[first:stop])
            # Whole numbers add up to the same in any order.
            terms = np.trunc(1e6 * centred[window] * weights)
            sums[f"history_{life}"] = np.bincount(firm[window], terms, len(firms)).astype(np.int64)
        totals = pl.DataFrame({"symbol": firms, **sums})
        seen = np.bincount(firm[window], minlength=len(firms)) > 0
        parts.append(totals.filter(seen).with_columns(fold=pl.lit(fold.fold, pl.Int64)))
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
