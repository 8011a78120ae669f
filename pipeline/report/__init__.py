"""The report, and its charts for notebooks and Dagster.

Drawing is imported on first use, because the terminal imports `findings` after every run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from panelgrove.report.charts.catalog import CHARTS, chart
    from panelgrove.report.charts.chart import Chart
    from panelgrove.report.charts.own import Bars, Lines
    from panelgrove.report.page import Provenance, render_report

__all__ = ["CHARTS", "Bars", "Chart", "Lines", "Provenance", "chart", "render_report"]

_HOMES = {
    "CHARTS": "charts.catalog",
    "chart": "charts.catalog",
    "Chart": "charts.chart",
    "Bars": "charts.own",
    "Lines": "charts.own",
    "render_report": "page",
    "Provenance": "page",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
