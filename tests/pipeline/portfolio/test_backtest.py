from dataclasses import FrozenInstanceError
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import rankdata
from statsmodels.stats.multitest import multipletests

from panelgrove.errors import InputError
from panelgrove.evaluation import mean_test
from panelgrove.portfolio import Rates, backtest, rebalance
from panelgrove.study.portfolio import PortfolioSettings

NAMES = {"score": "score", "label": "label", "date": "date", "entity": "firm"}
MONTHS = pl.date_range(date(2010, 1, 1), date(2013, 1, 1), "1mo", eager=True).dt.month_end()


def awkward_frame(months=30, firms=60):
    """Firms enter, leave and return; scores tie; and every column has holes."""
    rng = np.random.default_rng(0)
    shape = (months, firms)
    month, firm = np.indices(shape)
    score = rng.normal(size=firms) + rng.normal(size=shape)
    columns = {
        "score": (2 * score).round(),
        "label": 0.01 * score + 0.1 * rng.normal(size=shape),
        "next": 0.005 * score + 0.05 * rng.normal(size=shape),
        "size": rng.lognormal(size=shape),
        "spread": rng.uniform(1, 80, size=shape),
    }
    holed = {n: np.where(rng.random(shape) < 0.07, np.nan, v).ravel() for n, v in columns.items()}
    keys = {"date": MONTHS.gather(month.ravel()), "firm": [f"f{n}" for n in firm.ravel()]}
    born, gone = rng.integers(-30, 15, firms), rng.integers(16, 60, firms)
    listed = (month >= born) & (month < gone) & (rng.random(shape) > 0.03)
    return pl.DataFrame(keys | holed, nan_to_null=True).filter(listed.ravel())


FRAME = awkward_frame()


def unit_legs(weights):
    long = sum(w for w in weights.values() if w > 0)
    short = -sum(w for w in weights.values() if w < 0)
    return {firm: w / (long if w > 0 else short) for firm, w in weights.items() if w}


def plain_aim(rows, weights, band, legs):
    n, ranks = len(rows), rankdata([row["score"] for row in rows])
    if weights == "rank":
        return unit_legs({r["firm"]: k - (n + 1) / 2 for r, k in zip(rows, ranks, strict=True)})
    aim, groups = {}, (ranks - 1) * 5 // n
    for row, rank, group in zip(rows, ranks, groups, strict=True):
        side, was = (
            int(group == groups.max()) - int(group == groups.min()),
            legs.get(row["firm"], 0),
        )
        if band and not side and was > 0 and (rank - 1) / n >= groups.max() / 5 - band:
            side = 1
        if band and not side and was < 0 and (rank - 1) / n < (groups.min() + 1) / 5 + band:
            side = -1
        aim[row["firm"]] = side * ((row["size"] or 0) if weights == "value" else 1)
    return unit_legs(aim)


def plain_loop(frame, weights="rank", horizon=1, next_return=None, band=0, speed=1, cost_bps=10):
    sleeves, aims, costs, found = [{}] * horizon, [{}] * horizon, {}, []
    for month, day in enumerate(frame["date"].unique().sort()):
        rows, turn = frame.filter(date=day).to_dicts(), month % horizon
        scored, held = [row for row in rows if row["score"] is not None], sleeves[turn]
        new = aims[turn] = plain_aim(scored, weights, band, aims[turn])
        firms = [row["firm"] for row in scored]
        new = unit_legs({f: speed * new.get(f, 0) + (1 - speed) * held.get(f, 0) for f in firms})
        trades = {firm: abs(new.get(firm, 0) - held.get(firm, 0)) for firm in new | held}
        usual = cost_bps
        if isinstance(cost_bps, str):
            stated = {row["firm"]: row[cost_bps] for row in rows if row[cost_bps] is not None}
            costs, usual = costs | stated, np.median(list(stated.values()))
        paid = sum(trade * costs.get(firm, usual) / 1e4 for firm, trade in trades.items())

        sleeves[turn], book = new, {}
        earned = {row["firm"]: row[next_return or "label"] for row in rows}
        for k in range(horizon) if next_return else [turn]:
            book |= {firm: book.get(firm, 0) + w for firm, w in sleeves[k].items()}
            sleeves[k] = {f: w * (1 + (earned.get(f) or 0)) for f, w in sleeves[k].items()}
        gains = {firm: w * (earned.get(firm) or 0) / horizon for firm, w in book.items()}
        found.append(
            {
                "timestamp": day,
                "earned": MONTHS[month + (1 if next_return else horizon)],
                "gross": sum(gains.values()),
                "traded": sum(trades.values()) / horizon,
                "net": sum(gains.values()) - paid / horizon,
                "long": sum(gain for firm, gain in gains.items() if book[firm] > 0),
                "missing_labels": sum(earned.get(f) is None for f, w in book.items() if w),
            }
        )
    return pl.DataFrame(found)


@pytest.mark.parametrize("timing", [{}, {"horizon": 3}, {"horizon": 3, "next_return": "next"}])
@pytest.mark.parametrize(
    "rules",
    [
        {"weights": "rank"},
        {"weights": "equal"},
        {"weights": "value", "cost_bps": 25},
        {"weights": "rank", "speed": 0.4, "cost_bps": "spread"},
        {"weights": "equal", "band": 0.137},
        {"weights": "value", "band": 0.213, "speed": 0.5, "cost_bps": "spread"},
    ],
)
def test_returns_equal_a_plain_loops(rules, timing):
    found = backtest(FRAME, size="size", **NAMES, **rules, **timing).returns
    expected = plain_loop(FRAME, **rules, **timing)
    assert expected["missing_labels"].sum() > 20
    assert_frame_equal(found.select(expected.columns), expected, rel_tol=0, abs_tol=1e-13)


def test_the_scores_reduce_the_returns():
    result = backtest(FRAME, size="size", **NAMES)
    returns, row = plain_loop(FRAME), result.scores.row(0, named=True)
    gross, net, test = returns["gross"], returns["net"], mean_test(returns["net"])
    value = np.append(1, np.cumprod(1 + net.to_numpy()))
    small = (pl.col("size").rank() - 1) / pl.col("size").count() < 0.2
    large = plain_loop(FRAME.with_columns(pl.when(~small.over("date")).then("score")))["net"]
    expected = {
        "annual_gross": 12 * gross.mean(),
        "annual_net": 12 * net.mean(),
        "annual_long": 12 * returns["long"].mean(),
        "annual_short": 12 * (gross - returns["long"]).mean(),
        "sharpe_gross": 12**0.5 * gross.mean() / gross.std(),
        "sharpe_net": 12**0.5 * net.mean() / net.std(),
        "t": test.t,
        "p_value": test.p_value,
        "p_holm": test.p_value,
        "annual_low": 12 * test.interval()[0],
        "annual_high": 12 * test.interval()[1],
        "max_drawdown": max(1 - v / value[: k + 1].max() for k, v in enumerate(value)),
        "traded": returns["traded"].mean(),
        "break_even_cost": gross.mean() / returns["traded"].mean(),
        "mean_cost": 0.001,
        "sharpe_net_ex_small": 12**0.5 * large.mean() / large.std(),
        "missing_labels": returns["missing_labels"].sum(),
        "unavailable": None,
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert result.years["year"].to_list() == [2010, 2011, 2012]
    assert result.years["net"][0] == pytest.approx(value[11] - 1)
    dearer = backtest(FRAME, cost_bps=50, **NAMES).scores["sharpe_net"][0]
    assert result.costs.filter(cost_bps=50)["sharpe_net"][0] == pytest.approx(dearer)
    even = backtest(FRAME, cost_bps=1e4 * row["break_even_cost"], **NAMES).scores
    assert even["annual_net"][0] == pytest.approx(0, abs=1e-12)


def test_p_values_are_adjusted_for_every_model_that_was_tried():
    frame = FRAME.with_columns(flat=1.0, absent=pl.lit(None, pl.Float64))
    scores = backtest(
        frame, **NAMES | {"score": ["size", "flat", "score", "absent", "spread"]}
    ).scores
    tested = scores.drop_nulls("p_value")
    assert tested["model"].to_list() == ["size", "score", "spread"]
    expected = multipletests([*tested["p_value"], 1, 1], method="holm")[1][:3]
    assert tested["p_holm"].to_list() == pytest.approx(expected)
    assert scores["p_holm"].null_count() == 2
    assert scores.filter(model="flat").select("annual_net", "sharpe_net").row(0) == (0, None)
    assert scores.filter(model="absent")["n_periods"][0] == 0


def test_overlapping_labels_are_scored_as_one_sleeve_and_tested_for_their_overlap():
    result = backtest(FRAME, horizon=3, **NAMES)
    sleeve, row = 3 * result.returns["net"], result.scores.row(0, named=True)
    assert row["annual_net"] == pytest.approx(4 * sleeve.mean())
    assert row["sharpe_net"] == pytest.approx(2 * sleeve.mean() / sleeve.std())
    assert row["p_value"] == pytest.approx(mean_test(sleeve, horizon=3).p_value)
    assert "no single-period returns" in row["unavailable"]


def test_rows_a_whole_horizon_apart_are_one_sleeve():
    quarters = FRAME.filter(pl.col("date").dt.month() % 3 == 0)
    expected = backtest(quarters, frequency="quarterly", **NAMES)
    found = backtest(quarters, horizon=3, next_return="next", **NAMES)
    assert_frame_equal(found.returns, expected.returns)
    assert_frame_equal(found.scores, expected.scores)


def test_dates_before_the_first_score_and_dates_without_labels_do_not_dilute_the_scores():
    day = pl.col("date")
    frame = FRAME.with_columns(
        pl.when(day >= MONTHS[5]).then("score"), pl.when(day < MONTHS[28]).then("label")
    )
    inside = backtest(FRAME.filter(day >= MONTHS[5], day < MONTHS[28]), **NAMES)
    assert_frame_equal(backtest(frame, **NAMES).scores, inside.scores)


def test_without_firms_there_is_no_turnover_and_the_gross_return_is_tested():
    result = backtest(FRAME, **NAMES | {"entity": None})
    row = result.scores.row(0, named=True)
    assert result.returns["traded"].count() == result.returns["net"].count() == 0
    assert row["annual_net"] is row["traded"] is row["break_even_cost"] is None
    assert (row["basis"], result.costs.height) == ("gross", 0)
    assert row["t"] == pytest.approx(mean_test(plain_loop(FRAME)["gross"]).t)
    assert "panel.entity" in row["unavailable"]


def test_order_later_rows_and_the_kind_of_frame_change_nothing():
    options = NAMES | {"horizon": 3, "next_return": "next", "speed": 0.5, "cost_bps": "spread"}
    expected = backtest(FRAME, **options)
    shuffled = backtest(FRAME.sample(fraction=1, shuffle=True, seed=1).to_pandas(), **options)
    assert isinstance(shuffled.scores, pd.DataFrame)
    assert shuffled.returns["net"].to_list() == expected.returns["net"].to_list()
    sealed = backtest(FRAME, holdout_start="2012-01-01", **options).returns
    assert_frame_equal(sealed, expected.returns.head(21), rel_tol=0, abs_tol=1e-14)
    with pytest.raises(FrozenInstanceError):
        expected.scores = None


def test_a_band_and_a_lower_speed_trade_less():
    full, banded, slow = (
        backtest(FRAME, weights="equal", **NAMES, **rules).scores["traded"][0]
        for rules in ({}, {"band": 0.2}, {"speed": 0.5})
    )
    assert max(banded, slow) < 0.8 * full


def test_one_rebalance_closes_the_firms_that_left():
    decision = rebalance([3, 1, 2, np.nan], [0.5, 0, -1, 0.6])
    assert decision.weights.tolist() == [1, -1, 0, 0]
    assert decision.trades.tolist() == [0.5, -1, 1, -0.6]
    assert rebalance([np.nan, np.nan], [1, -1]).trades.tolist() == [-1, 1]
    with pytest.raises(InputError, match="for each firm"):
        rebalance([1, 2, 3], [0.5, -0.5])


def test_rebalancing_by_hand_follows_the_backtest():
    rules = {"weights": "value", "band": 0.213, "speed": 0.5}
    firms = FRAME.select(pl.col("firm").unique().sort())
    held, legs, traded = None, None, []
    for _, rows in FRAME.group_by("date", maintain_order=True):
        rows = firms.join(rows, on="firm", how="left", maintain_order="left")
        settings = PortfolioSettings(**rules)
        step = rebalance(rows["score"], held, settings=settings, sizes=rows["size"], legs=legs)
        held, legs = step.weights * (1 + rows["label"].fill_null(0).to_numpy()), step.legs
        traded.append(np.abs(step.trades).sum())
    assert traded == pytest.approx(plain_loop(FRAME, **rules)["traded"].to_list())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "value"}, "market value"),
        ({"band": 0.1}, "Set weights to equal or value"),
        ({"speed": 0.5, "entity": None}, "follow firms through time"),
        ({"speed": 0}, "speed"),
        ({"cost_bps": -1}, "cost_bps"),
        ({"cost_bps": "label"}, "one-way costs in basis points"),
        ({"cost_bps": "sprad"}, "no column 'sprad'"),
        ({"entity": "date"}, "the same firm twice"),
    ],
)
def test_bad_arguments_are_refused_with_the_remedy(options, message):
    with pytest.raises(InputError, match=message):
        backtest(FRAME, **NAMES | options)


def test_a_columns_name_typed_as_the_cost_means_the_cost_column():
    assert PortfolioSettings(cost_bps="spread") == PortfolioSettings(cost_column="spread")
    assert PortfolioSettings(cost_bps="25") == PortfolioSettings(cost_bps=25)
    with pytest.raises(ValueError, match="two columns"):
        PortfolioSettings(cost_bps="spread", cost_column="fee")


@pytest.mark.parametrize("timing", [{}, {"horizon": 3}, {"horizon": 3, "next_return": "next"}])
def test_the_weights_times_the_returns_are_the_gross_return(timing):
    result, earned = (
        backtest(FRAME, speed=0.5, **NAMES, **timing),
        timing.get("next_return", "label"),
    )
    keys = {"left_on": ["timestamp", "symbol"], "right_on": ["date", "firm"]}
    gains = result.weights.join(FRAME, **keys).group_by("timestamp", maintain_order=True)
    gross = gains.agg((pl.col("weight") * pl.col(earned)).sum()).sort("timestamp")["weight"]
    np.testing.assert_allclose(gross, result.returns["gross"], atol=1e-15)


class Policy:
    def __init__(self, weights):
        self.weights = weights


class SteepCosts:
    def rates(self, rows):
        return Rates(*np.outer([0.001, 0.01, 0.06], np.ones(rows.height)))


def test_a_policy_and_a_cost_model_of_ones_own():
    def by_size(snapshot):
        return np.nan_to_num(snapshot.exposure("spread") - 0.5) / 10

    result = backtest(FRAME, policy=Policy(by_size), costs=SteepCosts(), **NAMES)
    first = FRAME.filter(date=MONTHS[0]).drop_nulls("spread")
    weights = ((rankdata(first["spread"]) - 0.5) / first.height - 0.5) / 10
    paid = 0.001 * abs(weights) + 0.01 * abs(weights) ** 1.5 + 0.005 * (-weights).clip(0)
    row = result.returns.row(0, named=True)
    assert (row["gross"], row["cost"]) == pytest.approx(
        (weights @ first["label"].fill_null(0).to_numpy(), paid.sum())
    )


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda snapshot: snapshot.scores, "finite weight for each"),
        (lambda snapshot: snapshot.exposure("label"), "which is the label"),
        (lambda snapshot: snapshot.exposure("size"), "market value"),
    ],
)
def test_a_policys_faults_are_named(weights, message):
    with pytest.raises(InputError, match=message):
        backtest(FRAME, policy=Policy(weights), **NAMES)
