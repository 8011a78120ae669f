"""The portfolios' finding, charts and terminal table."""

import sys
from io import BytesIO, TextIOWrapper
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from markupsafe import escape
from support.evaluation import grid
from support.report import PROVENANCE, words

from panelgrove.cli.terminal import say, show_next_step, show_results
from panelgrove.portfolio import backtest
from panelgrove.report import chart, render_report
from panelgrove.report.findings import by_topic, findings
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import basis_points, cell

ODD = "<b>[red]year</b>"
_RNG = np.random.default_rng(0)
_SIGNAL, _NOISE, _OTHER = _RNG.normal(size=(3, 48, 100))
PANEL = grid(
    48, 100, **{ODD: _SIGNAL}, noise=_OTHER, loser=-_SIGNAL, label=0.01 * _SIGNAL + 0.1 * _NOISE
)


def portfolios(models, entity="symbol", **options):
    names = {"label": "label", "date": "timestamp", "entity": entity}
    result = backtest(PANEL.with_columns(flat=0.0), score=models, **names, **options)
    return {f"portfolio_{name}": table for name, table in vars(result).items()}


def finding(tables):
    return by_topic(TableSource(tables))[0]


def test_the_best_model_leads_with_its_adjusted_test_its_interval_and_its_cost():
    tables = portfolios(["noise", ODD, "loser"], cost_bps=12.5)
    row, found = tables["portfolio_scores"].row(1, named=True), finding(tables)
    assert found.headline == f"{ODD} earns {row['annual_net']:.1%} a year after costs, on paper"
    assert found.sentences[0].startswith(f"The best of 3 models by Sharpe ratio, {ODD}, returns +")
    for part in (
        "after costs of 12.5 bp a trade",
        f"95% interval {row['annual_low']:+.1%} to {row['annual_high']:+.1%}",
        "adjusted for 3 models",
    ):
        assert part in found.sentences[0]


def test_a_model_that_returns_more_at_a_lower_sharpe_ratio_is_named():
    tables = portfolios([ODD])
    best = tables["portfolio_scores"]
    assert "returns more" not in " ".join(findings(tables))
    bold = best.with_columns(model=pl.lit("bold"), annual_net=9.0, sharpe_net=0.5)
    sentences = findings({"portfolio_scores": pl.concat([bold, best])})
    assert "bold returns more, +900.0%, but with more risk: its Sharpe ratio is 0.50." in sentences


def test_a_higher_sharpe_ratio_within_chance_is_not_hidden_by_the_word_best():
    best = portfolios([ODD])["portfolio_scores"]
    lucky = best.with_columns(model=pl.lit("lucky"), sharpe_net=99.0, p_holm=0.2)
    sentence = findings({"portfolio_scores": pl.concat([lucky, best])})[0]
    assert sentence.startswith(
        f"Of the models that earn beyond chance, the best by Sharpe ratio, {ODD}"
    )


def test_a_portfolio_that_never_fell_has_no_worst_fall():
    scores = portfolios([ODD])["portfolio_scores"].with_columns(max_drawdown=0.0)
    assert "It lost money in no period." in findings({"portfolio_scores": scores})


def test_a_loss_a_dear_trade_and_a_pass_that_needs_no_adjustment_are_not_earnings():
    lucky = portfolios(["noise", ODD])
    lucky["portfolio_scores"] = lucky["portfolio_scores"].with_columns(p_value=0.03, p_holm=0.06)
    for tables in (portfolios(["noise", "loser"]), portfolios([ODD], cost_bps=100), lucky):
        assert finding(tables).tone == "nothing"
        assert findings(tables)[0].endswith(
            "after costs, no model's portfolio earns beyond chance."
        )
    assert finding(portfolios(["flat"])).headline == "No portfolio could be tested"


def test_without_firms_nothing_is_said_to_be_after_costs(tables, finished):
    gross = portfolios([ODD], entity=None)
    assert "after costs" not in " ".join([finding(gross).headline, *findings(gross)])
    assert "turnover and costs are unknown" in " ".join(findings(gross))
    page = render_report(tables | gross, finished.study, PROVENANCE)
    assert "value before costs" in page and "Gross return in each year" in page


def test_a_models_name_stays_text_on_the_page_and_in_the_charts(tables, finished):
    odd = portfolios(["noise", ODD])
    page = render_report(tables | odd, finished.study, PROVENANCE)
    assert ODD not in page
    assert f">{escape(ODD)}</th>" in page
    assert f"{odd['portfolio_years']['net'][-1]:+.1%}" in page[page.index("in each year") :]
    for name in ("net_value", "sharpe_by_cost"):
        assert {"noise", ODD} <= set(words(chart(name, odd)))
    value = (1 + odd["portfolio_returns"].filter(model=ODD)["net"]).product()
    assert f"{ODD} {value:.2f}" in chart("net_value", odd).alt


@pytest.mark.parametrize("name", ["net_value", "sharpe_by_cost"])
def test_a_chart_with_nothing_to_draw_says_so(name):
    empty = {table: rows.clear() for table, rows in portfolios(["noise"]).items()}
    assert chart(name, empty).alt.startswith("No portfolio has")


def test_the_terminal_leads_with_the_net_result_and_shows_words_for_codes(finished, capsys):
    show_results(finished.folder)
    shown = capsys.readouterr().out
    assert "after costs" in shown.strip().splitlines()[0]
    assert len(shown.splitlines()) < 40
    for row in finished.table("portfolio_scores").iter_rows(named=True):
        assert f"{row['annual_net']:+.1%}" in shown
        assert basis_points(row["break_even_cost"]) in shown
    ledger = finished.table("triage_ledger")
    assert f"{ledger.filter('confirmed')['t'].max():+.2f}" in shown
    assert not any(code in shown for code in ledger["note"])
    assert not any(code in shown for code in ledger["decision"])


def test_the_terminal_prints_under_code_page_437(finished, monkeypatch):
    screen = TextIOWrapper(BytesIO(), encoding="cp437")
    monkeypatch.setattr(sys, "stdout", screen)
    show_results(finished.folder)
    say(cell(None, ".1%"), "")
    show_next_step("ui", Path("質.yaml"), "--out", Path("results"))
    shown = screen.buffer.getvalue().decode("cp437")
    assert "\n-\n" in shown and "\\u2013" not in shown
    assert "\\u8cea.yaml" in shown


@pytest.mark.parametrize(("platform", "quote"), [("linux", "'"), ("win32", '"')])
def test_the_next_command_is_quoted_for_the_readers_shell(platform, quote, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        show_next_step("ui", Path("my study.yaml"), "--out", Path("results"))
    assert f"ui {quote}my study.yaml{quote} --out results" in capsys.readouterr().out
