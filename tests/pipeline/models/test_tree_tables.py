"""What a fold's tree says of the rows behind each node."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from panelgrove.models import TreeModel, fit_fold
from panelgrove.panel.building import rank_block
from panelgrove.panel.fold import Fold
from panelgrove.panel.spec import PanelSpec

DATES = pl.date_range(date(2000, 1, 1), date(2005, 12, 1), "1mo", eager=True).dt.month_end()
FOLD = Fold(0, DATES[0], DATES[58], DATES[60], DATES[71], DATES[0], DATES[58], DATES[59], DATES[71])


def test_each_node_counts_its_missing_values_and_its_validation_periods():
    rng = np.random.default_rng(0)
    period, firm = np.divmod(np.arange(len(DATES) * 200), 200)
    size, signal, noise = rng.standard_normal((3, len(period)))
    rate = np.where(period < 60, period // 3 % 2, period == 65) * 4.0 + 2
    label = 0.05 * (signal * (np.where(size < -0.5, 1, -1) + rate - 4) + noise)
    label[rng.random(len(size)) < 0.05] = np.nan
    size[rng.random(len(size)) < 0.3] = signal[rng.random(len(size)) < 0.2] = np.nan
    features = pl.DataFrame({"size": size, "signal": signal, "rate": rate}, nan_to_null=True)
    rows = pl.DataFrame(
        {"timestamp": DATES.gather(period), "symbol": firm.astype(str), "period": period}
    ).with_columns(pl.Series("label", label, nan_to_null=True), decision_time="timestamp")
    panel = rank_block(rows.hstack(features.select(pl.all().name.prefix("feature:"))), PanelSpec())
    triage = pl.DataFrame(
        {"feature": features.columns, "decision": ["REVISE", "PROCEED", "REVISE"]}
    )
    fit = fit_fold({"tree": TreeModel(max_depth=2)}, panel.replace(ledger=triage), FOLD)
    nodes = fit.tables()["tree_nodes"]

    kinds = nodes.drop_nulls("split_feature")["split_feature", "split_is_rank"]
    assert {(name == "rate", kind) for name, kind in kinds.rows()} == {(True, False), (False, True)}
    ranked = pl.col("size", "signal")
    ranks = ((ranked.rank() - 0.5) / ranked.count()).over("period").fill_null(0.5)
    inputs = features.hstack(rows).with_columns(ranks, ranked.is_null().name.prefix("no_"))
    reaching = {0: inputs.drop_nulls("label")}
    for node in nodes.iter_rows(named=True):
        mine = reaching[node["node_id"]]
        ruled = [f"no_{name}" for name in ("size", "signal") if name in node["rule"]]
        lacking = mine.with_columns(any=pl.any_horizontal(False, *ruled))
        missing = lacking.filter(pl.col("period") < 59)["any"].mean()
        assert node["missing_share"] == pytest.approx(missing)
        firms = mine.filter(pl.col("period") >= 60)["period"].unique_counts()
        assert node["val_periods"] == (firms >= 30).sum()
        if not node["is_leaf"]:
            below = pl.col(node["split_feature"]) < node["split_threshold"]
            left, right = nodes.filter(parent_id=node["node_id"])["node_id"]
            reaching |= {left: mine.filter(below), right: mine.filter(~below)}
    assert nodes["missing_share"].max() > 0.2
    assert nodes["val_periods"].min() == 1
