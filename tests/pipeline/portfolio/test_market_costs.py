"""Costs by firm: their arithmetic, their columns, and when they are the default."""

import math
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import panelgrove as pg
from panelgrove.cache.sources import results_digest
from panelgrove.panel.liquidity import liquidity, volatility
from panelgrove.portfolio import simulate
from panelgrove.report.findings import findings
from panelgrove.study import Study
from panelgrove.study.liquidity import LiquiditySettings

KEYS = {"date": "timestamp", "entity": "symbol", "label": "ret"}
FIRMS, MONTHS = 30, 44


@pytest.fixture(scope="module")
def frame():
    rng, size = np.random.default_rng(0), FIRMS * MONTHS
    months = pl.date_range(date(2010, 1, 1), date(2020, 1, 1), "1mo", eager=True).dt.month_end()
    columns = {
        "timestamp": months.gather(np.repeat(np.arange(MONTHS), FIRMS)),
        "symbol": [f"F{firm:02d}" for firm in range(FIRMS)] * MONTHS,
        "signal": rng.normal(size=size),
        "ret": rng.normal(0, 0.09, size),
        "dollar_volume": rng.lognormal(15, 2, size),
        "vol_12m": rng.uniform(0.01, 0.05, size),
    }
    return pl.DataFrame(columns)


def test_costs_equal_a_plain_loop(frame):
    panel = pg.Panel(frame, **KEYS)
    given = LiquiditySettings(per_dollar=7, spread_scale=3, impact_scale=0.8, borrow_fee=0.02)
    run = simulate(panel, panel.values("signal"), pg.RankWeights(), pg.MarketCosts.of(given, 1e8))
    weights = {row[:2]: row[2] for row in run.positions["timestamp", "symbol", "weight"].rows()}
    held, expected = {}, []
    for (day,), rows in frame.group_by("timestamp", maintain_order=True):
        spread = impact = borrow = 0
        for _, firm, _, ret, volume, sigma in rows.rows():
            weight = weights.get((day, firm), 0)
            trade, held[firm] = abs(weight - held.get(firm, 0)), weight * (1 + ret)
            spread += trade * 3 * sigma ** (2 / 3) / (volume / 7) ** (1 / 3)
            impact += trade * 0.8 * sigma * math.sqrt(trade * 1e8 / volume)
            borrow += max(-weight, 0) * 0.02 / 12
        expected.append((spread, impact, borrow))
    np.testing.assert_allclose(run.returns["spread", "impact", "borrow"], expected, rtol=1e-10)


def test_a_firm_without_values_counts_among_the_least_liquid_of_its_own_date():
    rows = pl.DataFrame(
        {
            "period": [0, *[1] * 14, 2],
            "volume": [None, *np.arange(1.0, 12) * 1e6, 0, None, np.nan, None],
            "volatility": [None, *np.arange(1.0, 12) / 100, 0, None, np.inf, None],
        }
    )
    volume, sigma = liquidity(rows)
    assert [volume[0], *volume[-4:]] == pytest.approx([1e5, *[2e6] * 4])
    assert [sigma[0], *sigma[-4:]] == pytest.approx([0.03, *[0.1] * 4])
    assert np.isfinite(pg.MarketCosts(1e9).rates(rows)).all()
    assert not pg.MarketCosts().rates(rows).impact.any()


@pytest.mark.parametrize("horizon", [1, 3])
def test_volatility_is_estimated_from_the_labels_known_by_then(frame, horizon):
    rows = pg.Panel(frame.drop("vol_12m"), **KEYS, horizon=horizon).rows
    found, own = volatility(rows), rows.with_row_index().filter(symbol="F07")
    for row in own[horizon + 2 :].iter_rows(named=True):
        known = own.filter(pl.col("known_time") <= row["decision_time"]).tail(36)
        years = (known["known_time"] - known["decision_time"]).sum().days / 365.25
        expected = math.sqrt((known["label"] ** 2).sum() / (252 * years))
        assert found[row["index"]] == pytest.approx(expected, rel=1e-9)
    cut = date(2012, 1, 31)
    later = pl.when(pl.col("known_time") > cut).then(5.0).otherwise("label")
    moved = volatility(rows.with_columns(label=later)) != found
    assert moved.tolist() == (rows["decision_time"] > cut).to_list()
    assert set(volatility(rows.with_columns(label=pl.lit(None, pl.Float64)))) == {0.03}


def test_ones_own_spreads_win_and_need_no_volume(frame):
    own = frame.with_columns(half=pl.when(pl.col("symbol") != "F00").then(0.002))
    rows = pg.Panel(own, **KEYS, half_spread="half").rows
    spread, estimate = (pg.MarketCosts().rates(r).spread for r in (rows, rows.drop("half_spread")))
    assert spread == pytest.approx(np.where(rows["symbol"] == "F00", estimate, 0.002))
    assert pg.MarketCosts().rates(rows.drop("volume")).spread == pytest.approx(0.002)
    with pytest.raises(pg.InputError, match="Name its column"):
        pg.MarketCosts(1e8).rates(rows.drop("volume"))


@pytest.mark.parametrize(
    ("role", "value", "words"),
    [
        ("half_spread", 15.0, "not basis points"),
        ("half_spread", 0.15, "or percent"),
        ("volatility", 0.3, "not a yearly one"),
        ("volume", 14.0, "logs"),
        ("volume", -99.0, "negative"),
    ],
)
def test_a_column_in_another_unit_is_refused(frame, role, value, words):
    with pytest.raises(pg.InputError, match=words):
        pg.Panel(frame.with_columns(own=value), **KEYS, **{role: "own"})


@pytest.mark.parametrize("given", [{"capital": -1}, {"capital": np.nan}, {"per_dollar": 0}])
def test_impossible_constants_are_refused(given):
    with pytest.raises(pg.InputError, match=next(iter(given))):
        pg.MarketCosts(**given)


def test_a_named_column_stays_the_feature_that_it_was(frame):
    frame = frame.rename({"dollar_volume": "volume", "vol_12m": "volatility"})
    plain = pg.Panel(frame, **KEYS)
    named = pg.Panel(frame, **KEYS, volume="volume", volatility="volatility")
    assert "volume" not in plain.rows.columns
    assert_frame_equal(named.to_frame(), plain.to_frame())


def test_a_column_that_only_shares_our_signals_name_is_not_taken(frame):
    ranked = frame.with_columns(pl.col("dollar_volume").rank() / frame.height)
    assert "volume" not in pg.Panel(ranked, **KEYS).rows.columns


def test_each_firms_costs_are_the_default_until_the_user_sets_one(frame):
    def scores(frame, **given):
        return pg.backtest(frame, score="signal", **KEYS, **given).scores

    assert_frame_equal(scores(frame), scores(frame, costs=pg.MarketCosts()))
    without = scores(frame.drop("dollar_volume"))
    for flat in (scores(frame, cost_bps=10), without):
        assert flat["mean_cost"][0] == pytest.approx(0.001)
    column = scores(frame.with_columns(bp=7), cost="bp")
    assert column["mean_cost"][0] == pytest.approx(0.0007)
    said = [" ".join(findings({"portfolio_scores": s})) for s in (scores(frame), without)]
    assert ["paper return" in words for words in said] == [False, True]
    assert ["own half spread" in words for words in said] == [True, False]
    panel = pg.Panel(frame, **KEYS)
    default, given = (pg.triage(panel, costs=c).tradability for c in (None, pg.MarketCosts()))
    assert_frame_equal(default, given)


def test_settings_count_in_the_digest_only_where_they_matter():
    def digest(**sections):
        study = {
            "panel": {"path": "p.csv", "date": "d", "entity": "e", "frequency": "monthly"},
            "label": {"column": "r", "timing": "forward"},
            "folds": {"count": 1, "train": 12, "validation": 12},
            "holdout": {"last": 6},
        }
        return results_digest(Study.model_validate(study | sections))

    released = "8f5b0bffe8b6f8bf13391001bd8581f8"  # The digest that 0.3.0 gives.
    assert digest() == digest(liquidity={"spread_scale": 4.0}) == released
    named = {"volume": "v"}
    flat = digest(liquidity=named, portfolio={"cost_bps": 10})
    assert len({digest(), digest(liquidity=named), flat}) == 3
