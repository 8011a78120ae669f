"""A study from daily prices: its tables, and the audit of its signals."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from support.prices import PRICES, index_of, price_project
from typer.testing import CliRunner

from panelgrove.assets.audit import audit_study
from panelgrove.cli import app
from panelgrove.signals import panel as price_panel


def test_the_panel_has_the_newest_whole_period_and_signals_stop_at_the_seal(tmp_path):
    project = price_project(tmp_path)
    project.build("signals", "market_features")
    with project.runner() as runner:
        stored = runner.require("panel").read("panel")
        rows = runner.require("labeled_panel").read("labeled_panel").filter(symbol="T07")
        signals = runner.require("signals").read("signals")
    assert stored["timestamp"].max() == date(2020, 12, 31)
    assert stored.columns[:6] == ["timestamp", "symbol", "stated", "size", "volume", "volatility"]
    assert stored.width == 6 + 30
    assert signals["timestamp"].max() == date(2020, 3, 31)
    bars = pl.read_parquet(tmp_path / "bars.parquet").filter(symbol="T07")
    closes = bars.group_by_dynamic("timestamp", every="1mo").agg(pl.first("close"))["close"]
    np.testing.assert_allclose(rows["label"], closes.pct_change()[2 : len(rows) + 2])


def test_the_audit_passes_with_a_market_and_a_label_of_the_studys_own(tmp_path):
    project = price_project(
        tmp_path,
        prices=PRICES
        | {"signals": {"mine": {"function": "support.prices.worst_day", "periods": 2}}},
        market={"path": "index.csv", "date": "timestamp", "close": "close"},
        label={"path": "returns.csv", "column": "ret", "timing": "same_period"},
    )
    bars = pl.read_parquet(tmp_path / "bars.parquet")
    index_of(bars).write_csv(tmp_path / "index.csv")
    months = bars.group_by_dynamic("timestamp", every="1mo", group_by="symbol").agg(
        pl.last("close")
    )
    returns = months.with_columns(ret=pl.col("close").pct_change().over("symbol"))
    returns.write_csv(tmp_path / "returns.csv")
    assert [f.problem for f in audit_study(project.study_file, project.folder)] == [None] * 3


@pytest.mark.parametrize(
    "leak",
    [pl.col("r2_sum").shift(-1).over("symbol"), pl.col("close")],
    ids=["next month's variance", "the level of an adjusted price"],
)
def test_the_audit_catches_a_signal_that_looks_ahead(tmp_path, monkeypatch, leak):
    honest = price_panel.signal_expressions
    planted = {"planted": leak.alias("planted")}
    monkeypatch.setattr(price_panel, "signal_expressions", lambda *given: honest(*given) | planted)
    project = price_project(tmp_path, market=None)
    project.configure(panel={"features": ["vol_1m", "st_rev"]})
    for finding in audit_study(project.study_file, project.folder)[1:]:
        assert "table signals, column planted moved" in finding.problem


def test_the_commands_speak_of_prices_and_give_each_note_once(tmp_path):
    project = price_project(tmp_path, market=None)
    audit = project.invoke("audit").output
    assert "The audit passed. It covered the signals" in audit and "label.timing" not in audit
    assert audit.count("Note:") == 1 and "scrambled" not in audit
    files = [str(tmp_path / "bars.parquet"), "--out", str(tmp_path / "new.yaml")]
    init = CliRunner().invoke(app, ["init", *files]).output
    assert "adjusted" in init and "label.timing" not in init
    assert f"panelgrove run {tmp_path / 'new.yaml'}" in init
