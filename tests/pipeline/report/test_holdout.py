"""What the page says once the holdout has been opened."""

from datetime import UTC, datetime

import polars as pl
import pytest
from support.report import PROVENANCE

from panelgrove.report import render_report
from panelgrove.report.findings import by_topic
from panelgrove.report.findings.features import about_features, verdicts
from panelgrove.report.findings.models import about_models
from panelgrove.report.rows import holdout_returns
from panelgrove.report.table_source import TableSource


def opened(tables, kind="opened"):
    status = tables["holdout_status"].with_columns(openings=1)
    when = datetime(2020, 1, 1, tzinfo=UTC)
    row = status.select("seal", opening=1, time=when, kind=pl.lit(kind), reason=pl.lit("look"))
    return tables | {"holdout_status": status, "holdout_openings": row.with_columns(settings_run=1)}


def scored(tables, size, p):
    """Every IC and return on the holdout are `size`."""
    stamp = {"opening": 1, "matches_study": True, "p_holm": p, "p_value": p}
    models = tables["model_scores"].with_columns(
        validation_ic_mean="ic_mean", ic_mean=size, **stamp
    )
    portfolios = tables["portfolio_scores"].with_columns(
        pl.col("annual_net", "sharpe_net").name.prefix("validation_"),
        annual_net=size,
        annual_high=size + 0.01,
        **stamp,
    )
    features = tables["triage_ledger"].with_columns(ic_mean=size, direction=1, **stamp)
    held = {"scores": models, "portfolio_scores": portfolios, "features": features}
    return opened(tables) | {f"holdout_{name}": table for name, table in held.items()}


def section(tables, study):
    page = render_report(tables, study, PROVENANCE)
    return page.split('<section id="holdout"')[1].split("</section>")[0]


@pytest.mark.parametrize("size", [-0.05, 0.05])
def test_a_change_of_settings_does_not_clear_a_holdouts_loss_from_the_headline(tables, size):
    held, name = scored(tables, size, 0.6), "holdout_portfolio_scores"
    lead = by_topic(TableSource(held | {name: held[name].with_columns(matches_study=False)}))[0]
    assert (lead.tone == "warning") == (size < 0) == ("holdout" in lead.headline)
    assert ("-5.0% on the holdout before the study changed" in lead.headline) == (size < 0)


@pytest.mark.parametrize(("high", "went"), [(0.9, "too short to tell"), (0.0, "failed")])
def test_a_loss_has_the_same_outcome_in_the_table_as_in_the_headline(tables, high, went):
    held = scored(tables, -0.05, 0.6)
    name = "holdout_portfolio_scores"
    source = TableSource(held | {name: held[name].with_columns(annual_high=high)})
    assert went in by_topic(source)[-1].headline.lower()
    assert {row["outcome"] for row in holdout_returns(source, name)} == {went}


@pytest.mark.parametrize(
    ("size", "p", "went", "warns"),
    [
        (0.05, 0.01, "held up: +5.0%", False),
        (0.9, 0.6, "Too short to tell", False),
        (-0.05, 0.01, "failed: -5.0%", True),
    ],
)
def test_the_headlines_follow_the_holdout(tables, size, p, went, warns):
    found = {each.topic: each for each in by_topic(TableSource(scored(tables, size, p)))}
    assert went in found["Holdout"].headline
    for topic in ("Holdout", "Features", "Portfolios", "Models"):
        assert (found[topic].tone == "warning") == warns
        assert "borne out" not in found[topic].headline or warns
    for topic in ("Features", "Portfolios"):
        assert ("holdout" in found[topic].headline) != went.startswith("held up")


def test_a_gain_whose_interval_lies_below_validations_fell_short(tables):
    found = by_topic(TableSource(scored(tables, 0.001, 0.6)))
    held = next(each for each in found if each.topic == "Holdout")
    assert ("fell short: +0.1%" in held.headline, held.tone) == (True, "warning")


def test_a_lead_over_the_baseline_that_the_holdout_loses_leaves_the_headline(tables):
    ahead = tables["model_scores"].with_columns(
        ic_vs_baseline=pl.when(pl.col("model") != "ridge").then(0.02), vs_baseline_p_holm=0.01
    )
    held = scored(tables | {"model_scores": ahead}, 0.05, 0.01)
    held["holdout_scores"] = held["holdout_scores"].with_columns(-pl.col("ic_vs_baseline"))
    found = about_models(TableSource(held))
    assert found.headline == "No model's lead over ridge is borne out on the holdout"


def test_a_survivor_is_named_with_its_own_result_although_another_held_up(tables):
    held = scored(tables, 0.05, 0.01)
    survivor = next(name for name, its in verdicts(TableSource(held)).items() if its == "survives")
    ic = pl.when(feature=survivor).then(-0.05).otherwise("ic_mean")
    held["holdout_features"] = held["holdout_features"].with_columns(ic_mean=ic)
    found = about_features(TableSource(held))
    assert found.tone == "warning" and f"{survivor} then failed" in found.headline
    sentence = found.sentences[1]
    assert sentence.split(f"{survivor} (")[1].split(")")[0].endswith("on the holdout: failed")


def test_the_table_has_the_t_that_decides_and_the_gap_to_the_baseline(tables, finished):
    held = scored(tables, 0.05, 0.01)
    held["holdout_scores"] = held["holdout_scores"].with_columns(
        t=1.11, hac_t=2.22, baseline=pl.lit("mine"), ic_vs_baseline=0.0333, ic_vs_ridge=0.0444
    )
    text = section(held, finished.study)
    assert all(part in text for part in ("+1.11", "Over mine", "+0.0333"))
    assert not any(part in text for part in ("+2.22", "+0.0444"))


def test_an_opening_stored_by_the_first_release_still_shows(tables, finished):
    kept = "model ic_mean hac_t p_value n_periods ic_vs_ridge vs_ridge_t vs_ridge_p"
    scores = tables["model_scores"].select(
        *kept.split(), validation_ic_mean="ic_mean", opening=1, matches_study=False
    )
    features = tables["triage_ledger"].select(
        *("feature", "decision", "note", "confirmed", "n_periods", "ci_low", "ci_high", "p_value"),
        matches_study=False,
        direction=-1,
        development_ic=0.0123,
        ic_mean=-0.0456,
    )
    stored = opened(tables) | {"holdout_scores": scores, "holdout_features": features}
    text = section(stored, finished.study)
    for part in (f"{scores['ic_vs_ridge'][1]:+.4f}", "-0.0456", ">failed<", ">low<", "stale"):
        assert part in text
    assert ">t</th>" not in text and "Adjusted p" not in text


@pytest.mark.parametrize(
    ("kind", "why"), [("opened", "no scores of the latest"), ("seal_moved", "scores nothing")]
)
def test_an_opening_without_scores_says_why_and_asks_for_no_other(tables, finished, kind, why):
    text = section(opened(tables, kind), finished.study)
    assert why in text
    assert "panelgrove holdout" not in text
    assert "panelgrove holdout" in section(tables, finished.study)
