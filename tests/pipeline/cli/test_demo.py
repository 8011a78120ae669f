import runpy
import shlex

import polars as pl
import pytest
from support.studies import Project
from typer.testing import CliRunner

from panelgrove.cli import app, serve
from panelgrove.errors import InputError
from panelgrove.simulation import daily_market, demo
from panelgrove.simulation.demo import write_demo


def invoke(*arguments):
    return CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)


@pytest.fixture
def short_history(monkeypatch):
    monkeypatch.setattr(daily_market, "FIRST_DAY", daily_market.LAST_DAY.replace(month=1))


def test_the_demo_finds_what_it_planted_and_trades_it(tmp_path, monkeypatch):
    # Each size on the capacity curve costs a backtest of every model.
    monkeypatch.setattr(demo, "STUDY", demo.STUDY + "fund: {capacity: [0.1, 10]}\n")
    folder = tmp_path / "my demo"
    result = invoke("demo", "--out", folder)
    assert result.exit_code == 0, result.output
    table = Project(folder / "study.yaml", folder).table

    faults = table("price_faults").select("kind", "symbol", "timestamp", "action", "ratio")
    assert faults.rows() == [
        (f.kind, f.symbol, f.first, "mended", pytest.approx(f.ratio, rel=0.1))
        for f in daily_market.FAULTS
    ]

    confirmed = table("triage_ledger").filter(note="false_discovery_controlled")
    ic = dict(confirmed.select("feature", "ic_mean").rows())
    assert min(ic["mom_12_1"], -ic["st_rev"], ic["abn_volume"]) > 0.02
    assert max(map(abs, ic.values())) < 0.07
    by_regime = table("ic_by_regime").filter("fdr_sig", pl.col("ic_volatile") > pl.col("ic_calm"))
    assert by_regime["feature"].to_list() == ["abn_volume"]
    assert "log_dollar_volume" in table("tree_nodes")["split_feature"]

    traded = table("live_book")["model"].item()
    fund = table("fund_scores").filter(model=traded).row(0, named=True)
    assert 0.7 < fund["sharpe_net"] < 1.4
    assert fund["p_holm"] < 0.05
    assert 1e8 < fund["capacity"] < 1e9
    assert 0.25 < (table("fund_returns").filter(model=traded)["net"] < 0).mean() < 0.5

    orders = pl.read_csv(folder / "orders.csv", try_parse_dates=True)
    assert set(orders["timestamp"]) == {daily_market.LAST_DAY}
    assert min((orders["order"] > 0).sum(), (orders["order"] < 0).sum()) > 50
    for name in ("report.html", "live.html", "orders.csv"):
        assert (folder / name).stat().st_size
        assert str(folder / name) in result.output
    for effect in daily_market.PLANTED.values():
        assert effect in result.output
    assert "mom_12_1 (survives), st_rev (needs small firms), abn_volume (survives)" in result.output
    assert f"panelgrove audit {shlex.quote(str(folder / 'study.yaml'))} --out" in result.output
    assert "DEBUG" not in result.output


def test_each_effect_is_where_the_demo_says():
    """Measured on the bars, with none of the study's code."""
    bars = daily_market.simulate_bars(seed=1)
    close, volume = pl.col("close"), pl.col("traded")
    daily = bars.with_columns(move=close.pct_change().over("symbol"))
    market = daily.group_by("date").agg(pl.col("move").mean()).sort("date")
    months = (
        daily.join(market.select("date", risk=pl.col("move").rolling_std(10)), on="date")
        .sort("symbol", "date")
        .group_by("symbol", pl.col("date").dt.month_end(), maintain_order=True)
        .agg(pl.col("close", "risk").last(), traded=(close * pl.col("volume")).mean())
        .with_columns(
            ahead=(close.shift(-1) / close).over("symbol"),
            momentum=(close.shift(1) / close.shift(12)).over("symbol"),
            reversal=(close / close.shift(1)).over("symbol"),
            unusual=(volume / volume.shift(1).rolling_mean(12)).over("symbol"),
            illiquid=volume < volume.quantile(daily_market.ILLIQUID_SHARE).over("date"),
            volatile=pl.col("risk") > 0.01,
        )
        .drop_nulls()
    )

    def ic(signal, where):
        """Outside the condition, and within it."""
        by_date = months.group_by(where, "date").agg(pl.corr(signal, "ahead", method="spearman"))
        return by_date.group_by(where).mean().sort(where)[signal]

    liquid, illiquid = ic("momentum", "illiquid")
    assert 0.01 < liquid < illiquid
    liquid, illiquid = ic("reversal", "illiquid")
    assert (abs(liquid) < 0.02, illiquid < -0.07) == (True, True)
    calm, volatile = ic("unusual", "volatile")
    assert (abs(calm) < 0.03, volatile > 0.07) == (True, True)


@pytest.mark.parametrize("name", ["study.yaml", "prices.parquet", "panel.parquet"])
def test_the_demo_refuses_a_folder_with_a_users_file(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write_demo(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


def test_the_demo_keeps_an_edited_study_and_restores_lost_prices(tmp_path, short_history):
    study, prices = write_demo(tmp_path), tmp_path / "prices.parquet"
    edited, first = study.read_text() + "models: [ridge]\n", pl.read_parquet(prices)
    study.write_text(edited)
    prices.unlink()
    assert write_demo(tmp_path).read_text() == edited
    assert pl.read_parquet(prices).equals(first)


def test_the_demo_runs_a_simulated_panel_that_is_already_there(project):
    for name in ("study.yaml", "panel.parquet", "market.parquet"):
        (project.study_file.parent / name).rename(project.folder / name)
    study = (project.folder / "study.yaml").read_bytes()
    ledger = project.table("triage_ledger")
    result = invoke("demo", "--out", project.folder)
    assert result.exit_code == 0, result.output
    assert ("monthly panel" in result.output, "planted" in result.output) == (True, False)
    assert (project.folder / "study.yaml").read_bytes() == study
    assert project.table("triage_ledger").equals(ledger)
    assert not (project.folder / "prices.parquet").exists()


def test_without_a_study_dagster_gets_the_demo(tmp_path, monkeypatch, short_history):
    monkeypatch.chdir(tmp_path)
    for variable in ("PANELGROVE_STUDY", "PANELGROVE_OUT"):
        monkeypatch.delenv(variable, raising=False)
    served = []
    monkeypatch.setattr(serve, "serve", lambda location, port: served.append(location))
    assert invoke("ui").exit_code == 0
    folder = tmp_path.resolve() / "panelgrove-demo"
    assert [(s.study_file, s.folder) for s in served] == [(folder / "study.yaml", folder)]
    keys = runpy.run_module("panelgrove.definitions")["defs"].resolve_all_asset_keys()
    assert {"prices", "report", "orders"} <= {key.to_user_string() for key in keys}
