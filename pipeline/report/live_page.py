"""live.html: the newest positions and the live record. Unlike the report, it names firms."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from panelgrove.report.charts.chart import Chart
from panelgrove.report.charts.models import running_sums
from panelgrove.report.own_tables import own_tables
from panelgrove.report.svg.plot import HALF
from panelgrove.report.templating import render
from panelgrove.study import Study
from panelgrove.study.live import live_settings
from panelgrove.tables import Table

_LARGEST = 10
_SUMS = {"ic": "IC", "net": "net return"}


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
    scores, record = tables["scores"], tables["live_record"]
    charts = (_running_sum(record.drop_nulls(measure), measure) for measure in _SUMS)
    return render(
        "live.html",
        study=study,
        period=scores["timestamp"][0],
        firms=scores["symbol"].n_unique(),
        models=[fit | _largest(tables, fit["model"]) for fit in tables["live_models"].to_dicts()],
        checks=_checks(tables, validated),
        regime=tables["live_regime"].row(0, named=True) if "live_regime" in tables else None,
        features=tables["live_features"].sort("coverage", "feature").to_dicts(),
        stored=tables["score_history"]["timestamp"].n_unique(),
        judged=record["timestamp"].n_unique(),
        record=record.sort("timestamp", "model", descending=[True, False]).to_dicts(),
        ranges=tables["live_ranges"].with_columns(pl.col("measure").replace(_SUMS)).to_dicts(),
        charts=[chart for chart in charts if chart],
        validated=validated,
        own=own_tables(own, tables, firms=True),
        opened=live_settings(study).fit_on == "all",
    )


def _checks(tables: Mapping[str, pl.DataFrame], validated: bool) -> list[dict[str, Any]]:
    """Each check with its result in words. One that has nothing to judge has not passed a test."""
    ranged = tables["live_ranges"].drop_nulls("floor")["measure"]
    traded = validated and (tables["score_trades"]["last_weight"] != 0).any()
    judged = {"realised_ic": "ic" in ranged, "net_return": "net" in ranged, "turnover": traded}
    checks = tables["live_checks"].to_dicts()
    for check in checks:
        quiet = "passed" if judged.get(check["check"], True) else "nothing to judge yet"
        check["result"] = quiet if check["passed"] else "warns"
    return checks


def _largest(tables: Mapping[str, pl.DataFrame], model: str) -> dict[str, list[dict[str, Any]]]:
    """A model's largest longs, shorts and trades."""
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
    return {name: rows.head(_LARGEST).to_dicts() for name, rows in lists.items()}


def _running_sum(record: pl.DataFrame, measure: str) -> Chart | None:
    if record["timestamp"].n_unique() < 2:
        return None
    drawing, ends = running_sums(record, measure, "Sum so far", HALF)
    title = f"The stored scores' cumulative {_SUMS[measure]}"
    return Chart(title, "", f"The sums end at {ends}.", drawing)
