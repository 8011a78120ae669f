"""One walk-forward fold."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import polars as pl


@dataclass(frozen=True)
class Fold:
    """A training window and the validation window that follows it. Every bound is inclusive.

    The first four dates are panel timestamps. The last four bound days of a daily series:
    `fit_from` and `fit_to` are the training window's first and last decision times, `score_from`
    is the day after the decision time that precedes the validation window, and `score_to` is the
    validation window's last decision time.
    """

    fold: int
    train_start: date
    train_end: date
    val_start: date
    val_end: date
    fit_from: date
    fit_to: date
    score_from: date
    score_to: date

    @classmethod
    def of(
        cls, number: int, calendar: pl.DataFrame, training: pl.DataFrame, validation: pl.DataFrame
    ) -> Self:
        """The fold of two windows of a calendar."""
        before = calendar.filter(pl.col("period") < validation["period"][0])
        return cls(
            fold=number,
            train_start=training["timestamp"][0],
            train_end=training["timestamp"][-1],
            val_start=validation["timestamp"][0],
            val_end=validation["timestamp"][-1],
            fit_from=training["decision_time"][0],
            fit_to=training["decision_time"][-1],
            score_from=before["decision_time"][-1] + timedelta(days=1),
            score_to=validation["decision_time"][-1],
        )

    def decision_times(self, calendar: pl.DataFrame) -> pl.DataFrame:
        """When each of the fold's periods is decided."""
        inside = pl.col("timestamp").is_between(self.train_start, self.val_end)
        return calendar.filter(inside).select("timestamp", "decision_time")


def read_folds(table: pl.DataFrame) -> list[Fold]:
    return [Fold(**row) for row in table.iter_rows(named=True)]
