"""The audit's comparison: the part of a table that a cut cannot change, and where it moved."""

import json
import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.fold import Fold
from panelgrove.tables.table import Table, Timing

View = Callable[[pl.DataFrame], pl.DataFrame]

TOLERANCE = 1e-12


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
    decided_to: date
    """The last panel date whose decision is made by then."""
    traded_to: date
    """The last panel date whose orders are filled by then, after the drift that came before."""

    @classmethod
    def in_fold(cls, fold: Fold, calendar: pl.DataFrame, horizon: int) -> list["Cut"]:
        """The cuts at the window's first decision, and at the trade in its middle.

        At the first, no validation label is known, so one that reached training shows. At the
        other, all that a weight or a cost may use is known, and nothing of what it then earns.
        """
        ended = calendar.select(pl.col("period") + horizon, ended="known_time")
        calendar = calendar.join(ended, on="period", how="left", maintain_order="left")
        calendar = calendar.with_columns(
            traded=pl.max_horizontal("^(decision_time|execution_time|ended)$")
        )
        window = calendar.filter(pl.col("timestamp").is_between(fold.val_start, fold.val_end))
        first, middle = window["decision_time"][0], window["traded"][(len(window) - 1) // 2]

        def last(column: str, time: str, day: date) -> date:
            return calendar.filter(pl.col(time) <= day).select(pl.max(column)).item() or date.min

        return [
            cls(
                fold.fold,
                place,
                day,
                labelled_to=last("timestamp", "known_time", day),
                labelled_decision=last("decision_time", "known_time", day),
                decided_to=last("timestamp", "decision_time", day),
                traded_to=last("timestamp", "traded", day),
            )
            for day, place in sorted({middle: "the middle", first: "the first decision"}.items())
        ]

    def __str__(self) -> str:
        return f"Cut at {self.place} of fold {self.fold}'s validation window, {self.day}"

    def views(
        self, table: Table, columns: Collection[str], in_fold: bool, built_in: bool
    ) -> list[View]:
        """The parts of a table that must not move.

        `in_fold` says that a fold makes the table without reading its own predictions.
        """
        settled = table.without_outcomes(columns)
        times = [name for name in ("decision_time", "timestamp") if name in columns]
        undeclared: Timing = "realised" if times else "training" if in_fold else "summary"
        timing = table.timing or undeclared
        if timing == "summary":
            return []
        if timing == "training":
            return [lambda rows: rows.select(settled)]
        if not times:
            raise InputError(
                f"'{table.name}' has the timing {timing}, but no decision_time or timestamp "
                "column. Add one, or correct its timing."
            )
        if timing == "point_in_time":
            # A weight that looked ahead must not escape by giving itself a later decision_time.
            traded = [up_to("timestamp", self.traded_to, settled)] if built_in and times[1:] else []
            return [up_to(times[0], self.day, settled), *traded]
        last = self.labelled_to if times[-1] == "timestamp" else self.labelled_decision
        traded = [up_to("timestamp", self.traded_to, table.traded)] if table.traded else []
        return [up_to(times[-1], last, settled), *traded]


def up_to(time: str, last: date, columns: Collection[str]) -> View:
    """The view of these columns, in the rows whose `time` is no later than `last`."""
    return lambda rows: rows.filter(pl.col(time).cast(pl.Date) <= last).select(*columns)


def first_difference(expected: pl.DataFrame, found: pl.DataFrame) -> str | None:
    """Name the first column that moved, with an example. Floats agree to 1e-12."""
    if expected.columns != found.columns:
        odd = set(expected.columns) ^ set(found.columns)
        return f"column {min(odd)} is in only one" if odd else "whose columns changed places"
    if expected.height != found.height:
        return f"column {expected.columns[0]} went from {expected.height} to {found.height} rows"
    for before, after in zip(expected, found, strict=True):
        moved = np.flatnonzero(_moved(before, after))
        if len(moved):
            row = int(moved[0])
            example = f"{before[row]!s:.40} became {after[row]!s:.40}"
            return f"column {before.name} moved in {len(moved):,} rows ({example})"
    return None


def _moved(before: pl.Series, after: pl.Series) -> np.ndarray:
    if before.dtype.is_float():
        values = before.to_numpy(), after.to_numpy()
        return ~np.isclose(*values, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)
    moved = before.ne_missing(after).to_numpy().copy()
    if before.dtype == after.dtype == pl.String:
        stored_models = before.str.starts_with("{").fill_null(False).to_numpy()
        for row in np.flatnonzero(moved & stored_models).tolist():
            with suppress(TypeError, ValueError):
                moved[row] = not _close(json.loads(before[row]), json.loads(after[row]))
    return moved


def _close(before: object, after: object) -> bool:
    """Compare stored models, which are JSON."""
    if isinstance(before, dict) and isinstance(after, dict):
        return _close([list(item) for item in before.items()], [list(i) for i in after.items()])
    if isinstance(before, list) and isinstance(after, list):
        return len(before) == len(after) and all(map(_close, before, after))
    if isinstance(before, float) and isinstance(after, float):
        return math.isclose(before, after, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return before == after
