"""What a fold's tree says of the rows behind each node."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from panelgrove.models import FoldData
from panelgrove.models.fitting import fit_model
from panelgrove.models.preparation import PreparedFold
from panelgrove.models.single_tree import describe_tree
from panelgrove.panel.fold import Fold
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import date_levels, date_starts, rank_dates
from panelgrove.study import Study

DATES = pl.date_range(date(2000, 1, 1), date(2005, 12, 1), "1mo", eager=True).dt.month_end()
FOLD = Fold(0, DATES[0], DATES[58], DATES[60], DATES[71], DATES[0], DATES[58], DATES[59], DATES[71])
STUDY = {
    "panel": {"path": "p.parquet", "date": "t", "entity": "s", "frequency": "monthly"},
    "label": {"column": "r", "timing": "forward"},
    "folds": {"count": 1, "train": 59, "validation": 12},
    "holdout": {"last": 1},
    "trees": {"max_depth": 2},
}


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
    starts, columns = date_starts(period), features.get_columns()
    panel = Panel(
        rows.with_columns(target="label"),
        tuple(features.columns),
        rank_dates(columns, starts),
        date_levels(columns, starts),
    )
    triage = pl.DataFrame(
        {"feature": features.columns, "decision": ["REVISE", "PROCEED", "REVISE"]}
    )
    prepared = PreparedFold(FoldData(panel, FOLD, triage), Study.model_validate(STUDY))
    tree = fit_model("tree", prepared)[0].model
    nodes = describe_tree(tree, prepared)["tree_nodes"]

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
        assert node["val_periods"] == (firms >= prepared.study.triage.min_obs).sum()
        if not node["is_leaf"]:
            below = pl.col(node["split_feature"]) < node["split_threshold"]
            left, right = nodes.filter(parent_id=node["node_id"])["node_id"]
            reaching |= {left: mine.filter(below), right: mine.filter(~below)}
    assert nodes["missing_share"].max() > 0.2
    assert nodes["val_periods"].min() == 1
