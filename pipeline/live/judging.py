"""What the stored scores and weights earned, once their labels have arrived."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from panelgrove.cache.ranked import StoredPanel
from panelgrove.evaluation.ic import rank_ic
from panelgrove.live.input_monitors import LATE_LABELS
from panelgrove.live.orders import fund_of
from panelgrove.panel.panel import Panel
from panelgrove.portfolio.costs import CostModel, paper_costs
from panelgrove.portfolio.policies import Snapshot
from panelgrove.portfolio.simulator import simulate
from panelgrove.study import Study

KEYS = ["model", "timestamp"]
RECORD: dict[str, Any] = {
    "model": pl.String,
    "timestamp": pl.Date,
    **dict.fromkeys(("ic", "net", "fund_net", "dispersion"), pl.Float64),
}
_ARRIVED = 0.9
"""The share of its usual labels at which a recent period is judged without waiting for more."""


@dataclass(frozen=True)
class _Stored:
    """The policy of holding stored weights. In a period that was not scored, nothing is traded."""

    book: pl.DataFrame
    dates: pl.Series

    def weights(self, snapshot: Snapshot) -> np.ndarray:
        if snapshot.timestamp not in self.dates:
            return snapshot.held
        book, firms = self.book.filter(timestamp=snapshot.timestamp), snapshot.symbols
        rows = firms.to_frame("symbol").join(book, on="symbol", how="left", maintain_order="left")
        return rows["weight"].fill_null(0).to_numpy()

    def net(self, panel: Panel, costs: CostModel) -> pl.DataFrame:
        scored = panel.rows["timestamp"].is_in(self.dates.implode()).to_numpy()
        run = simulate(panel, np.where(scored, 0, np.nan), self, costs)
        return run.returns.select("timestamp", "net")


def dispersions(labels: pl.DataFrame) -> pl.DataFrame:
    """timestamp, the interquartile range of its labels, and the share of its firms with one."""
    label = pl.col("label")
    spread = label.quantile(0.75, "linear") - label.quantile(0.25, "linear")
    dates = labels.group_by("timestamp").agg(dispersion=spread, share=label.count() / pl.len())
    return dates.sort("timestamp")


def ready(labels: pl.DataFrame, readable: pl.Series) -> pl.Series:
    """The `readable` periods whose labels have come. `labels` is from `dispersions`."""
    share, day = pl.col("share"), pl.col("timestamp")
    whole = share >= _ARRIVED * share.filter(share > 0).median()
    settled = day <= readable.tail(LATE_LABELS + 1)[0]
    return labels.filter(day <= readable[-1]).filter(share > 0, whole | settled)["timestamp"]


def judge(
    history: pl.DataFrame, orders: pl.DataFrame, due: pl.Series, stored: StoredPanel, study: Study
) -> pl.DataFrame:
    """The `RECORD` of those of the periods `due` that were scored before their label.

    Args:
        history: Every stored period's scores and weights.
        orders: Every stored period's orders.
        due: The periods that are `ready`, and have not been judged.
        stored: The rows with their labels.
        study: The study whose costs apply.
    """
    day = pl.col("timestamp")
    judged = history.filter("before_label", day.is_in(due.implode())).drop_nulls("score")
    if judged.is_empty():
        return pl.DataFrame(schema=RECORD)
    history = history.filter(day <= judged["timestamp"].max())
    panel = stored.to_simulate(history["timestamp"])
    labels = panel.rows.select("timestamp", "symbol", "label")
    rows = judged.join(labels.drop_nulls(), on=["timestamp", "symbol"], maintain_order="left")
    costs = paper_costs(panel.rows.columns, study.portfolio.cost_bps, study.liquidity)
    found = [pl.DataFrame(schema=RECORD)]
    for (model,), own in rows.group_by("model", maintain_order=True):
        least, book = study.triage.min_obs, history.filter(model=model)
        ics = rank_ic(own, features="score", label="label", date="timestamp", min_obs=least)
        net = _Stored(book, book["timestamp"].unique()).net(panel, costs)
        ics = ics.select("timestamp", "ic", model=pl.lit(model))
        found.append(ics.join(net, on="timestamp", how="left"))
    record = pl.concat(found, how="diagonal").drop("dispersion")
    traded = history.select("timestamp", model="traded_model").drop_nulls().unique()
    if study.has_fund and stored.has("volume") and study.label.horizon == 1 and len(traded):
        book = orders.select("timestamp", "symbol", weight="target_weight")
        net = _Stored(book, traded["timestamp"]).net(panel, fund_of(study)[1])
        record = record.update(traded.join(net, "timestamp").rename({"net": "fund_net"}), on=KEYS)
    return record.join(dispersions(labels), on="timestamp").select(*RECORD).sort(KEYS)
