"""A fund that is traded month by month from daily prices."""

import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from support.prices import PRICES, simulate_bars
from support.studies import Project

from panelgrove import best
from panelgrove.assets.fund import panel_and_risk
from panelgrove.cache.entry import Entry
from panelgrove.cache.ranked import StoredPanel
from panelgrove.errors import InputError
from panelgrove.fund import Fund
from panelgrove.portfolio.costs import MarketCosts
from panelgrove.portfolio.simulator import simulate
from panelgrove.portfolio.skill import score_record
from panelgrove.portfolio.tables import scores_by_model
from panelgrove.records.scores import ScoreHistory
from panelgrove.records.trials import Trial, TrialRecord

when, firm, PARTS = pl.col("timestamp"), pl.col("symbol"), pl.col("open", "high", "low", "close")
CAPITAL, MONTHS = (
    2e6,
    [date(2020, 9, 30), date(2020, 10, 31), date(2020, 11, 30), date(2020, 12, 31)],
)
# Each firm has a trend of its own, so last month's return predicts the next.
_TREND = (firm.str.slice(1).cast(float) - 20) * 2e-4 * pl.int_range(pl.len()).over("symbol")
BARS = simulate_bars(40, "2017-01-01", "2021-01-28").with_columns(
    PARTS * _TREND.exp(), pl.col("volume") / _TREND.exp()
)


def score(project, day, bars=BARS):
    bars.filter(when <= day).write_parquet(project.folder.with_name("bars.parquet"))
    project.build("live_report")
    return project.table("orders")


def warning(project, check):
    return project.table("live_checks").filter(check=check)["warning"].item()


@pytest.fixture(scope="module")
def september(tmp_path_factory):
    root = tmp_path_factory.mktemp("orders")
    settings = {
        "prices": PRICES,
        "panel": {"frequency": "monthly", "features": ["st_rev", "vol_1m"]},
        "label": {"delay": 0},
        "market": None,
        "folds": {"count": 1, "train": "expanding", "validation": 18},
        "holdout": {"start": "2020-06-01"},
        "models": ["ridge"],
        "triage": {"leak_ic": 1},
        "liquidity": {"per_dollar": 1},
        "fund": {"capital": CAPITAL, "max_position": 0.1, "capacity": []},
        "live": {"fit_on": "all"},
    }
    (root / "study.yaml").write_text(yaml.safe_dump(settings))
    score(project := Project(root / "study.yaml", root / "results"), MONTHS[0])
    return project


@pytest.fixture
def project(september, tmp_path):
    return september.copy(tmp_path)


def test_a_study_that_never_ran_gives_whole_orders_with_their_cost_and_exposures(september):
    orders, book = september.table("orders"), september.table("live_book").row(0, named=True)
    assert (book["model"], book["beyond_chance"], book["start"]) == ("ridge", True, "nothing")
    assert orders.height > 20 and (orders["order"] == orders["target"]).all()
    assert_frame_equal(pl.read_csv(september.folder / "orders.csv")[:, 2:7], orders[:, 2:7])
    last = orders.join(BARS.filter(timestamp=MONTHS[0]), on="symbol")
    assert last["price"].to_list() == last["close"].to_list()
    with september.runner() as runner:
        rows = runner.require("live_panel").read("labeled_panel").filter(timestamp=MONTHS[0])
    rows = orders.join(rows, on="symbol").to_pandas()
    money, sigma = (rows["order"] * rows["price"]).abs(), rows["volatility"]
    rate = (
        4 * (sigma**2 / rows["volume"]) ** (1 / 3) + 0.5 * sigma * (money / rows["volume"]) ** 0.5
    )
    np.testing.assert_allclose(rows["cost"], money * rate, rtol=1e-5)
    np.testing.assert_allclose(rows["participation"], money / rows["volume"], rtol=1e-5)
    after = dict(september.table("order_exposures").select("exposure", "after").rows())
    assert after["leverage"] == pytest.approx(money.sum() / CAPITAL)
    assert abs(after["net"]) < 1e-3 and abs(after["beta"]) < 1e-3 < after["rank of st_rev"]


def test_the_verdict_allows_for_other_trials_and_the_orders_do_not_change(project, monkeypatch):
    orders, record = project.table("orders"), TrialRecord(project.location)
    monkeypatch.setattr(best, "LEVEL", 1.5 * project.table("live_book")["p_holm"].item())
    score(project, MONTHS[0])
    assert project.table("live_book")["beyond_chance"].item()
    (own,) = record.own()
    for number in range(3):
        noise = np.random.default_rng(number).normal(0, 0.02, len(own.models[0].returns))
        series = own.models[0].model_dump() | {"returns": noise, "p_value": 0.5, "p_holm": 0.5}
        record.add(Trial(**own.model_dump() | {"settings_digest": f"{number}", "models": [series]}))
    assert_frame_equal(score(project, MONTHS[0]), orders)
    assert not project.table("live_book")["beyond_chance"].item()
    assert "orders" not in project.build("trials", "orders")
    assert project.table("trials").filter("current")["p_search"].item() > best.LEVEL
    score(project, MONTHS[1])
    assert not project.table("live_book")["beyond_chance"].item()


def test_orders_that_are_filled_give_the_backtest_of_their_scores(project):
    books = [project.table("orders"), *(score(project, day) for day in MONTHS[1:])]
    held = books[1].join(books[0], on="symbol")
    assert held["held"].to_list() == held["target_right"].to_list()
    history = project.table("score_history").rename({"score": "prediction"})
    with project.runner() as runner:
        entries = [runner.require(name) for name in ("labeled_panel", "live_panel")]
        stored = StoredPanel.of(Entry.joined(entries), project.study)
        panel, risk = panel_and_risk(stored, runner.require("prices"), history["timestamp"])
        runner.build_all("fund_scores")
        validated = runner.require("fund_scores").read("fund_record").drop("model")
    scores = scores_by_model(panel, history)["ridge"]
    record = pl.concat([validated, score_record(panel, scores, risk)])
    fund = Fund(capital=CAPITAL, max_position=0.1)
    run = simulate(panel, scores, fund, MarketCosts(CAPITAL), risk=risk, record=record)
    both = pl.concat(books).join(run.positions, on=["timestamp", "symbol"])
    shares = both["weight"] * CAPITAL / both["price"]
    assert (shares - both["target"]).abs().median() < 0.5
    dearest = both["price"].max() / CAPITAL
    assert (both["weight"] - both["target_weight"]).abs().max() < dearest < 0.002
    assert project.table("live_record")["fund_net"].to_list() == pytest.approx(
        run.returns["net"][:3].to_list(), abs=5e-5
    )


def test_orders_start_from_the_holdings_at_traded_prices_and_skip_what_cannot_be_traded(project):
    (project.folder.with_name("held.csv")).write_text(
        'Symbol,Shares\nt39,"-1,000"\nT39,-7\nT38,-55\nT37,-55\nT36,-55\nGONE,5\n'
    )
    project.configure(
        live={"holdings": {"path": "held.csv", "thousands": ","}, "lot": 100},
        prices={"unadjusted_close": "raw"},
    )
    late = when > date(2020, 10, 27)
    bars = BARS.filter(~((firm == "T38") & late)).with_columns(
        PARTS * pl.when(firm == "T37", late).then(0.01).otherwise(1),
        pl.col("volume") * ~((firm == "T36") & late),
    )
    bars = bars.with_columns(pl.when(~((firm == "T36") & late)).then(PARTS).forward_fill())
    orders = score(project, MONTHS[1], bars.with_columns(raw=pl.col("close") * 1.25))
    rows = {row["symbol"]: row for row in orders.to_dicts()}
    blocked = {
        "T38": "no last trade",
        "T37": "price fault",
        "T36": "no last trade",
        "GONE": "no price",
    }
    assert {s: (rows[s]["order"], rows[s]["note"]) for s in blocked} == {
        s: (0, n) for s, n in blocked.items()
    }
    assert rows["T39"]["held"] == -1007 and rows["T39"]["order"] > 0
    assert rows["T39"]["price"] == 1.25 * BARS.filter(firm == "T39", when <= MONTHS[1])["close"][-1]
    assert (orders.filter(pl.col("target") != 0)["order"] % 100 == 0).all()
    assert "GONE" in warning(project, "known_holdings")


def test_a_judged_period_stands_whatever_the_data_and_the_settings_become(project):
    first = project.table("scores")
    score(project, MONTHS[1])
    record, prices = (
        project.table("live_record"),
        BARS.pivot("timestamp", index="symbol", values="close"),
    )
    growth = prices.select("symbol", growth=pl.col("2020-10-30") / pl.col("2020-09-30"))
    rows = first.join(growth, on="symbol")
    gross = (rows["weight"] * (rows["growth"] - 1)).sum()
    assert 0 < gross - record["net"].item() < 0.01
    trades = project.table("score_trades").join(rows, on="symbol")
    np.testing.assert_allclose(trades["last_weight"], trades["weight_right"] * trades["growth"])

    project.configure(portfolio={"weights": "equal"})
    last = score(project, MONTHS[2], BARS.filter(~firm.is_in(["T00", "T01", "T39"])))
    last = last.drop_nulls("price")
    assert_frame_equal(project.table("live_record")[:1], record, check_exact=True)
    shutil.rmtree(project.folder / "store")
    project.study_file = project.study_file.rename(project.study_file.with_name("renamed.yaml"))
    orders = score(project, MONTHS[3])
    assert_frame_equal(project.table("live_record")[:1], record, check_exact=True)
    assert project.table("score_history")["timestamp"].unique().sort().to_list() == MONTHS
    assert orders.filter(held=0).height < 10 and set(orders["held"]) >= set(last["target"]) - {0}


def test_under_the_seal_nothing_shows_what_the_last_scores_earned(project):
    project.configure(live={"fit_on": "development"})
    last = project.table("orders")
    orders = score(project, date(2020, 11, 27)).join(last, on="symbol")
    np.testing.assert_allclose(orders["held_weight"], orders["target_weight_right"], atol=2e-4)
    assert "Give live.holdings" in warning(project, "known_holdings")
    assert (
        project.table("score_contributions").is_empty() and project.table("live_record").is_empty()
    )
    assert not project.table("scores")["reasons"].str.contains("st_rev").any()
    # All but a day of October's label was in the file.
    assert dict(project.table("score_history").select("timestamp", "before_label").rows()) == {
        MONTHS[0]: True,
        MONTHS[1]: False,
    }


@pytest.mark.parametrize(
    ("lost", "words"),
    [
        ((firm < "T20") & (when > date(2020, 10, 27)), "50% of the firms stop before"),
        ((firm < "T24") & (when > date(2020, 10, 27)), "60% of the firms stop before"),
        (firm < "T10", "30 firms, where 40"),
    ],
)
def test_a_bad_delivery_of_prices_is_refused_and_not_stored(project, lost, words):
    with pytest.raises(InputError, match=words):
        score(project, MONTHS[1], BARS.filter(~lost))
    assert list(ScoreHistory.at(project.location).files()) == MONTHS[:1]
