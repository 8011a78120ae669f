"""The fund's backtest, against a plain loop over its own weights."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import rankdata, zscore
from support.fund import fund_frame, fund_panel

import panelgrove as pg
from panelgrove.panel.liquidity import liquidity
from panelgrove.portfolio.risk import RiskModel

FRAME = fund_frame()
PANEL = fund_panel(FRAME)


def run(score="signal", panel=PANEL, capital=1e8, capacity=(), **settings):
    return pg.backtest(panel, score=score, policy=pg.Fund(capital, capacity=capacity, **settings))


@pytest.fixture(scope="module")
def result():
    return run(["signal", "placebo"], capacity=[0.1, 10, 100])


def books(weights):
    """For each date: its rows, with each firm's weight and its trade from the drifted weights."""
    volume, sigma = liquidity(PANEL.rows)
    rows, held = PANEL.rows.with_columns(volume=volume, sigma=sigma, tilt=PANEL.values("tilt")), {}
    for day in rows.partition_by("timestamp"):
        now = dict(weights.filter(timestamp=day["timestamp"][0])["symbol", "weight"].rows())
        weight, before = (
            np.array([book.get(f, 0.0) for f in day["symbol"]]) for book in (now, held)
        )
        departed = {firm: w for firm, w in held.items() if firm not in day["symbol"]}
        yield day.with_columns(weight=weight, trade=weight - before), departed
        held = dict(
            zip(day["symbol"], weight * (1 + day["label"].fill_null(0).to_numpy()), strict=True)
        )


def test_the_returns_equal_a_plain_loop_over_the_weights(result):
    expected, latest = [], {}
    for day, departed in books(result.weights.filter(model="signal")):
        latest |= {firm: (v, s) for firm, v, s in day["symbol", "volume", "sigma"].rows()}
        trades = dict(day["symbol", "trade"].rows()) | departed
        x, (v, s) = np.abs([*trades.values()]), np.array([latest[firm] for firm in trades]).T
        w = day["weight"].to_numpy()
        row = {
            "gross": w @ day["label"].fill_null(0).to_numpy(),
            "spread": x @ (4 * s ** (2 / 3) / v ** (1 / 3)),
            "impact": x @ (0.5 * s * np.sqrt(x * 1e8 / v)),
            "borrow": 0.005 / 12 * -w[w < 0].sum(),
        }
        net = row["gross"] - row["spread"] - row["impact"] - row["borrow"]
        expected.append(row | {"net": net, "traded": x.sum(), "leverage": np.abs(w).sum()})
    expected = pl.DataFrame(expected)
    found = result.returns.filter(model="signal").select(expected.columns)
    assert_frame_equal(found, expected, rel_tol=0, abs_tol=1e-13)
    scores, net = result.scores.row(0, named=True), expected["net"]
    assert scores["annual_net"] == pytest.approx(12 * net.mean())
    assert scores["sharpe_net"] == pytest.approx(12**0.5 * net.mean() / net.std())
    assert scores["sharpe_net"] > 1


def test_the_sources_add_up_and_the_signal_gets_its_share(result):
    total = result.attribution.group_by("model", "timestamp", maintain_order=True).agg(
        pl.sum("contribution")
    )
    np.testing.assert_allclose(total["contribution"], result.returns["net"], atol=1e-14)
    own = result.attribution.filter(model="signal").group_by("source").agg(pl.sum("contribution"))
    parts = dict(own.rows())
    assert max(parts, key=parts.get) == "signal: signal"
    assert abs(parts["market"]) + abs(parts["sectors"]) < 1e-8


def test_a_larger_fund_earns_less_and_its_capacity_lies_on_the_curve(result):
    curve = result.capacity.filter(model="signal")
    assert curve["capital"].to_list() == [1e7, 1e8, 1e9, 1e10]
    assert curve["annual_net"].is_sorted(descending=True)
    assert curve["annual_net"][2] == run(capital=1e9).scores["annual_net"][0]
    half, capacity = curve["sharpe_net"] <= curve["sharpe_net"][0] / 2, result.scores["capacity"][0]
    assert capacity is None if not half.any() else capacity < curve.filter(half)["capital"][0]


def test_scores_without_skill_are_hardly_traded_and_wrong_ones_not_at_all(result):
    paid = result.returns.group_by("model").agg((pl.col("gross") - pl.col("net")).sum())
    assert dict(paid.rows())["placebo"] < dict(paid.rows())["signal"] / 5
    reversed_ = run(-PANEL.values("signal"))
    assert reversed_.returns["leverage"][12:].max() == 0


def test_the_assumed_ic_finds_the_planted_one():
    wide = fund_frame(months=120, firms=400, ic=0.05)
    found = run(panel=fund_panel(wide)).returns["assumed_ic"][-1]
    assert found == pytest.approx(0.05 * (1 + 0.7 * 0.9 + 0.49 * 0.81), rel=0.2)


def test_every_limit_holds_on_every_date():
    limits = {"max_position": 0.015, "max_position_days": 0.05, "max_participation": 0.02}
    limits |= {
        "max_leverage": 0.6,
        "max_turnover": 0.15,
        "bounds": {"beta": 0.01, "tilt": [0, 0.02]},
    }
    result, risk, slack = run(**limits), RiskModel().forecasts(PANEL), []
    broken = result.returns["limits_broken"].is_not_null()
    for (day, departed), gave_way in zip(books(result.weights), broken, strict=True):
        w, x, v = day["weight", "trade", "volume"].to_numpy().T
        reach, room = 0.02 * v / 1e8, np.minimum(0.015, 0.05 * v / 1e8)
        tilt = zscore(rankdata(day["tilt"])) @ w
        excess = [
            (abs(x) - reach).max(),
            (abs(w) - np.maximum(room, abs(w - x) - reach)).max(),
            abs(w).sum() - 0.6,
            abs(x).sum() + np.abs([*departed.values()]).sum() - 0.15,
            abs(w @ risk(day["timestamp"][0]).beta) - 0.01,
            max(-tilt, tilt - 0.02),
            day.group_by("group").agg(pl.sum("weight"))["weight"].abs().max(),
        ]
        assert max(excess[:2] if gave_way else excess) < 1e-8
        slack.append(excess)
    assert broken.sum() < 3 and (np.max(slack, axis=0) > -1e-8).all()


def test_a_long_only_fund_is_invested_and_judged_against_its_benchmark():
    result = run(style="long_only", capital=1e7, max_turnover=0.3)
    invested = result.weights.group_by("timestamp").agg(pl.sum("weight"))["weight"]
    assert result.weights["weight"].min() > 0 and invested.to_numpy() == pytest.approx(1)
    index = (pl.col("cap") * pl.col("ret")).sum() / pl.col("cap").sum()
    index = FRAME.group_by("timestamp", maintain_order=True).agg(index)["cap"]
    np.testing.assert_allclose(result.returns["benchmark"], index, atol=1e-14)
    active, scores = result.returns["net"] - index, result.scores.row(0, named=True)
    assert scores["information_ratio"] == pytest.approx(12**0.5 * active.mean() / active.std())
    assert scores["basis"] == "active" and scores["t"] > 2
    named = run(style="long_only", capital=1e7, max_turnover=0.3, benchmark="cap")
    assert_frame_equal(named.returns, result.returns)


def test_a_long_only_fund_trades_past_its_turnover_rather_than_borrow():
    free = {"beta": None, "sectors": None}
    result = run(style="long_only", capital=1e7, max_turnover=0.005, bounds=free)
    invested = result.weights.group_by("timestamp").agg(pl.sum("weight"))["weight"]
    assert invested.to_numpy() == pytest.approx(1)
    assert result.returns["limits_broken"].str.contains("max_turnover").sum() > 10


def test_the_future_and_the_order_of_rows_change_no_weight(result):
    cut = PANEL.dates[40]
    changed = FRAME.with_columns(
        pl.when(pl.col("timestamp") >= cut).then(-pl.col("ret")).otherwise("ret").alias("ret"),
        pl.when(pl.col("timestamp") > cut)
        .then(pl.col("tilt", "dollar_volume", "sector").reverse())
        .otherwise(pl.col("tilt", "dollar_volume", "sector")),
    ).filter((pl.col("timestamp") <= cut) | (pl.col("symbol") != "30"))
    other = run(panel=fund_panel(changed.sample(fraction=1, shuffle=True, seed=0)))
    own, earlier = pl.col("model") == "signal", pl.col("timestamp") <= cut
    assert_frame_equal(
        other.weights.filter(earlier), result.weights.filter(own, earlier), abs_tol=1e-12
    )
    forecasts = (r.returns.filter(own, earlier)["forecast_volatility"] for r in (other, result))
    np.testing.assert_allclose(*forecasts, atol=1e-12)
    assert not other.weights.equals(result.weights.filter(own))


@pytest.mark.parametrize("options", [{}, {"horizon": 3, "timing": "same_period"}, {"horizon": 3}])
def test_the_risk_of_the_optimised_book_is_forecast(options):
    frame = fund_frame(months=150, firms=66).drop("vol_12m")
    if options.get("timing"):
        frame = frame.with_columns(pl.col("ret").shift().over("symbol"))
    elif options:
        frame = frame.with_columns(pl.col("ret").rolling_sum(3).shift(-2).over("symbol"))
    result = run(panel=fund_panel(frame, **options))
    assert 0.8 < result.scores["risk_ratio"][0] < 1.25
    total = result.attribution.group_by("timestamp", maintain_order=True).agg(
        pl.sum("contribution")
    )
    np.testing.assert_allclose(
        total["contribution"], result.returns["net"].drop_nulls(), atol=1e-14
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"style": "long_only", "max_leverage": 0.5}, "being fully invested; max_leverage 0.5"),
        ({"bounds": {"tilt": [1, 2]}, "max_leverage": 0.2}, "max_leverage 0.2; .*tilt from 1 to 2"),
        ({"bounds": {"tilt": [1, 0]}}, "above the most"),
        ({"bounds": {"tlit": 0}}, "Did you mean 'tilt'"),
        ({"capital": -1}, "capital"),
        (
            {"panel": fund_panel(FRAME.drop("dollar_volume"))},
            "Name its column as the panel's `volume`",
        ),
    ],
)
def test_limits_that_cannot_hold_and_bad_settings_are_named(settings, message):
    with pytest.raises(pg.InputError, match=message):
        run(**settings)


def test_it_displays_itself(result):
    assert "signal: +" in repr(result) and "risk_ratio" in result._repr_html_()
