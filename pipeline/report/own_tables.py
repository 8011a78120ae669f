"""The user's own tables, as the report and the live page show them."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from panelgrove.errors import InputError
from panelgrove.report.charts.catalog import draw
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.wording import MISSING, count
from panelgrove.tables.table import OPENING, ChartOf, Table, listed

_STAMP = [name for key in OPENING for name in listed(key)]
_MOST_ROWS, _ROWS_BESIDE_A_CHART, _MOST_COLUMNS, _MOST_LETTERS = 50, 8, 20, 200
_TEXT, _NUMBER = "", "s"
"""A cell is text by now. The page aligns it to the right if it has a format."""


@dataclass(frozen=True)
class OwnTable:
    """What the template `own.html` shows of one table."""

    name: str
    description: str
    charts: list[Chart]
    rows: list[dict[str, str]]
    columns: list[tuple[str, str, str]]
    caption: str
    meanings: Mapping[str, str]


def own_tables(
    declared: Iterable[Table], tables: Mapping[str, pl.DataFrame], *, firms: bool
) -> list[OwnTable]:
    """Each table that is present, followed by its counterpart in the holdout.

    Args:
        declared: The declarations.
        tables: A study's tables, by name.
        firms: Whether the page may list the rows of a table with the column `symbol`.
    """
    shown = []
    for table in declared:
        if table.name in tables:
            shown.append(_shown(table, table.description, tables, firms))
        if table.holdout and (held := table.in_holdout()).name in tables:
            current = tables[held.name]["matches_study"].all()
            words = "The same in the holdout, at its latest opening."
            words += "" if current else " The settings or data have changed since."
            shown.append(_shown(held, words, tables, firms, stored=True))
    return shown


def _shown(
    table: Table, words: str, tables: Mapping[str, pl.DataFrame], firms: bool, stored: bool = False
) -> OwnTable:
    frame = tables[table.name].drop(_STAMP if stored else ())
    drawn = _stored_chart if stored else draw
    sources = ChainMap({table.name: frame}, tables)  # type: ignore[arg-type]
    charts = [drawn(table, chart, sources) for chart in table.charts]
    hidden = "symbol" in frame.columns and not firms
    most = _ROWS_BESIDE_A_CHART if charts else _MOST_ROWS
    head = frame[: 0 if hidden else most, :_MOST_COLUMNS]
    caption = f"tables/{table.name}.parquet has {count(frame.height, 'row')}"
    caption += f" and {count(frame.width, 'column')}."
    return OwnTable(
        name=table.name,
        description=words,
        charts=charts,
        rows=[{name: _cell(value) for name, value in row.items()} for row in head.to_dicts()],
        columns=[(c.name, c.name, _NUMBER if c.dtype.is_numeric() else _TEXT) for c in head],
        caption=caption + " They name firms, so this page leaves them out." * hidden,
        meanings={} if stored else table.columns,
    )


def _stored_chart(table: Table, chart: ChartOf, tables: Mapping[str, pl.DataFrame]) -> Chart:
    """An opening cannot be scored again, so its table may lack what the chart now reads."""
    try:
        return draw(table, chart, tables)
    except InputError as error:
        return blank(table.name, str(error))


def _cell(value: Any) -> str:
    if value is None or value != value:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(value, ",.0f" if 1e4 <= abs(value) < 1e15 else "z.4g")
    return f"{value!s:.{_MOST_LETTERS}}"
