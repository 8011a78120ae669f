"""The charts that the tables' declarations name."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import polars as pl

from panelgrove.errors import InputError, refusing_exit
from panelgrove.report.charts import features, folds, fund, ledger, models, portfolios, regimes
from panelgrove.report.charts.chart import Chart
from panelgrove.report.charts.own import as_chart
from panelgrove.report.table_source import TableSource
from panelgrove.tables import built_in_tables
from panelgrove.tables.table import ChartOf, Table

_MODULES = (ledger, features, regimes, models, portfolios, fund, folds)
CHARTS: dict[str, Callable[..., Chart]] = {
    name: next(getattr(module, name) for module in _MODULES if hasattr(module, name))
    for table in built_in_tables()
    for name in table.charts
    if isinstance(name, str)
}
"""The function of each built-in chart, by name."""


def chart(name: str, tables: Any, **options: Any) -> Chart:
    """Draw one of `CHARTS`. The result displays itself in a notebook.

    Args:
        name: A key of `CHARTS`.
        tables: A mapping from the names of a study's tables to Polars or pandas frames, or the
            result of `triage` or of `compare_designs`.
        options: The chart's own, such as `width`, `top`, `fold` or `feature`.

    Example:
        >>> steps = pl.DataFrame({"step": ["candidates", "scored"], "features": [9, 7]})
        >>> chart("funnel", {"funnel": steps}).svg()[:4]
        '<svg'
    """
    if name not in CHARTS:
        raise InputError(f"There is no chart '{name}'. Choose one of {', '.join(CHARTS)}.")
    function, source = CHARTS[name], TableSource(tables)
    try:
        signature(function).bind(source, **options)
    except TypeError as error:
        known = ", ".join(list(signature(function).parameters)[1:])
        raise InputError(f"The chart '{name}' takes {known}: {error}.") from error
    for option, least in (("top", 1), ("width", 300)):
        if options.get(option, least) < least:
            raise InputError(f"{option} is {options[option]}. Make it at least {least}.")
    if named := options.get("feature") or options.get("features"):
        features.require_known(source, named)
    return function(source, **options)


def draw(table: Table, which: ChartOf, tables: Mapping[str, pl.DataFrame]) -> Chart:
    """One of the charts that a table declares."""
    if isinstance(which, str):
        return chart(which, tables)
    try:
        with refusing_exit():
            drawn = which(tables[table.name])
        return as_chart(drawn, table.name, table.description or table.name)
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"The chart of '{table.name}' cannot be drawn. {cause}") from error
