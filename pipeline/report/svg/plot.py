"""A pair of axes with marks on them, drawn as SVG.

A report holds hundreds of charts. Writing their SVG directly costs about a millisecond each, and
the result needs no script to be seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from panelgrove.report import svg
from panelgrove.report.svg.axes import Axis, Categories, Numbers, position, positions
from panelgrove.report.svg.elements import element, text, tooltip

SMALL, HALF, FULL = 350, 540, 1120
"""Chart widths: a third, a half and the whole of the page."""

ROW_HEIGHT = 20
_LINE_HEIGHT = 18
_RIGHT_MARGIN = 20
_DIVERGING = ("#b35806", "#f1a340", "#fde0b6", "#e4e7eb", "#c3dff0", "#67a9cf", "#1b629f")

Span = tuple[float | date, float | date] | None
"""Two positions on an axis, or None for all of it."""


@dataclass(frozen=True)
class Drawing:
    markup: str
    width: float
    height: float


class Plot:
    """Marks are drawn in the order they are added. One with a `label` joins the legend."""

    def __init__(
        self,
        x: Axis,
        y: Axis,
        width: float = HALF,
        height: float | None = None,
        heading: str = "",
        left: float = 0,
    ) -> None:
        """`height` is the marks' area alone. `left` is the least margin, to line plots up."""
        self.x, self.y, self.heading, self.outer_width = x, y, heading, width
        rows = len(y.labels) if isinstance(y, Categories) else 0
        self.height = height or (rows * (ROW_HEIGHT if rows > 8 else 28) if rows else 220)
        self.y_ticks = y.ticks(self.height, upright=True)
        widest = max((svg.text_width(label) for _, label in self.y_ticks), default=0)
        self.title_room = _LINE_HEIGHT if y.title else 0
        self.left = max(left, min(widest, 0.48 * width) + 10 + self.title_room)
        self.width = width - self.left - _RIGHT_MARGIN
        self.remark = ""
        self.marks: list[str] = []
        self.legend: dict[str, str] = {}

    def _x(self, value: Any) -> Any:
        return self.x.fraction(position(value)) * self.width

    def _y(self, value: Any) -> Any:
        return (1 - self.y.fraction(position(value))) * self.height

    def line(
        self, xs: Any, ys: Any, colour: str, width: float = 1.6, dash: str = "", label: str = ""
    ) -> None:
        """A line that breaks where a value is missing."""
        style = _stroke(colour, width, dash)
        path = _path(*_thinned(self._x(positions(xs)), self._y(positions(ys))))
        self._add(element("path", d=path, **style), label, element("path", d="M0 0h14", **style))

    def rule(
        self,
        x: float | date | None = None,
        y: float | None = None,
        colour: str = svg.MUTED,
        **style: Any,
    ) -> None:
        """A line across the whole plot, at `x` or at `y`."""
        xs = (self.x.start, self.x.stop) if x is None else (position(x),) * 2
        ys = (self.y.start, self.y.stop) if y is None else (y, y)
        self.line(xs, ys, colour, style.pop("width", 1), **style)

    def box(
        self, x: Span, y: Span, colour: str, tip: str = "", label: str = "", **style: Any
    ) -> None:
        left, right = sorted(map(self._x, x)) if x else (0, self.width)
        top, bottom = sorted(map(self._y, y)) if y else (0, self.height)
        size = {"width": max(right - left, 0.6), "height": max(bottom - top, 0.6)}
        mark = element("rect", tooltip(tip), x=left, y=top, fill=colour, **size, **style)
        self._add(mark, label, _swatch(colour, **style))

    def cells(
        self, starts: np.ndarray, stops: np.ndarray, slots: np.ndarray, colour: str, label: str
    ) -> None:
        """Boxes of one colour in the rows of a grid, as one path since there are many."""
        left, right = np.rint(self._x(starts)), np.rint(self._x(stops))
        top, height = self._y(slots - 0.46), self._y(0.92) - self._y(0)
        path = "".join(
            f"M{a:.0f} {y:.0f}H{b:.0f}v{height:.0f}H{a:.0f}"
            for a, b, y in zip(left.tolist(), right.tolist(), top.tolist(), strict=True)
        )
        self._add(element("path", d=path, fill=colour), label, _swatch(colour))

    def shaded_cells(
        self,
        starts: np.ndarray,
        stops: np.ndarray,
        slots: np.ndarray,
        values: np.ndarray,
        bounds: np.ndarray,
    ) -> None:
        """`cells` in seven shades, from orange below the first of six bounds to blue above."""
        labels = [f"below {bounds[0]:+.2g}", *(f"from {bound:+.2g}" for bound in bounds)]
        for shade, (colour, label) in enumerate(zip(_DIVERGING, labels, strict=True)):
            inside = np.digitize(values, bounds) == shade
            self.cells(starts[inside], stops[inside], slots[inside], colour, label)

    def bar(self, slot: float, value: float | None, colour: str, **options: Any) -> None:
        """A bar from zero, in a slot of whichever axis has the categories."""
        half = options.pop("thickness", 0.7) / 2
        if value is not None:
            spans = (slot - half, slot + half), (0, value)
            x, y = spans[::-1] if isinstance(self.y, Categories) else spans
            self.box(x, y, colour, **options)

    def whisker(self, slot: float, low: float | None, high: float | None, label: str = "") -> None:
        """An interval, in a slot of whichever axis has the categories."""
        if low is not None and high is not None:
            spans = (slot, slot), (low, high)
            xs, ys = spans[::-1] if isinstance(self.y, Categories) else spans
            self.line(xs, ys, svg.INK, 1.3, label=label)

    def dots(
        self,
        xs: Any,
        ys: Any,
        colour: str,
        radius: float = 3,
        hollow: bool = False,
        tips: Sequence[str] = (),
        label: str = "",
    ) -> None:
        style = _stroke(colour, 1.5) if hollow else {"fill": colour}
        points = zip(self._x(positions(xs)).tolist(), self._y(positions(ys)).tolist(), strict=True)
        circles = "".join(
            f'<circle cx="{x:.0f}" cy="{y:.0f}" r="{radius}">{tooltip(tips[k]) if tips else ""}'
            "</circle>"
            for k, (x, y) in enumerate(points)
            if x == x and y == y
        )
        key = element("circle", cx=7, r=max(radius, 3), **style)
        self._add(element("g", circles, **style), label if circles else "", key)

    def note(
        self, x: float | date, y: float, words: str, side: str = "start", **style: Any
    ) -> None:
        """Words that start, end or have their middle at a point."""
        nudge = {"start": 5, "middle": 0, "end": -5}[side]
        self.marks.append(text(self._x(x) + nudge, self._y(y), words, text_anchor=side, **style))

    def _add(self, mark: str, label: str, key: str) -> None:
        self.marks.append(mark)
        if label:
            self.legend.setdefault(label, key)

    def draw(self, legend: bool = True) -> Drawing:
        top, head = 8.0, ""
        if self.heading:
            room = self.outer_width - 4
            head = text(0, 8, self.heading, room * 0.92, font_weight="bold", fill=svg.INK)
            top += _LINE_HEIGHT
        if self.remark:
            head += text(0, top, self.remark, self.outer_width)
            top += _LINE_HEIGHT
        if legend and self.legend:
            keys = legend_drawing(self.legend, self.outer_width)
            head += svg.shifted(keys.markup, 0, top - 8)
            top += keys.height
        body = svg.shifted(self._axes() + "".join(self.marks), self.left, top)
        bottom = 22 + (_LINE_HEIGHT if self.x.title else 0)
        return Drawing(head + body, self.outer_width, top + self.height + bottom)

    def _axes(self) -> str:
        x_ticks = [(self._x(at), label) for at, label in self.x.ticks(self.width, upright=False)]
        y_ticks = [(self._y(at), label) for at, label in self.y_ticks]
        grid = ""
        if not isinstance(self.x, Categories):
            grid += "".join(f"M{x:.0f} 0v{self.height:.0f}" for x, _ in x_ticks)
        if isinstance(self.y, Numbers):
            grid += "".join(f"M0 {y:.0f}h{self.width:.0f}" for y, _ in y_ticks)
        below = "".join(
            text(x, self.height + 12, label)
            for x, label in x_ticks
            if x + svg.text_width(label) / 2 <= self.width + _RIGHT_MARGIN
        )
        if self.x.title:
            half = svg.text_width(self.x.title) / 2
            middle = min(self.width / 2, self.width + _RIGHT_MARGIN - half)
            below += text(middle, self.height + 12 + _LINE_HEIGHT, self.x.title)
        if self.y.title:
            below += text(-self.height / 2, 7 - self.left, self.y.title, transform="rotate(-90)")
        room = self.left - 10 - self.title_room
        short = svg.shorten_apart((label for _, label in y_ticks), room)
        beside = "".join(svg.label(-6, y, short[label], label) for y, label in y_ticks)
        ink = svg.INK if isinstance(self.y, Categories) else None
        return (
            element("path", d=grid, stroke=svg.GRID)
            + element("g", below, text_anchor="middle")
            + element("g", beside, text_anchor="end", fill=ink)
        )


def legend_drawing(keys: dict[str, str], width: float) -> Drawing:
    """Keys side by side, on as many lines as they need."""
    x, y, markup = 1.0, 8.0, ""
    for label, key in keys.items():
        needed = 18 + svg.text_width(label)
        if x > 1 and x + needed > width:
            x, y = 1, y + _LINE_HEIGHT
        markup += svg.shifted(key + text(18, 0, label, width - 20), x, y)
        x += needed + 10
    return Drawing(markup, width, y + 12)


def tiled(drawings: Sequence[Drawing], columns: int = 1, gap: float = 8) -> Drawing:
    """Drawings in rows of `columns`."""
    markup, top, width = "", 0.0, 0.0
    for first in range(0, len(drawings), columns):
        row, left = drawings[first : first + columns], 0.0
        for drawing in row:
            markup += svg.shifted(drawing.markup, left, top)
            left += drawing.width
        top, width = top + max(drawing.height for drawing in row) + gap, max(width, left)
    return Drawing(markup, width, top - gap)


def panels(plots: Sequence[Plot], columns: int = 1) -> Drawing:
    """Plots in rows of `columns`, under one legend."""
    body = tiled([plot.draw(legend=False) for plot in plots], columns)
    keys = {label: key for plot in plots for label, key in plot.legend.items()}
    return tiled([legend_drawing(keys, body.width), body], gap=2) if keys else body


def _swatch(colour: str, **style: Any) -> str:
    return element("rect", y=-5, width=14, height=10, fill=colour, **style)


def _stroke(colour: str, width: float, dash: str = "") -> dict[str, Any]:
    return {
        "fill": "none",
        "stroke": colour,
        "stroke_width": width,
        "stroke_dasharray": dash or None,
    }


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a line with more points than pixels, the lowest and highest in every two pixels."""
    if len(x) < 100 or len(x) <= x[-1] - x[0]:
        return x, y
    starts = np.flatnonzero(np.diff(x // 2, prepend=-np.inf))
    lasts = np.append(starts[1:], len(y)) - 1
    extremes = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
    falling = (y[lasts] < y[starts])[:, None]
    return np.column_stack([x[starts], x[lasts]]).ravel(), np.where(
        falling, extremes[:, ::-1], extremes
    ).ravel()


def _path(x: np.ndarray, y: np.ndarray) -> str:
    """Relative steps, rounded to tenths of a pixel before differencing so that no error builds."""
    kept = np.flatnonzero(np.isfinite(x + y))
    points = np.rint(np.column_stack([x, y])[kept] * 10)
    runs = np.split(points, np.flatnonzero(np.diff(kept) > 1) + 1) if len(kept) else []
    path = ""
    for run in runs:
        steps = np.diff(run, axis=0).ravel() / 10 if len(run) > 1 else np.array([1.0, 0.0])
        path += f"M{run[0, 0] / 10:g} {run[0, 1] / 10:g}l" + "%g " * len(steps) % tuple(steps)
    return path.replace(" -", "-")
