"""live.html: the newest positions and the live record. Unlike the report, it names firms."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from jinja2 import Environment, FunctionLoader, StrictUndefined

from panelgrove.report.charts.chart import Chart
from panelgrove.report.charts.models import model_lines
from panelgrove.report.page import read_template, shown
from panelgrove.report.svg.axes import Dates, Numbers
from panelgrove.report.svg.plot import HALF, Plot
from panelgrove.report.wording import count, listed
from panelgrove.study import Study
from panelgrove.study.live import live_settings

LARGEST = 10
_SUMS = {"ic": "IC", "net": "net return"}


def render_live_page(tables: Mapping[str, pl.DataFrame], study: Study, *, validated: bool) -> str:
    """The page for the newest period.

    Args:
        tables: The live tables, by name.
        study: The study that was scored.
        validated: Whether there is a validation range to judge the record against.
    """
    pages = Environment(
        loader=FunctionLoader(read_template), autoescape=True, undefined=StrictUndefined
    )
    pages.filters |= {"shown": shown, "counted": count}
    scores, record = tables["scores"], tables["live_record"]
    charts = (_running_sum(record.drop_nulls(measure), measure) for measure in _SUMS)
    return pages.get_template("live.html").render(
        study=study,
        period=scores["timestamp"][0],
        firms=scores["symbol"].n_unique(),
        models=[fit | _largest(tables, fit["model"]) for fit in tables["live_models"].to_dicts()],
        checks=tables["live_checks"].to_dicts(),
        regime=tables["live_regime"].row(0, named=True) if "live_regime" in tables else None,
        features=tables["live_features"].sort("coverage", "feature").to_dicts(),
        stored=tables["score_history"]["timestamp"].n_unique(),
        judged=record["timestamp"].n_unique(),
        record=record.sort("timestamp", "model", descending=[True, False]).to_dicts(),
        ranges=tables["live_ranges"].with_columns(pl.col("measure").replace(_SUMS)).to_dicts(),
        charts=[chart for chart in charts if chart],
        validated=validated,
        opened=live_settings(study).fit_on == "all",
        style=read_template("report.css"),
    )


def _largest(tables: Mapping[str, pl.DataFrame], model: str) -> dict[str, list[dict[str, Any]]]:
    own = pl.col("model") == model
    scores, trades = tables["scores"].filter(own), tables["score_trades"].filter(own)
    trades = trades.join(scores.select("symbol", "rank", "rule", "reasons"), "symbol", "left")
    held = scores.sort("weight", "score", "symbol")
    lists = {
        "longs": held.reverse().filter(pl.col("weight") > 0),
        "shorts": held.filter(pl.col("weight") < 0),
        "trades": trades.sort(-pl.col("trade").abs(), "symbol").with_columns(
            reasons=pl.when(pl.col("rank").is_null()).then(pl.lit("no score")).otherwise("reasons")
        ),
    }
    return {name: rows.head(LARGEST).to_dicts() for name, rows in lists.items()}


def _running_sum(record: pl.DataFrame, measure: str) -> Chart | None:
    if record["timestamp"].n_unique() < 2:
        return None
    series = record.with_columns(total=pl.col(measure).cum_sum().over("model"))
    y = Numbers.over(series["total"], title="Sum so far")
    plot, ends = Plot(Dates.over(series["timestamp"]), y, HALF, 230), []
    plot.rule(y=0)
    for model, (colour, dash) in model_lines(series["model"]).items():
        own = series.filter(pl.col("model") == model)
        plot.line(own["timestamp"], own["total"], colour, 2, dash, model)
        ends.append(f"{model} {own['total'][-1]:+.2f}")
    title = f"The stored scores' cumulative {_SUMS[measure]}"
    return Chart(title, "", f"The sums end at {listed(ends)}.", plot.draw())
