"""The chart on a candidate's page."""

import polars as pl

from panelgrove.report import svg
from panelgrove.report.charts.chart import Chart, blank
from panelgrove.report.svg.axes import Categories, Numbers
from panelgrove.report.svg.plot import HALF, Plot
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import number, p_value

_ROW_HEIGHT = 20


def candidate_t(tables: TableSource, feature: str, width: int = HALF) -> Chart:
    title = "What is left beside the controls"
    own = tables.of_feature("candidate_tests", feature).drop_nulls("t")
    slopes = own.filter(test="fama_macbeth").with_columns(
        label=pl.concat_str(pl.lit("slope"), "case", "term", separator=" ", ignore_nulls=True)
    )
    alpha = own.filter(test="spanning").head(1).with_columns(label=pl.lit("spanning alpha"))
    rows = pl.concat([slopes, alpha.filter(term="(alpha)")])
    if rows.is_empty():
        return blank(title, "No test could be made.", width)
    x = Numbers.over(rows["t"], title="t")
    plot = Plot(x, Categories.down(rows["label"]), width, _ROW_HEIGHT * rows.height)
    for slot, (t, p) in enumerate(rows.select("t", "p_value").iter_rows()):
        colour, label = (svg.BLUE, "p < 0.05") if p < 0.05 else (svg.GREY, "could be chance")
        plot.bar(slot, t, colour, tip=f"t = {number(t, '+.2f')}, {p_value(p)}", label=label)
    plot.rule(x=0)
    ends = (f"{label} has t = {t:+.2f}" for label, t in rows[[0, -1]]["label", "t"].rows())
    caption = "A bar that shrinks beside a control shows what the candidate repeats."
    return Chart(title, caption, f"For {feature}, the {' and the '.join(ends)}.", plot.draw())
