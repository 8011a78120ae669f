"""The chart on a candidate's page."""

import polars as pl

from panelgrove.report.charts.chart import Chart, blank, chance_style
from panelgrove.report.svg.axes import Categories, Numbers
from panelgrove.report.svg.plot import HALF, Plot
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import number, p_value

_ROW_HEIGHT = 20


def candidate_t(tables: TableSource, feature: str | None = None, width: int = HALF) -> Chart:
    """The t of a candidate alone and beside its controls. By default it is the first candidate."""
    title = "What is left beside the controls"
    if "candidate_tests" not in tables:
        return blank(title, "This study names no candidates.", width)
    feature = feature or next(iter(tables["candidate_tests"]["feature"]), "")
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
        colour, label = chance_style(p)
        plot.bar(slot, t, colour, tip=f"t = {number(t, '+.2f')}, {p_value(p)}", label=label)
    plot.rule(x=0)
    ends = (f"{label} has t = {t:+.2f}" for label, t in rows[[0, -1]]["label", "t"].rows())
    caption = "A bar that shrinks beside a control shows what the candidate repeats."
    return Chart(title, caption, f"For {feature}, the {' and the '.join(ends)}.", plot.draw())


CHARTS = (candidate_t,)
