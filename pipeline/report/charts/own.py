"""Charts for a table of the user's own: lines and bars named by columns, and Matplotlib figures."""

import sys
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.panel.frames import Frame, to_polars
from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.charts.models import model_lines
from panelgrove.report.svg.axes import Categories, Dates, Numbers
from panelgrove.report.svg.plot import FULL, HALF, Drawing, Plot
from panelgrove.report.wording import listed, some_of

_MOST_LINES = 9
"""More could not be told apart by colour and dashes."""
_NO_VALUES = "The table has no value to draw."
_PIXELS_PER_INCH = 96


@dataclass(frozen=True)
class Lines:
    """A line chart of a table. Give it as a `Table`'s chart, or call it on a frame.

    Args:
        x: A column of dates or numbers.
        y: A column of numbers, or several, which each get a line.
        by: A column with a line for each of its values.
        title: By default it is made of the columns' names.

    Example:
        >>> rows = pl.DataFrame({"year": [2020, 2021], "net": [0.04, 0.06]})
        >>> Lines("year", "net")(rows).alt
        'The last values are net 0.06.'
    """

    x: str
    y: str | Sequence[str]
    by: str | None = None
    title: str = ""

    def __call__(self, table: Frame) -> Chart:
        rows, names = to_polars(table), [self.y] if isinstance(self.y, str) else list(self.y)
        title = self.title or f"{listed(names)} by {self.x}"
        dated = _column(rows, self.x).dtype in (pl.Date, pl.Datetime)
        x = rows[self.x].cast(pl.Date) if dated else _numbers(rows, self.x)
        group = _labels(rows, [self.by]) if self.by else pl.repeat("", rows.height, eager=True)
        points = pl.concat(
            pl.DataFrame({"x": x, "y": _numbers(rows, name), "line": group}).with_columns(
                pl.col("line") + ("" if self.by and len(names) == 1 else f" {name}")
            )
            for name in names
        )
        points = points.drop_nulls("x").with_columns(pl.col("line").str.strip_chars())
        if points.select("line", "x").is_duplicated().any():
            raise InputError(
                f"A line has several rows for one value of '{self.x}'. Name the column that tells "
                "them apart as `by`, or average them in the stage."
            )
        every = points.drop_nulls("y")["line"].unique(maintain_order=True)
        if every.is_empty():
            return blank(title, _NO_VALUES)
        points = points.filter(pl.col("line").is_in(every[:_MOST_LINES].implode()))
        whole = rows[self.x].dtype.is_integer()
        across = (
            Dates.over(points["x"])
            if dated
            else Numbers.over(points["x"], title=self.x, zero=False, whole=whole)
        )
        upright = Numbers.over(points["y"], title=names[0] if len(names) == 1 else "", zero=False)
        plot, ends = Plot(across, upright, HALF, 230), []
        for name, (colour, dash) in model_lines(points["line"]).items():
            line = points.filter(line=name).sort("x")
            plot.line(line["x"], line["y"], colour, 2, dash, name)
            ends.append(f"{name} {line['y'].drop_nulls()[-1]:.3g}")
        caption = f"{some_of(len(ends), len(every), 'line')}." * (len(ends) < len(every))
        return Chart(title, caption, f"The last values are {listed(ends)}.", plot.draw())


@dataclass(frozen=True)
class Bars:
    """A bar chart with a bar for each row. Give it as a `Table`'s chart, or call it on a frame.

    Args:
        label: The column that names each bar, or several.
        value: A column of numbers.
        title: By default it is made of the columns' names.
        top: How many of the first rows are drawn.

    Example:
        >>> rows = pl.DataFrame({"model": ["ridge", "tree"], "hit_rate": [0.52, 0.51]})
        >>> Bars("model", "hit_rate")(rows).alt
        'The bars are ridge 0.52 and tree 0.51.'
    """

    label: str | Sequence[str]
    value: str
    title: str = ""
    top: int = 30

    def __call__(self, table: Frame) -> Chart:
        rows = to_polars(table)
        names = [self.label] if isinstance(self.label, str) else list(self.label)
        title = self.title or f"{self.value} by {listed(names)}"
        labels, values = _labels(rows, names)[: self.top], _numbers(rows, self.value)[: self.top]
        if not values.count():
            return blank(title, _NO_VALUES)
        plot, bars = Plot(Numbers.over(values, title=self.value), Categories.down(labels)), []
        for slot, (label, value) in enumerate(zip(labels, values, strict=True)):
            if value is not None:
                bars.append(f"{label} {value:.3g}")
                plot.bar(slot, value, svg.BLUE if value >= 0 else svg.ORANGE, tip=bars[-1])
        plot.rule(x=0)
        caption = f"{some_of(len(values), rows.height, 'row')}." * (len(values) < rows.height)
        return Chart(title, caption, f"The bars are {listed(bars)}.", plot.draw())


def _column(rows: pl.DataFrame, name: str) -> pl.Series:
    if name not in rows.columns:
        hint = suggestion(str(name), rows.columns, f"It has {listed(rows.columns, 12)}.")
        raise InputError(f"The table has no column '{name}'. {hint}")
    return rows[name]


def _numbers(rows: pl.DataFrame, name: str) -> pl.Series:
    """A column as floats, with null for whatever is not finite."""
    column = _column(rows, name)
    if not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"The column '{name}' holds {column.dtype}. Name a column of numbers.")
    values = column.cast(pl.Float64)
    return pl.select(pl.when(values.is_finite()).then(values)).to_series()


def _labels(rows: pl.DataFrame, names: Sequence[str]) -> pl.Series:
    columns = [_column(rows, name).cast(pl.String).fill_null("missing") for name in names]
    return pl.select(pl.concat_str(columns, separator=", ")).to_series()


def as_chart(drawn: Any, title: str, alt: str) -> Chart:
    """What a user's function returned, which may be a Matplotlib figure or its axes.

    A figure is set as an image, in which a browser runs no script and follows no link.
    """
    if isinstance(drawn, Chart):
        return drawn
    figure: Any = getattr(drawn, "figure", None)
    if not hasattr(figure, "savefig"):
        raise InputError(f"It gave {type(drawn).__name__}. Return a Chart or a Matplotlib figure.")
    from matplotlib import rc_context

    picture = BytesIO()
    # With a fixed salt and no date, the same figure always gives the same bytes.
    with rc_context({"svg.hashsalt": "panelgrove", "svg.fonttype": "path", "savefig.bbox": None}):
        figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close(figure)
    width, height = map(float, figure.get_size_inches() * _PIXELS_PER_INCH)
    # A figure of about Matplotlib's usual size stands beside its table.
    shown = min(width, HALF if width < 1.25 * HALF else FULL)
    size = round(shown), round(height * shown / width)
    address = f"data:image/svg+xml;base64,{b64encode(picture.getvalue()).decode()}"
    image = svg.element("image", href=address, width=size[0], height=size[1])
    return Chart(title, "", alt, Drawing(image, *size))
