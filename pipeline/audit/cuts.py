"""A cut inside a fold, and the part of any table that was settled by then."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date

import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.fold import Fold

View = Callable[[pl.DataFrame], pl.DataFrame]

_OUTCOME = re.compile(r"label|target.*|val_.*|validation_.*")
"""The names of columns that say what happened next."""


@dataclass(frozen=True)
class Cut:
    """A day in a fold's validation window, after which the audit replaces the data."""

    fold: int
    place: str
    day: date
    """Everything that is not known by the end of this day is replaced."""
    labelled_to: date
    """The last panel date whose label is known by then."""
    labelled_decision: date
    """That date's decision time."""

    @classmethod
    def in_fold(cls, fold: Fold, calendar: pl.DataFrame) -> list["Cut"]:
        """The cuts at the window's first decision and in its middle.

        At the first, no validation label is known, so one that reached training shows.
        """
        window = calendar.filter(pl.col("timestamp").is_between(fold.val_start, fold.val_end))
        places = {(len(window) - 1) // 2: "the middle", 0: "the first decision"}
        cuts = []
        for row, place in sorted(places.items()):
            day = window["decision_time"][row]
            known = calendar.filter(pl.col("known_time") <= day)
            last = known.select("timestamp", "decision_time").max().fill_null(date.min).row(0)
            cuts.append(cls(fold.fold, place, day, *last))
        return cuts

    def __str__(self) -> str:
        return f"Cut at {self.place} of fold {self.fold}'s validation window, {self.day}"

    def view(
        self, table: str, columns: Collection[str], point_in_time: bool, fitted: bool
    ) -> View | None:
        """The part of a table that must not move, or None if it has none.

        `fitted` says that the table comes from a fold's training window, unless it is dated.
        """
        settled = [name for name in columns if not _OUTCOME.fullmatch(name)]
        time = next((name for name in ("decision_time", "timestamp") if name in columns), None)
        if point_in_time and time is None:
            raise InputError(
                f"'{table}' is called point-in-time, but has no decision_time or timestamp column. "
                "Add one, or correct `point_in_time`."
            )
        if time is None:
            return (lambda rows: rows.select(settled)) if fitted else None
        if point_in_time:
            return lambda rows: rows.filter(pl.col(time).cast(pl.Date) <= self.day).select(settled)
        dated, last = (
            ("timestamp", self.labelled_to)
            if "timestamp" in columns
            else (time, self.labelled_decision)
        )
        return lambda rows: rows.filter(pl.col(dated).cast(pl.Date) <= last).select(settled)
