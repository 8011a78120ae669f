"""When things became known, worked out again from the manual's rules.

The copies and the cuts take their dates from the study's own code, so an error there would hide
itself. This module therefore imports none of that code, and is held against it on every date.
"""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from panelgrove.study import Study

_STEPS = {"weekly": (1, "w"), "monthly": (1, "mo"), "quarterly": (3, "mo"), "annual": (12, "mo")}
_LAG_UNITS = {"d": (1, "d"), "w": (7, "d"), "m": (1, "mo"), "q": (3, "mo"), "y": (12, "mo")}


@dataclass(frozen=True)
class OwnCalendar:
    """A study's periods. Beyond the days that it knows, it errs in the study's favour."""

    study: Study
    days: pl.Series
    """The dates of the panel and the label, in order, which are the periods of a daily study."""

    def start(self, dates: pl.Series, later: int) -> pl.Series:
        """The first day of the period that is so many after each date's."""
        if self.study.panel.frequency == "daily":
            return _counted(self.days, dates, later, "left")
        size, unit = _STEPS[self.study.panel.frequency]
        return dates.dt.truncate(f"{size}{unit}").dt.offset_by(f"{size * later}{unit}")

    def end(self, dates: pl.Series, later: int = 0) -> pl.Series:
        if self.study.panel.frequency == "daily":
            return self.start(dates, later)
        return self.start(dates, later + 1).dt.offset_by("-1d")

    def public_from(self, dates: pl.Series, lag: int | str | None) -> pl.Series:
        """The first day on which a joined figure of each date may be used."""
        number, letter = re.findall(r"(\d+)\s*(\w?)", str(lag or 0).lower())[0]
        daily = self.study.panel.frequency == "daily"
        if letter not in _LAG_UNITS and int(number):
            days = self.start(dates, int(number))
            return days.zip_with(dates.is_between(self.days[0], days), dates) if daily else days
        size, unit = _LAG_UNITS.get(letter, (0, ""))
        days = dates.dt.offset_by(f"{size * int(number)}{unit or 'd'}")
        if unit == "mo":
            days = days.dt.month_end().zip_with(dates == dates.dt.month_end(), days)
        if unit == "d" or daily:
            return days
        return days.dt.offset_by("-3d").zip_with(days == self.end(days), days)

    def times(self, stated: pl.DataFrame, trading_days: pl.Series | None) -> pl.DataFrame:
        """The latest decision_time, and the earliest other times, that each period may have.

        Args:
            stated: Each timestamp, with the latest date that the panel gives in its period.
            trading_days: Those in which a delay is counted.
        """
        label, panel, typed = self.study.label, self.study.panel, stated["stated"]
        back = -label.horizon if label.timing == "features_lagged" else 0
        end, known_at = self.end(typed, back), panel.known_at
        if not known_at and panel.frequency not in ("daily", "weekly"):
            known_at = "end" if (typed.dt.day() == 1).all() else None
        decision = self.start(typed, back) if known_at == "start" else end
        if known_at is None:
            decision = end.replace(self.end(typed), typed)
        times = {"known_time": self.end(typed, back + label.horizon)}
        if label.delay and trading_days is not None:
            times = {
                name: _counted(trading_days, days, label.delay - 1, "right")
                for name, days in (times | {"execution_time": end}).items()
            }
        return stated.select("timestamp", decision_time=decision, **times)


def _counted(
    days: pl.Series, dates: pl.Series, steps: int, side: Literal["left", "right"]
) -> pl.Series:
    at = np.searchsorted(days.to_numpy(), dates.to_numpy(), side)
    return days.gather((at + steps).clip(0, len(days) - 1))


def wrong_time(calendar: pl.DataFrame, own: pl.DataFrame) -> str | None:
    """The first time in a study's calendar that would let it know something too soon."""
    both = calendar.join(own, on="timestamp", suffix="_own", maintain_order="left")
    for name in own.columns[1:]:
        given, due = pl.col(name), pl.col(f"{name}_own")
        wrong = both.filter(given > due if name == "decision_time" else given < due)
        for day, found, expected in wrong.select("timestamp", given, due).head(1).rows():
            return f"the {name} of {day} is {expected}, but the study takes it for {found}"
    return None
