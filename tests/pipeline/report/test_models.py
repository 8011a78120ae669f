"""What the report says and draws about several models."""

import polars as pl
import pytest
from support.report import tipped, words

from panelgrove.report import chart
from panelgrove.report.findings.models import about_models
from panelgrove.report.table_source import TableSource


def finding(baseline=None, **rival):
    plain = {"ic_mean": 0.05, "p_value": 0.001, "p_holm": 0.002, "reason": None, "baseline": "lgbm"}
    gap = {"ic_vs_baseline": 0.02, "vs_baseline_p": 0.01, "vs_baseline_p_holm": 0.02}
    rows = [{"model": "lgbm"} | plain | (baseline or {}), {"model": "tree"} | plain | gap | rival]
    found = about_models(TableSource({"model_scores": pl.DataFrame(rows)}))
    return found.headline, " ".join(found.sentences)


def test_the_adjusted_p_values_decide():
    assert finding()[0] == "The tree ranks firms better than lgbm"
    assert (
        finding(vs_baseline_p_holm=0.06)[0] == "No model ranks firms significantly better than lgbm"
    )
    assert finding({"p_holm": 0.06}, p_holm=0.06)[0] == "No model predicts the firms' order"


def test_no_model_beats_another_where_none_predicts():
    headline, text = finding({"ic_mean": -0.02}, ic_mean=0.0, p_holm=1.0)
    assert headline == "No model predicts the firms' order"
    assert "beats" not in text


def test_a_withheld_p_value_comes_with_its_reason():
    _, text = finding(
        p_holm=None, reason="too short", vs_baseline_p_holm=None, vs_baseline_reason="too few"
    )
    assert "The tree could not be tested against lgbm" in text
    assert "+0.050 (no test: too short) and a gap of +0.020 (no test: too few)" in text


def test_no_verdict_is_given_where_every_p_value_is_withheld():
    assert finding({"p_holm": None}, p_holm=None)[0] == "No model could be tested"


def test_the_splits_are_told_in_the_order_of_their_table_and_in_words(tables):
    splits = pl.DataFrame({"split_feature": ["size", "p_volatile"], "n_folds": [2, 2]})
    found = about_models(TableSource(tables | {"recurring_splits": splits}))
    assert found.sentences[-1] == (
        "The tree splits on size (2 of 3 folds) and the probability of a volatile market "
        "(2 of 3 folds)."
    )


def test_a_users_model_has_a_line(tables):
    series = tables["model_ic"].with_columns(pl.col("model").replace("tree", "<mine>"))
    assert {"<mine>", "ridge", "frontier"} <= set(
        words(chart("cumulative_ic", {"model_ic": series}))
    )


def test_a_bet_is_as_long_as_its_mean_weight_over_all_folds():
    rows = [(0, "a", 0.4, 0.6), (1, "a", 0.2, 0.9), (0, "a x <b>", -0.2, 0.3), (1, "c", 0.1, 0.1)]
    bets = pl.DataFrame(rows, ["fold", "term", "weight", "share"], orient="row")
    bars = tipped(chart("frontier_bets", {"frontier_bets": bets}, top=2), "rect")
    assert [tip.split(",")[0] for tip in bars] == ["a: weight +0.3000", "a x <b>: weight -0.1000"]
    first, second = (float(bar.get("width")) for bar in bars.values())
    assert first / second == pytest.approx(3, rel=0.02)


def test_an_ic_that_firms_history_explains_is_named():
    held = {"ic_net_of_history": 0.04, "net_of_history_p": 0.01}
    _, text = finding(held, ic_net_of_history=0.01, net_of_history_p=0.4, p_holm=0.4)
    assert "The IC of the tree could be chance once each firm's own returns" in text
    assert "telling firms apart" not in finding(held, **held)[1]
