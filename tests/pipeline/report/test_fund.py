"""The fund's finding, charts and section, in each state that a fund can be in."""

import re

import polars as pl
import pytest
from scipy.stats import chi2
from support.report import PROVENANCE, fund_tables, tipped

from panelgrove.cli.terminal import model_tables
from panelgrove.errors import InputError
from panelgrove.models.paired import paired_tests
from panelgrove.report import chart, render_report
from panelgrove.report.findings import by_topic, findings, first_screen
from panelgrove.report.fund_figures import risk_test
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import amount

CHARTS = ("fund_value", "capacity_curve", "return_sources", "risk_forecasts")


@pytest.fixture
def funds():
    return fund_tables("good", "wrong")


def lead(tables):
    return first_screen(by_topic(TableSource(tables)))[0]


def edited(tables, **columns):
    return tables | {"fund_scores": tables["fund_scores"].with_columns(**columns)}


def only(tables, model):
    return {name: table.filter(model=model) for name, table in tables.items()}


def test_the_fund_leads_and_paper_portfolios_are_called_so(tables, funds):
    row, found = funds["fund_scores"].row(0, named=True), lead(tables | funds)
    assert found.headline == f"good's fund earns {row['annual_net']:.1%} a year after costs"
    assert [key.value for key in found.figures[:2]] == [
        f"{row['annual_net']:+.1%}",
        f"{row['sharpe_net']:.2f}",
    ]
    assert f"market impact {row['annual_impact']:.1%}" in found.sentences[1]
    assert "wrong held nothing, because the scores' record never showed" in found.sentences[-1]
    paper = by_topic(TableSource(tables | funds))[1]
    assert paper.headline.endswith("on paper") and not paper.figures
    shown = model_tables(TableSource(tables | funds), every=False)
    assert [title for title, *_ in shown] == ["Funds, on validation periods"]


def test_a_fund_that_held_nothing_has_no_figures_to_boast_of(tables, funds, finished):
    idle = tables | only(funds, "wrong")
    found = lead(idle)
    assert (found.headline, found.tone) == ("No model's fund found anything to hold", "nothing")
    assert len(found.sentences) == 1
    assert "held nothing: no skill shown" in render_report(idle, finished.study, PROVENANCE)


def test_a_loss_is_called_one_and_holding_nothing_beats_it(funds):
    turned = {name: -pl.col(name) for name in ("annual_net", "information_ratio")}
    losing = edited(funds, **turned)
    assert lead(only(losing, "good")).headline.startswith("Even the best model's fund loses ")
    assert lead(losing).sentences[-1] == "The fund of good lost money after costs."


def test_a_long_only_fund_is_judged_over_its_benchmark(tables, finished):
    funds = fund_tables("good", "wrong", style="long_only")
    row, found = funds["fund_scores"].row(0, named=True), lead(funds)
    assert f"earns {row['annual_active']:.1%} a year over its benchmark" in found.headline
    assert f"Its information ratio is {row['information_ratio']:.2f}" in found.sentences[0]
    assert "wrong only tracked the benchmark" in found.sentences[-1]
    index = (1 + funds["fund_returns"].filter(model="good")["benchmark"]).product()
    assert f"the benchmark {index:.2f}" in chart("fund_value", funds).alt
    assert "Tracking error" in render_report(tables | funds, finished.study, PROVENANCE)


def test_limits_that_gave_way_are_named_on_the_first_screen(funds):
    names = pl.when(pl.int_range(pl.len()) < 3).then(pl.lit("beta; max_turnover 1"))
    returns = funds["fund_returns"].with_columns(limits_broken=names)
    broken = edited(funds, limits_broken=3) | {"fund_returns": returns}
    (notice,) = first_screen(by_topic(TableSource(broken)))[1]
    assert re.search("in 3 periods.*: beta and max_turnover 1", notice.sentences[0])
    assert first_screen(by_topic(TableSource(funds)))[1] == []


def test_bad_forecasts_and_an_interval_that_adjustment_undoes_are_said(funds):
    said = " ".join(findings(edited(funds, risk_ratio=2.0, p_holm=0.1)))
    for part in ("forecasts were too low", "taken alone", "but p = 0.100"):
        assert part in said and part not in " ".join(findings(funds))


@pytest.mark.parametrize(("capacity", "shown"), [(2.5e8, "250m"), (None, "over 1bn")])
def test_a_capacity_beyond_the_curve_is_a_bound(funds, capacity, shown):
    assert lead(edited(funds, capacity=capacity)).figures[2].value == shown


def test_missing_returns_are_counted_as_positions_and_not_as_labels(funds):
    said = " ".join(lead(edited(funds, missing_labels=12)).sentences)
    assert "In 12 cases a position had no return" in said and "label" not in said
    assert "no return" not in " ".join(lead(edited(funds, missing_labels=0)).sentences)


def test_amounts_round_before_they_take_a_unit():
    assert [*map(amount, (999.7e6, 7e9, 1234, 12.5))] == ["1bn", "7bn", "1.23k", "12.5"]


def test_volumes_that_were_set_aside_leave_a_notice_and_a_paper_headline(tables, funds, finished):
    empty = {name: table.clear() for name, table in funds.items()}
    paper = tables["portfolio_scores"].with_columns(volume=pl.lit("not_dollars"))
    aside = tables | empty | {"portfolio_scores": paper}
    found, notices = first_screen(by_topic(TableSource(aside)))
    assert found.headline.endswith("on paper")
    assert "liquidity.per_dollar" in notices[0].sentences[0]
    assert 'id="fund"' not in render_report(aside, finished.study, PROVENANCE)
    assert all(chart(name, empty).alt.startswith("No fund") for name in CHARTS)


@pytest.mark.parametrize(
    ("held", "words", "tone"),
    [
        ({}, "fund held up", "found"),
        ({"p_holm": 0.4, "annual_net": 9.0, "annual_high": 20.0}, "Too short to tell", "nothing"),
        ({"p_holm": 0.4, "annual_net": -0.1, "annual_high": 0.0}, "failed: -10.0%", "warning"),
        ({"p_holm": None, "annual_net": 0.0, "leverage": 0.0}, "held nothing there", "warning"),
    ],
)
def test_the_holdout_is_the_funds(tables, funds, held, words, tone):
    stamp = {"opening": 1, "matches_study": True}
    opened = {
        "holdout_status": tables["holdout_status"].with_columns(openings=1),
        "holdout_scores": tables["model_scores"].with_columns(validation_ic_mean=0.1, **stamp),
        "holdout_fund_scores": funds["fund_scores"].with_columns(**stamp | held),
    }
    fund, holdout = by_topic(TableSource(funds | opened))
    assert (words in holdout.headline, holdout.tone) == (True, tone)
    assert (fund.tone == "warning") == (tone == "warning")


@pytest.mark.parametrize("horizon", [1, 3])
def test_the_range_of_the_risk_ratio_is_chi_squareds_for_the_independent_periods(horizon):
    funds = fund_tables("good", "wrong") if horizon == 1 else fund_tables("good", horizon=3)
    test = risk_test(TableSource(funds), funds["fund_scores"].row(0, named=True))
    freedom = funds["fund_returns"].filter(pl.col("leverage") > 0).height / horizon - 1
    expected = (chi2.ppf([0.025, 0.975], freedom) / freedom) ** 0.5
    assert [test["risk_low"], test["risk_high"]] == pytest.approx(expected, abs=0.005)


def test_the_charts_agree_with_the_tables(funds):
    row, rows = funds["fund_scores"].row(0, named=True), only(funds, "good")["fund_returns"]
    assert f"good {(1 + rows['net']).product():.2f}" in chart("fund_value", funds).alt
    bars = list(tipped(chart("return_sources", funds, top=1), "rect"))
    assert {f"net return: {row['annual_net']:+.2%}", f"impact: {-row['annual_impact']:+.2%}"} <= {
        *bars
    }
    parts = [float(re.search(r"(\S+)%", bar)[1]) for bar in bars]
    assert sum(parts[:-1]) == pytest.approx(parts[-1], abs=0.05)
    assert f"good: {row['sharpe_net']:.2f} at 100m" in tipped(
        chart("capacity_curve", funds), "circle"
    )
    beyond = (rows["gross"].abs() > 2 * rows["forecast_volatility"]).sum()
    assert f" {beyond} fell beyond" in chart("risk_forecasts", funds).alt
    assert chart("risk_forecasts", funds, model="wrong").alt == "This fund held nothing."
    with pytest.raises(InputError, match="Choose one of good and wrong"):
        chart("return_sources", funds, model="god")


def test_two_studies_funds_are_compared_on_their_tested_returns(funds):
    returns = funds["fund_returns"].with_columns(pl.col("active") * 0.5, net=0.0)
    tests = paired_tests(funds, {"fund_returns": returns}, [("good", "good")], 1, True)
    mean = returns.filter(model="good")["active"].mean()
    assert tests["measure", "difference"].row(0) == ("fund", pytest.approx(-mean))
