"""Walk-forward folds, counted in periods back from the seal."""

from datetime import timedelta

import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.calendar import DEVELOPMENT, HOLDOUT
from panelgrove.panel.fold import Fold
from panelgrove.study import Study


def make_folds(calendar: pl.DataFrame, study: Study) -> list[Fold]:
    """The study's folds, oldest first. The last one ends with the last development period."""
    development = _periods(calendar, DEVELOPMENT)
    count, length, train = study.folds.count, study.folds.validation, study.folds.train
    span = development[-1] - development[0] + 1 if development else 0
    shortest = length if train == "expanding" else train
    fit = max(0, (span - shortest - study.gap) // length)
    if fit < count:
        remedy = "Lower folds.count, " if fit else "Lower "
        raise InputError(
            f"{study.panel.path} has {span} development periods, so {fit} of the {count} folds "
            f"fit. They need {shortest + study.gap + count * length}: {shortest} to train, a gap "
            f"of {study.gap}, and {count} x {length} to validate. {remedy}folds.train or "
            "folds.validation, or start the holdout later."
        )
    starts = range(development[-1] + 1 - count * length, development[-1] + 1, length)
    return [
        _fold(number, calendar, start, start + length - 1, study)
        for number, start in enumerate(starts)
    ]


def holdout_fold(calendar: pl.DataFrame, study: Study) -> Fold:
    """A fresh training window of development rows, with the holdout as its validation window."""
    holdout = _periods(calendar, HOLDOUT)
    if not holdout:
        raise InputError(
            f"{study.panel.path} has no row whose label is earned wholly inside the holdout. Its "
            f"last row is dated {calendar['timestamp'][-1]}. Add later rows, or widen the holdout."
        )
    return _fold(study.folds.count, calendar, holdout[0], holdout[-1], study)


def _periods(calendar: pl.DataFrame, part: str) -> list[int]:
    return calendar.filter(pl.col("part") == part)["period"].to_list()


def _fold(number: int, calendar: pl.DataFrame, first: int, last: int, study: Study) -> Fold:
    period = pl.col("period")
    train_end = min([first - study.gap - 1, *_periods(calendar, DEVELOPMENT)[-1:]])
    training = calendar.filter(period <= train_end, pl.col("part") == DEVELOPMENT)
    if study.folds.train != "expanding":
        training = training.filter(period > train_end - study.folds.train)
    validation = calendar.filter(period.is_between(first, last))
    for name, window in (("training", training), ("validation", validation)):
        if window.is_empty():
            raise InputError(
                f"{study.panel.path} has no rows in the {name} window of fold {number}. Fill the "
                "hole in its dates, or lengthen folds.train and folds.validation."
            )
    return Fold(
        fold=number,
        train_start=training["timestamp"][0],
        train_end=training["timestamp"][-1],
        val_start=validation["timestamp"][0],
        val_end=validation["timestamp"][-1],
        fit_from=training["decision_time"][0],
        fit_to=training["decision_time"][-1],
        score_from=calendar.filter(period < first)["decision_time"][-1] + timedelta(days=1),
        score_to=validation["decision_time"][-1],
    )
