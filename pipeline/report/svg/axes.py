"""The three kinds of axis: numbers, dates and categories."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from panelgrove.report.svg.elements import text_width

_EPOCH = date(1970, 1, 1)
_MONTH_STEPS = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600)


def position(value: float | date) -> float:
    """Dates are placed by their day number."""
    return (value - _EPOCH).days if isinstance(value, date) else value


def positions(values: Any) -> np.ndarray:
    """A series or a list as floats, with NaN where a value is missing."""
    if isinstance(values, pl.Series):
        values = values.to_physical().to_numpy()
    return np.asarray(values, dtype=float)


@dataclass(frozen=True)
class Axis:
    """Runs from `start` to `stop`, which is left to right or bottom to top."""

    start: float
    stop: float
    title: str = ""

    def fraction(self, value: Any) -> Any:
        return (value - self.start) / (self.stop - self.start)

    def ticks(self, pixels: float, upright: bool) -> list[tuple[float, str]]:
        raise NotImplementedError


@dataclass(frozen=True)
class Numbers(Axis):
    percent: bool = False
    whole: bool = False

    @classmethod
    def over(cls, *columns: Any, title: str = "", zero: bool = True, **kind: bool) -> "Numbers":
        """An axis that holds every value with a margin, and by default zero too."""
        values = np.concatenate([positions(column) for column in columns] + [np.zeros(int(zero))])
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
        margin = 0.06 * (high - low) or 0.1 * abs(high) or 1
        start = 0 if zero and low == 0 else low - margin
        return cls(start, high + margin, title, **kind)

    def with_room(self, share: float) -> "Numbers":
        """The axis with more room at its far end, for labels."""
        return replace(self, stop=self.stop + share * (self.stop - self.start))

    def ticks(self, pixels: float, upright: bool) -> list[tuple[float, str]]:
        least = (self.stop - self.start) / max(pixels / (18 if upright else 50), 5)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * k for k in (1, 2, 5, 10) if power * k >= least * 0.999)
        step = max(step, 1) if self.whole else step
        places = max(0, -math.floor(math.log10(step * (100 if self.percent else 1)) + 1e-9))
        form = f"z,.{places}{'%' if self.percent else 'f'}"
        steps = range(math.ceil(self.start / step - 1e-9), math.floor(self.stop / step + 1e-9) + 1)
        return [(k * step, format(k * step, form).replace("-", "\N{MINUS SIGN}")) for k in steps]


@dataclass(frozen=True)
class Dates(Axis):
    last_tick: date = date.max

    @classmethod
    def over(cls, *columns: pl.Series) -> "Dates":
        days = np.concatenate([positions(column) for column in columns])
        return cls(float(np.nanmin(days)), max(float(np.nanmax(days)), float(np.nanmin(days)) + 1))

    def ticks(self, pixels: float, upright: bool) -> list[tuple[float, str]]:
        span = self.stop - self.start
        first, last = (_EPOCH + timedelta(days=day) for day in (self.start, self.stop))
        last = min(last, self.last_tick)
        if span < 75:
            every = math.ceil(span * 90 / pixels)
            days = (first + timedelta(days=k) for k in range(0, (last - first).days + 1, every))
            return [(position(day), day.isoformat()) for day in days]
        fitting = (k for k in _MONTH_STEPS if pixels * k * 30.4 / span >= (46 if k >= 12 else 72))
        step = next(fitting, _MONTH_STEPS[-1])
        months = range(first.year * 12 // step * step, last.year * 12 + last.month, step)
        days = (date(month // 12, month % 12 + 1, 1) for month in months)
        form = "%Y" if step >= 12 else "%Y-%m"
        return [(position(day), day.strftime(form)) for day in days if first <= day <= last]


@dataclass(frozen=True)
class Categories(Axis):
    """Label `k` sits at position `k`."""

    labels: Sequence[str] = ()

    @classmethod
    def across(cls, labels: Iterable[object], title: str = "") -> "Categories":
        names = [str(label) for label in labels]
        return cls(-0.5, max(len(names), 1) - 0.5, title, names)

    @classmethod
    def down(cls, labels: Iterable[object], title: str = "") -> "Categories":
        """The first label is at the top."""
        axis = cls.across(labels, title)
        return replace(axis, start=axis.stop, stop=axis.start)

    def ticks(self, pixels: float, upright: bool) -> list[tuple[float, str]]:
        needed = 12 if upright else max(map(text_width, self.labels), default=0) + 6
        every = max(math.ceil(needed * len(self.labels) / pixels), 1)
        return [(k, label) for k, label in enumerate(self.labels) if k % every == 0]
