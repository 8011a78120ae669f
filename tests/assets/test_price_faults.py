"""Faults in a study's daily prices: what is published, audited, warned of and proposed."""

from datetime import date

import polars as pl
import yaml
from support.prices import price_project, simulate_bars

from panelgrove.assets.audit import audit_study
from panelgrove.inputs.proposal.price_study import propose_prices_study
from panelgrove.report.findings import findings

DAY = pl.col("timestamp")


def planted(root, *faults, **sections):
    """A study of closes alone. A fault is a firm, a ratio, and its first and last days."""
    prices = {"path": "bars.parquet", "date": "timestamp", "entity": "symbol", "close": "close"}
    project = price_project(root, prices=prices, market=None, **sections)
    bars = pl.read_parquet(root / "bars.parquet")
    for symbol, ratio, *days in faults:
        wrong = (pl.col("symbol") == symbol) & DAY.is_between(*days)
        bars = bars.with_columns(pl.col("close") * pl.when(wrong).then(ratio).otherwise(1))
    bars.write_parquet(root / "bars.parquet")
    return project


def test_sealed_faults_are_not_published_and_the_newest_warns_in_live_scores(tmp_path):
    days = date(2018, 3, 7), date(2020, 8, 5), date(2020, 12, 16)
    project = planted(tmp_path, *((f"T0{n}", 0.25, days[n], date.max) for n in range(3)), live={})
    project.build("signals", "scores")
    with project.runner() as runner:
        faults = runner.require("signals").read("price_faults")
        checks = runner.require("scores").read("checks")
    assert faults[:, :4].rows() == [(days[0], "T00", "split", "mended")]
    assert "1 false or doubtful jump before" in findings({"price_faults": faults})[0]
    warning = checks.filter(check="sound_prices")["warning"].item()
    assert "T02 on 2020-12-16 (split, mended)" in warning and "T01" not in warning


def test_the_audit_passes_where_ticks_span_the_seal(tmp_path):
    last = date(2020, 5, 29)
    project = planted(
        tmp_path,
        ("T00", 0.4, last, last),
        ("T01", 0.1, last, date(2020, 6, 3)),
        ("T02", 0.5, date(2018, 3, 7), date.max),
        label={"delay": 0},
    )
    assert [f.problem for f in audit_study(project.study_file, project.folder)] == [None] * 3


def test_init_proposes_the_evidence_that_agrees_with_the_closes(tmp_path):
    close = pl.col("close")
    bars = simulate_bars(3).with_columns(pre_close=close.shift().over("symbol"), pct_chg=close)
    bars.write_parquet(tmp_path / "bars.parquet")
    study = yaml.safe_load(propose_prices_study([tmp_path / "bars.parquet"], tmp_path, None))
    assert study["prices"]["previous_close"] == "pre_close" and "change" not in study["prices"]
