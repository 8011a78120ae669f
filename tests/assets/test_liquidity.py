"""Volumes in a study: from a panel's columns, and from bars that may be in another currency."""

from datetime import date

import numpy as np
import polars as pl
import pytest
import yaml
from support.prices import price_project, simulate_bars

import panelgrove as pg
from panelgrove.audit.scrambling import write_scrambled
from panelgrove.cache.ranked import StoredPanel
from panelgrove.inputs import open_panel
from panelgrove.inputs.prices.bars import clean_bars
from panelgrove.inputs.proposal.panel_study import propose_study
from panelgrove.inputs.proposal.price_study import propose_prices_study
from panelgrove.panel.checks import plausible_costs
from panelgrove.panel.liquidity import volatility
from panelgrove.report.findings import findings
from panelgrove.signals.spreads import before_validation, currency_doubt, quarterly_spreads


def traded_bars(half_spread, money, firms=20):
    """Bars of 30 trades a day, each at the bid or the ask, with a daily volatility of 2%."""
    keys = simulate_bars(firms, "2016-01-01", "2021-01-13")["timestamp", "symbol"]
    rng, shape = np.random.default_rng(0), (firms, keys.height // firms * 30)
    value = rng.normal(0, 0.02 / 30**0.5, shape).cumsum(axis=1)
    trades = 40 * np.exp(value + half_spread * rng.choice([-1, 1], shape)).reshape(-1, 30)
    bars = {"open": trades[:, 0], "high": trades.max(1), "low": trades.min(1)}
    volume = money * rng.lognormal(0, 0.2, keys.height) / trades[:, -1]
    return keys.with_columns(**bars, close=trades[:, -1], volume=volume)


def test_the_bars_show_the_spread_at_which_they_traded():
    found = quarterly_spreads(clean_bars(traded_bars(0.006, 1e5)))
    assert found["half_spread"].median() == pytest.approx(0.006, rel=0.05)
    assert currency_doubt(found) is None
    assert "4 times" in currency_doubt(found.with_columns(pl.col("volume") * 70))


def test_liquid_stocks_and_made_up_bars_raise_no_doubt():
    made_up = simulate_bars(40).with_columns(
        pl.col("volume") * 1e4, open=pl.col("open") ** 3 / pl.col("close") ** 2
    )
    for bars in (traded_bars(0.002, 1e9), made_up, made_up.drop("open")):
        assert currency_doubt(quarterly_spreads(clean_bars(bars))) is None


def test_volumes_in_another_currency_wait_for_their_rate(tmp_path, caplog):
    project = price_project(tmp_path)
    traded_bars(0.006, 7e6, firms=40).write_parquet(tmp_path / "bars.parquet")
    project.build("portfolio_scores")
    scores = project.table("portfolio_scores")
    assert scores["mean_cost"][0] == pytest.approx(0.001)
    for said in (caplog.text, " ".join(findings({"portfolio_scores": scores}))):
        assert "liquidity.per_dollar" in said
    with project.runner() as runner:
        spreads = runner.require("prices").read("spreads")
        dates = runner.require("panel").read("panel", ["timestamp"]).to_series()
    judged = before_validation(spreads, dates, project.study)["timestamp"]
    assert date(2018, 12, 31) < judged.max() <= project.table("folds")["train_end"][0]

    for per_dollar, half_spread in ((70, 0.0068), (1, 0.00165)):
        project.configure(liquidity={"per_dollar": per_dollar, "borrow_fee": 0})
        project.build("portfolio_scores")
        paid = project.table("portfolio_scores")["mean_cost"][0]
        assert paid == pytest.approx(half_spread, rel=0.05)


def test_naming_a_volume_changes_costs_and_no_feature(project, tmp_path):
    def labeled():
        project.build("labeled_panel")
        with project.runner() as runner:
            return StoredPanel.of(runner.require("labeled_panel"), project.study)

    project.edit_panel(lambda rows: rows.with_columns(traded=pl.col("market_cap").rank() * 1e3))
    before = labeled().load()
    project.configure(liquidity={"volume": "traded"})
    stored = labeled()
    after = stored.load()
    assert "traded" in after.features
    np.testing.assert_array_equal(after.ranks, before.ranks)
    # A later window still estimates volatility from the returns before it.
    window = stored.to_simulate(after.dates.tail(3)).rows
    np.testing.assert_allclose(volatility(window), volatility(after.rows)[-window.height :])

    cut = after.dates[50]
    scrambled = write_scrambled(project.study, cut, tmp_path / "scrambled", 0)
    real, drawn = (
        pl.concat(open_panel(study).blocks(10**7, tmp_path)) for study in (project.study, scrambled)
    )
    assert real["volume"].eq_missing(drawn["volume"]).filter(real["timestamp"] <= cut).all()
    assert not (real["volume"] == drawn["volume"]).filter(real["timestamp"] > cut).any()
    assert plausible_costs(drawn, scrambled) is None
    project.configure(liquidity={"half_spread": "traded"})
    with pytest.raises(pg.InputError, match=r"liquidity\.half_spread: 'traded' is too large"):
        project.build("panel")


def test_init_proposes_the_columns_that_have_the_right_units(tmp_path):
    frame = pg.simulate_market(firms=20, months=24).panel.select("timestamp", "symbol", "momentum")
    frame = frame.with_columns(ret=0.01, ADV=2e6, vol_12m=0.3, retvol=0.02)
    frame.write_parquet(path := tmp_path / "panel.parquet")
    proposed = yaml.safe_load(propose_study([path], tmp_path))["liquidity"]
    assert proposed == {"volume": "ADV", "volatility": "retvol"}


@pytest.mark.parametrize(("suffix", "section"), [(".NS", {"per_dollar": 70}), ("", None)])
def test_init_proposes_a_rate_where_the_tickers_tell(tmp_path, suffix, section):
    bars = simulate_bars().with_columns(pl.col("symbol") + suffix)
    bars.write_parquet(path := tmp_path / "bars.parquet")
    assert yaml.safe_load(propose_prices_study([path], tmp_path, None))["liquidity"] == section
