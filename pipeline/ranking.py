"""Ranks within each date: computed once, and read by every later stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.stats import rankdata


def date_starts(dates: np.ndarray) -> np.ndarray:
    """Where each date begins in sorted `dates`, followed by the number of rows."""
    if len(dates) == 0:
        return np.zeros(1, dtype=np.int64)
    return np.concatenate([[0], np.flatnonzero(dates[1:] != dates[:-1]) + 1, [len(dates)]])


def rank_dates(columns: Sequence[np.ndarray], starts: np.ndarray) -> np.ndarray:
    """Average ranks from 1 within each date, as float32 (columns, rows). NaN stays NaN."""
    ranks = np.empty((len(columns), starts[-1]), dtype=np.float32)
    for row, column in zip(ranks, columns, strict=True):
        for start, stop in zip(starts[:-1], starts[1:], strict=True):  # noqa: RUF007
            row[start:stop] = rankdata(column[start:stop], nan_policy="omit")
    return ranks


@dataclass(frozen=True)
class RankedPanel:
    """Whole dates of a panel, sorted by date and firm, with each feature ranked within its date.

    `rows` has timestamp, symbol, period, decision_time, known_time, label (the raw return, null
    where there is none) and target (the study's variant of it), and size and group if the study
    names them. `period` numbers the decision periods consecutively, so a row's label is earned in
    periods `period + 1` to `period + horizon`, whatever the label's timing.

    `ranks` is float32 (features, rows), over all of a date's rows, labelled or not. `levels` is
    float64 (features, dates): the feature's value where a date has just one, else NaN.
    """

    rows: pl.DataFrame
    features: tuple[str, ...]
    ranks: np.ndarray
    levels: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        return date_starts(self.rows["period"].to_numpy())
