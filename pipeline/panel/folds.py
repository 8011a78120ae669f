"""Walk-forward folds, counted in periods back from the seal."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.calendar import DEVELOPMENT, HOLDOUT
from panelgrove.panel.fold import Fold
from panelgrove.study import Study
from panelgrove.study.folds import FoldSettings

if TYPE_CHECKING:
    from panelgrove.panel.panel import Panel


@dataclass(frozen=True)
class WalkForward:
    """Folds that each train on the past and validate on what follows, after a gap.

    The last fold ends with the last period. It is also a scikit-learn splitter, for `cv=`.

    Args:
        count: The number of folds.
        train: The periods in a training window, or `expanding` for all earlier ones.
        validation: The periods in a validation window.
        gap: The periods left out between the two. By default it is the label's horizon, so that
            every training label is known before the first validation decision.
        date: For `split` on a frame, its column of dates. `groups` may give the dates instead.
        horizon: For `split` on anything but a `Panel`, the number of dates that a label spans.

    Example:
        >>> folds = WalkForward(count=2, train=3, validation=1)
        >>> [(a.tolist(), b.tolist()) for a, b in folds.split(np.zeros(6), groups=range(6))]
        [([0, 1, 2], [4]), ([1, 2, 3], [5])]
    """

    count: int
    train: int | Literal["expanding"]
    validation: int
    gap: int | None = None
    date: str = "timestamp"
    horizon: int = 1

    def __post_init__(self) -> None:
        FoldSettings.of({name: getattr(self, name) for name in FoldSettings.model_fields})

    @classmethod
    def of(cls, study: Study) -> Self:
        """A study's folds."""
        folds = study.folds
        return cls(
            folds.count, folds.train, folds.validation, folds.gap, horizon=study.label.horizon
        )

    def folds(self, panel: "Panel") -> list[Fold]:
        """The folds of a panel, oldest first."""
        calendar = panel.calendar.with_columns(part=pl.lit(DEVELOPMENT))
        return self.over(calendar, panel.spec.horizon, "The panel")

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each fold's training rows and validation rows, by position in `X`."""
        from panelgrove.panel.frames import column, date_codes
        from panelgrove.panel.panel import Panel

        if isinstance(X, Panel):
            dates, folds = X.rows["timestamp"], self.folds(X)
        else:
            if groups is None and not hasattr(X, "columns"):
                raise InputError("WalkForward needs each row's date. Give the dates as `groups`.")
            given = column(X, self.date, "X") if groups is None else np.asarray(groups)
            # Only the dates' order counts, so consecutive days stand for them.
            dates = pl.Series(date_codes(given, "The date")[0], dtype=pl.Int32).cast(pl.Date)
            day, part = pl.col("timestamp"), pl.lit(DEVELOPMENT)
            calendar = dates.unique().sort().to_frame("timestamp")
            calendar = calendar.with_columns(period=day.to_physical(), decision_time=day, part=part)
            folds = self.over(calendar, self.horizon, "X")
        for fold in folds:
            training = dates.is_between(fold.train_start, fold.train_end)
            validation = dates.is_between(fold.val_start, fold.val_end)
            yield np.flatnonzero(training), np.flatnonzero(validation)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.count

    def over(self, calendar: pl.DataFrame, horizon: int, source: object) -> list[Fold]:
        """The folds of a calendar's development periods. Messages name the `source`."""
        development, gap = _periods(calendar, DEVELOPMENT), self._gap(horizon)
        count, length = self.count, self.validation
        span = development[-1] - development[0] + 1 if development else 0
        shortest = length if self.train == "expanding" else self.train
        fit = max(0, (span - shortest - gap) // length)
        if fit < count:
            remedy = "Lower folds.count, " if fit else "Lower "
            raise InputError(
                f"{source} has {span} development periods, so {fit} of the {count} folds "
                f"fit. They need {shortest + gap + count * length}: {shortest} to train, a gap "
                f"of {gap}, and {count} x {length} to validate. {remedy}folds.train or "
                "folds.validation, or start the holdout later."
            )
        starts = range(development[-1] + 1 - count * length, development[-1] + 1, length)
        return [
            self._fold(number, calendar, range(start, start + length), gap, source)
            for number, start in enumerate(starts)
        ]

    def holdout(self, calendar: pl.DataFrame, source: object) -> Fold:
        """A fresh training window of development rows, with the holdout to validate on."""
        if not (sealed := _periods(calendar, HOLDOUT)):
            raise InputError(
                f"{source} has no row whose label is earned wholly inside the holdout. Its last "
                f"row is dated {calendar['timestamp'][-1]}. Add later rows, or widen the holdout."
            )
        periods = range(sealed[0], sealed[-1] + 1)
        return self._fold(self.count, calendar, periods, self._gap(self.horizon), source)

    def latest(self, calendar: pl.DataFrame, labelled: datetime.date) -> Fold:
        """A training window that ends on the date `labelled`, and the newest period to score."""
        last = calendar.filter(pl.col("timestamp") <= labelled)["period"][-1]
        return Fold.of(self.count, calendar, self._training(calendar, last), calendar.tail(1))

    def _gap(self, horizon: int) -> int:
        if self.gap is not None and self.gap < horizon - 1:
            raise InputError(
                f"The gap is {self.gap}, so training labels of {horizon} periods would overlap "
                f"validation labels. Use at least {horizon - 1}, or leave it unset."
            )
        return horizon if self.gap is None else self.gap

    def _training(self, calendar: pl.DataFrame, last: int) -> pl.DataFrame:
        known = calendar.filter(pl.col("period") <= last)
        rolling = self.train != "expanding"
        return known.filter(pl.col("period") > last - int(self.train)) if rolling else known

    def _fold(
        self, number: int, calendar: pl.DataFrame, periods: range, gap: int, source: object
    ) -> Fold:
        last = min([periods[0] - gap - 1, *_periods(calendar, DEVELOPMENT)[-1:]])
        validation = calendar.filter(pl.col("period").is_between(periods[0], periods[-1]))
        if "execution_time" in calendar.columns and len(validation):
            # A delayed label ends inside a later period, which a short gap does not cover.
            unknown = calendar.filter(pl.col("known_time") > validation["decision_time"][0])
            last = min(last, unknown["period"][0] - 1)
        training = self._training(calendar.filter(part=DEVELOPMENT), last)
        for name, window in (("training", training), ("validation", validation)):
            if window.is_empty():
                raise InputError(
                    f"{source} has no rows in the {name} window of fold {number}. Fill the "
                    "hole in its dates, or lengthen folds.train and folds.validation."
                )
        return Fold.of(number, calendar, training, validation)


def make_folds(calendar: pl.DataFrame, study: Study) -> list[Fold]:
    """The study's folds, oldest first. The last one ends with the last development period."""
    return WalkForward.of(study).over(calendar, study.label.horizon, study.panel.path)


def holdout_fold(calendar: pl.DataFrame, study: Study) -> Fold:
    """The study's fold whose validation window is the holdout."""
    return WalkForward.of(study).holdout(calendar, study.panel.path)


def _periods(calendar: pl.DataFrame, part: str) -> list[int]:
    return calendar.filter(pl.col("part") == part)["period"].to_list()
