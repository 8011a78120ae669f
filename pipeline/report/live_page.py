"""live.html: the traded model, its orders and its record. Unlike the report, it names firms."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from panelgrove.report.charts.chart import Chart, with_narrow
from panelgrove.report.charts.models import running_sums
from panelgrove.report.own_tables import own_tables
from panelgrove.report.svg.plot import HALF
from panelgrove.report.templating import render
from panelgrove.study import Study
from panelgrove.study.live import live_settings
from panelgrove.tables import Table

_LARGEST = 10
_SUMS = {"ic": "IC", "net": "net return on paper", "fund_net": "net return in the fund"}
_RESULTS = {True: "passed", False: "warns", None: "nothing to judge"}


def render_live_page(
    tables: Mapping[str, pl.DataFrame], study: Study, *, validated: bool, own: Sequence[Table] = ()
) -> str:
    """The page for the newest period.

    Args:
        tables: The live tables, by name.
        study: The study that was scored.
        validated: Whether there is a validation range to judge the record against.
        own: The declarations of the user's own tables, which get a section.
    """
    book, scores = tables["live_book"].row(0, named=True), tables["scores"]
    traded = pl.col("model") == book["model"]
    record, orders = tables["live_record"], tables["orders"]
    known = {measure: record.filter(traded).drop_nulls(measure) for measure in _SUMS}
    sums = [partial(_running_sum, rows, name) for name, rows in known.items() if rows.height > 1]
    size = pl.col("target_weight") - pl.col("held_weight").fill_null(0)
    orders = orders.with_columns(
        trade=pl.when(pl.col("order").ne_missing(0)).then(size).otherwise(0)
    )
    return render(
        "live.html",
        study=study,
        period=scores["timestamp"][0],
        firms=scores["symbol"].n_unique(),
        book=book,
        fit=tables["live_models"].filter(traded).row(0, named=True),
        order_count=(orders["trade"] != 0).sum(),
        totals=orders.select(
            pl.col("trade").abs().sum(), pl.sum("cost"), pl.max("participation")
        ).row(0, named=True),
        largest=_largest(orders, scores.filter(traded)),
        exposures=tables["order_exposures"].to_dicts(),
        checks=[c | {"result": _RESULTS[c["passed"]]} for c in tables["live_checks"].to_dicts()],
        regime=tables["live_regime"].row(0, named=True) if "live_regime" in tables else None,
        features=tables["live_features"].sort("coverage", "feature").to_dicts(),
        stored=tables["score_history"]["timestamp"].n_unique(),
        judged=record["timestamp"].n_unique(),
        record=record.filter(traded).reverse().to_dicts(),
        ranges=tables["live_ranges"]
        .filter(traded)
        .with_columns(pl.col("measure").replace(_SUMS))
        .to_dicts(),
        charts=[with_narrow(draw(), draw) for draw in sums],
        validated=validated,
        own=own_tables(own, tables, firms=True),
        opened=live_settings(study).fit_on == "all",
    )


def _largest(orders: pl.DataFrame, scores: pl.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """The largest purchases and sales, and the largest positions after them."""
    rows = orders.join(scores.select("symbol", "rank", "rule", "reasons"), "symbol", "left")
    rows = rows.with_columns(
        reasons=pl.when(pl.col("rank").is_null()).then(pl.lit("no score")).otherwise("reasons")
    )
    trade, weight = pl.col("trade"), pl.col("target_weight")
    sizes = {"purchases": trade, "sales": -trade, "longs": weight, "shorts": -weight}
    return {
        name: rows.filter(size > 0).sort(-size, "symbol").head(_LARGEST).to_dicts()
        for name, size in sizes.items()
    }


def _running_sum(record: pl.DataFrame, measure: str, width: int = HALF) -> Chart:
    drawing, ends = running_sums(record, measure, "Sum so far", width)
    title = f"The stored scores' cumulative {_SUMS[measure]}"
    return Chart(title, "", f"The sums end at {ends}.", drawing)
