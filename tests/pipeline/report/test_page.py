import re

import polars as pl
import pytest
import yaml
from markupsafe import Markup, escape
from support.joining import small_project
from support.report import PROVENANCE

from panelgrove.evaluation import triage
from panelgrove.report import CHARTS, chart, render_report
from panelgrove.report.candidates import candidates_page
from panelgrove.report.findings import findings
from panelgrove.simulation import simulate_market
from panelgrove.study import Study


@pytest.fixture(scope="module")
def page(tables, finished):
    return render_report(tables, finished.study, PROVENANCE)


def test_the_page_starts_with_the_findings(page, tables):
    top = page[: page.index("</section>")]
    assert all(escape(sentence) in top for sentence in findings(tables))
    assert "found a fault" in top


def test_the_page_has_every_chart_with_a_text_alternative(with_candidate, finished):
    tables, page = with_candidate, render_report(with_candidate, finished.study, PROVENANCE)
    for name in CHARTS:
        options = {"feature": "momentum"} if name.startswith("feature_") else {}
        assert f"<h4>{escape(chart(name, tables, **options).title)}</h4>" in page
    assert page.count("<svg") == len(re.findall(r'<svg [^>]*role="img" aria-label="[^"]', page))


def test_the_page_says_which_firms_are_small_and_where_rows_went_in_words(page, finished):
    assert f"smallest {finished.study.triage.small_firms:.0%} by <b>market_cap</b>" in page
    assert "development, with no row in the label file" in page


def test_a_card_names_no_sector_and_the_page_no_families_where_there_are_none(
    page, tables, finished
):
    plain = {
        "ic_by_group": tables["ic_by_group"].filter(by="size"),
        "family_strength": tables["family_strength"].head(1),
    }
    without = render_report(tables | plain, finished.study, PROVENANCE)
    for words in ("IC by sector and size", "Strength by family"):
        assert words in page and words not in without
    assert "<h4>IC by size</h4>" in without


def test_a_card_gives_gross_and_net_spreads_for_the_same_side(page, tables):
    ledger = tables["triage_ledger"]
    row = tables["tradability"].filter(feature="reversal").row(0, named=True)
    assert ledger.filter(feature="reversal")["ic_mean"][0] < 0
    card = page.split('<h2 id="card-title">reversal</h2>')[1].split("</template>")[0]
    assert f'Gross spread a year</th><td class="number">{-row["annual_spread"]:+.1%}' in card


def passed_and_idle(project):
    section = (project.folder / "report.html").read_text("utf-8").split('id="reproduce"')[1]
    idle = re.search(r"nothing to check for (.*?)\.", section)[1]
    return set(re.findall(r"<td>(\w+)</td>", section)), set(re.split(", | and ", idle))


def test_a_check_with_nothing_to_check_is_not_shown_as_passed(finished, tmp_path):
    passed, idle = passed_and_idle(finished)
    assert idle == {"plausible_costs", "one_to_one_join"} and not idle & passed
    judged = {"plausible_sizes", "one_to_one_regime_join"}
    assert judged <= passed

    project = small_project(tmp_path, label_file=True)
    project.edit_panel(lambda rows: rows.with_columns(cap=1e9))
    project.build()
    passed, idle = passed_and_idle(project)
    assert idle == {"plausible_costs", *judged} and not idle & passed
    assert "one_to_one_join" in passed


def test_the_page_counts_the_price_faults_and_names_no_firm(tables, finished):
    faults = pl.DataFrame({"symbol": ["ACME", "BOLT"], "kind": "split", "action": "mended"})
    page = render_report(tables | {"price_faults": faults}, finished.study, PROVENANCE)
    assert '<td>split</td><td>mended</td><td class="number">2</td>' in page and "ACME" not in page


def test_costs_lower_the_spread_of_a_candidate_that_buys_low():
    market = simulate_market(firms=80, months=60, noise=0)
    names = {"label": "next_return", "date": "timestamp", "entity": "symbol"}
    result = triage(market.panel, features=market.features, candidates="reversal", **names)
    page, cells = candidates_page(result), r'</td><td>equal</td><td class="number">(.*?)%'
    gross, net = (float(re.search(sort + cells, page)[1]) for sort in ("5 groups", "net of costs"))
    assert 0 < net < gross and "Each buys the low end" in page


def test_the_same_tables_give_the_same_page(page, tables, finished):
    assert render_report(dict(reversed(tables.items())), finished.study, PROVENANCE) == page


def test_the_settings_reproduce_the_study_without_naming_its_folder(page, finished):
    folder = finished.study_file.parent
    assert str(folder) not in (finished.folder / "report.html").read_text(encoding="utf-8")
    shown = re.search(r'<pre id="settings">(.*?)</pre>', page, re.DOTALL)[1]
    settings = yaml.safe_load("\n".join(Markup(line).unescape() for line in shown.splitlines()))
    assert Study.model_validate(settings, context={"folder": folder}) == finished.study


def test_a_study_without_a_market_says_so(tables, finished):
    kept = {n: t for n, t in tables.items() if "regime" not in n and n != "market_features"}
    page = render_report(kept, finished.study.model_copy(update={"market": None}), PROVENANCE)
    assert "no market series" in page
    assert "IC by regime" not in page


def test_an_opened_holdout_and_a_changed_ledger_are_shown(project):
    assert project.invoke("holdout", "--reason", "<b>final</b> look").exit_code == 0
    page = (project.folder / "report.html").read_text(encoding="utf-8")
    assert "opened once" in page
    assert "&lt;b&gt;final&lt;/b&gt; look" in page
    assert f"{project.table('holdout_scores')['ic_mean'][0]:+.4f}" in page
    assert "are stale" not in page
    held_out = project.table("holdout_portfolio_scores")
    assert f"{held_out['annual_net'][0]:+.1%}" in page[page.index("Paper returns on the holdout") :]
    assert "On the holdout it returned" in page
    assert held_out["validation_sharpe_net"].equals(project.table("portfolio_scores")["sharpe_net"])
    seal = project.table("holdout_status")["seal"][0]
    assert project.table("portfolio_returns")["earned"].max() < seal
    assert project.table("holdout_portfolio_returns")["earned"].min() >= seal

    project.edit_panel(lambda panel: panel.with_columns(momentum=pl.col("noise_01")))
    project.build()
    page = (project.folder / "report.html").read_text(encoding="utf-8")
    assert "the decision changed for momentum" in page
    assert "those scores are stale" in page


def test_a_study_in_which_nothing_can_be_scored_has_a_page(unrun):
    unrun.configure(triage={"min_obs": 5000}, market=None, models=["ridge", "tree"])
    unrun.build()
    page = (unrun.folder / "report.html").read_text(encoding="utf-8")
    assert "Nothing could be measured" in page
    assert "No feature could be scored." in page
