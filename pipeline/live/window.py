"""Which labels live scoring may read, and the training window that they make."""

from datetime import timedelta

import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.calendar import DEVELOPMENT
from panelgrove.panel.fold import Fold
from panelgrove.panel.folds import WalkForward
from panelgrove.panel.periods import CLOSED_DAYS
from panelgrove.study import Study
from panelgrove.study.live import live_settings

RECENT = 12
"""The periods before the newest that say what its input usually looks like."""


def readable(calendar: pl.DataFrame, study: Study) -> pl.DataFrame:
    """The periods whose labels were earned by the newest decision, and are not kept sealed."""
    earned = calendar.filter(pl.col("period") + study.label.horizon <= pl.col("period").max())
    # Without a delay, a return up to a period's last close is dated by that period's last day.
    closed = timedelta(days=0 if study.label.delay else CLOSED_DAYS)
    earned = earned.filter(pl.col("known_time") <= calendar["decision_time"][-1] + closed)
    return earned if live_settings(study).fit_on == "all" else earned.filter(part=DEVELOPMENT)


def live_fold(calendar: pl.DataFrame, labelled: pl.Series, study: Study) -> Fold:
    """The latest `folds.train` periods with labels, and the newest period in place of validation.

    Args:
        calendar: Every period of the panel.
        labelled: The readable periods that have a label.
        study: The study whose `folds` apply.
    """
    if labelled.is_empty():
        raise InputError(f"No period of {study.panel.path} has a label to fit on. Add labels.")
    return WalkForward.of(study).latest(calendar, labelled[-1])
