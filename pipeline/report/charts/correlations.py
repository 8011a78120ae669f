"""The matrix of correlations between features."""

import numpy as np
import polars as pl

from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.charts.ledger import leading
from panelgrove.report.svg.axes import Categories
from panelgrove.report.svg.plot import FULL, Plot
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import listed, number, some_of

_BOUNDS = (-0.7, -0.4, -0.1, 0.1, 0.4, 0.7)
_WRITTEN_FROM = 0.3
"""Smaller correlations have a shade but no figure, so that the large ones stand out."""
_LEAST_WRITTEN_CELL = 26


def correlation_matrix(tables: TableSource, top: int = 30, width: int = FULL) -> Chart:
    title, ledger = "Correlations between the features", tables["triage_ledger"]
    scored = leading(ledger, ledger.height)
    shown = scored.sort(~pl.col("confirmed"), maintain_order=True).head(top)
    if shown.height < 2:
        return blank(title, "Fewer than two features could be scored.")
    first_of_cluster = pl.col("index").min().over("cluster")
    names = shown.with_row_index().sort(first_of_cluster, "index")["feature"].to_list()
    place = {name: at for at, name in enumerate(names)}
    cells = tables["feature_correlations"].select(
        row=pl.col("feature_a").replace_strict(place, default=None),
        column=pl.col("feature_b").replace_strict(place, default=None),
        value="correlation",
    )
    cells = cells.drop_nulls().filter(pl.col("row") != pl.col("column"))
    rows, columns, values = (series.to_numpy() for series in cells)
    numbered = Categories.down(f"{name} ({at + 1})" for name, at in place.items())
    plot = Plot(Categories.across(range(1, len(names) + 1)), numbered, width)
    plot.shaded_cells(columns - 0.48, columns + 0.48, rows, values, np.array(_BOUNDS))
    if plot.width / len(names) >= _LEAST_WRITTEN_CELL:
        for row, column, value in cells.filter(pl.col("value").abs() >= _WRITTEN_FROM).rows():
            ink = svg.WHITE if abs(value) >= _BOUNDS[-1] else svg.INK
            plot.note(
                column, row, f"{value:.2f}".replace("0.", "."), "middle", fill=ink, font_size=11
            )
    caption = (
        f"{some_of(len(names), scored.height, 'scored feature')}, with each cluster together and "
        "the columns numbered as the rows are. A cell is the rank correlation within a date, "
        "averaged over dates. The table feature_correlations has every pair."
    )
    closest = cells.filter(pl.col("row") < pl.col("column")).sort(-pl.col("value").abs(), "row")
    pairs = (f"{names[a]} with {names[b]} {number(r, '+.2f')}" for a, b, r in closest.rows()[:3])
    return Chart(title, caption, f"A matrix. The closest pairs: {listed(pairs)}.", plot.draw())


CHARTS = (correlation_matrix,)
