import subprocess
import sys
from datetime import date

import polars as pl
import pytest

from panelgrove.report.findings import findings
from panelgrove.report.findings.features import about_features, verdicts
from panelgrove.report.findings.regimes import about_regimes
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import listed, number

SEAL = date(2020, 1, 1)


def said(**tables):
    return " ".join(findings({name: pl.DataFrame(rows) for name, rows in tables.items()}))


def ledger(*rows):
    return pl.DataFrame(list(rows), ["feature", "note", "ic_mean", "cluster"], orient="row")


def scores(ic, p, over_ridge, p_over_ridge):
    return {
        "model": ["ridge", "tree"],
        "ic_mean": [ic - over_ridge, ic],
        "p_value": [p, p],
        "ic_vs_ridge": [None, over_ridge],
        "vs_ridge_p": [None, p_over_ridge],
    }


def test_confirmed_features_are_counted_out_of_those_tried_and_apart_from_the_unconfirmed():
    text = said(
        triage_ledger=ledger(
            ("value", "false_discovery_controlled", 0.03, 0),
            ("copy", "false_discovery_controlled", -0.04, 0),
            ("lucky", "steady_and_above_threshold", 0.05, 1),
            ("sparse", "coverage_below_floor", None, None),
        ),
        search_accounting={"unconfirmed": [1], "unconfirmed_by_noise": [1.26]},
    )
    assert "Of 4 features tried, 2 are confirmed" in text
    assert "or 1 if near-duplicates count once" in text
    assert "of either sign: copy (IC -0.040) and value (IC +0.030)." in text
    assert "1 feature steady but not significant (lucky). Noise alone would pass about 1.3" in text
    assert "low coverage: sparse" in text


def test_ranks_only_and_an_early_reversal_are_said():
    rows = ledger(("risk", "false_discovery_controlled", -0.03, 0)).with_columns(
        decision=pl.lit("PROCEED"),
        ranks_only=True,
        sign_consistency=1,
        overall_sign_consistency=0.7,
    )
    assert "Ranks only: risk." in said(triage_ledger=rows)
    assert "but not always before: risk (70% of all windows)" in said(triage_ledger=rows)


@pytest.mark.parametrize(("spread", "loses"), [(0.01, True), (-0.01, False)])
def test_it_says_when_a_feature_that_ranks_firms_would_lose(spread, loses):
    rows = ledger(("risk", "false_discovery_controlled", -0.03, 0)).with_columns(ranks_only=True)
    text = said(triage_ledger=rows, tradability={"feature": ["risk"], "spread": [spread]})
    assert ("it earns less" in text) == loses


def test_a_list_never_hides_a_single_name():
    assert listed("abcd", 3) == "a, b, c and d"
    assert listed("abcde", 3) == "a, b, c and 2 more"


def test_an_unconfirmed_feature_is_not_a_find():
    text = said(triage_ledger=ledger(("lucky", "steady_and_above_threshold", 0.02, 0)))
    assert text.startswith("Nothing was found: of 1 feature tried")


def test_no_data_is_not_reported_as_no_effect():
    text = said(triage_ledger=ledger(("short", "too_few_scored_periods", None, 0)))
    assert text.startswith("Nothing could be measured")
    assert "too few periods with enough firms: short" in text


def test_a_suspected_leak_comes_first():
    text = said(
        triage_ledger=ledger(
            ("value", "false_discovery_controlled", 0.03, 0),
            ("answer", "suspected_label_leak", 0.9, None),
        )
    )
    assert text.startswith("Suspected label leak")
    assert "answer (IC +0.900)" in text
    assert "label.timing" in text


@pytest.mark.parametrize(
    ("over_ridge", "p", "verdict"),
    [
        (0.02, 0.01, "The tree beats ridge"),
        (0.02, 0.2, "The tree does not beat ridge"),
        (-0.02, 0.01, "The tree does not beat ridge"),
        (0.0, None, "The tree does not beat ridge: their ICs are the same"),
    ],
)
def test_the_tree_beats_ridge_only_by_a_significant_positive_margin(over_ridge, p, verdict):
    assert verdict in said(model_scores=scores(0.06, 0.001, over_ridge, p))


@pytest.mark.parametrize(
    ("ic", "p", "predicts"), [(0.05, 0.01, True), (0.01, 0.4, False), (-0.05, 0.01, False)]
)
def test_it_says_when_no_model_predicts(ic, p, predicts):
    assert ("No model predicts" in said(model_scores=scores(ic, p, 0.001, 0.5))) != predicts


def test_it_says_when_there_are_no_regimes():
    assert "No regimes were found" in said(regime_diagnostics={"regimes_found": [False, False]})
    assert "In 1 of 2 folds" in said(regime_diagnostics={"regimes_found": [False, True]})


@pytest.mark.parametrize(
    ("p", "differs", "verdict"),
    [
        (None, False, "was not tested: 9 of the 10 volatile periods"),
        (0.03, False, "No feature's IC differs"),
        (0.001, True, "control: quality (0.000 calm, +0.100 volatile; p = 0.001)"),
    ],
)
def test_ic_by_regime(p, differs, verdict):
    row = {
        "feature": "quality",
        "ic_calm": 0.0,
        "ic_volatile": 0.1,
        "p_value": p,
        "fdr_p": p,
        "fdr_sig": differs,
        "note": None if p else "No test: 9 of the 10 volatile periods needed.",
    }
    assert verdict in said(regime_diagnostics={"regimes_found": [True]}, ic_by_regime=[row])


@pytest.mark.parametrize(
    ("note", "tone"),
    [("false_discovery_controlled", "found"), ("not_significant_alone", "nothing")],
)
def test_a_gap_between_regimes_is_only_a_lead_unless_the_feature_is_confirmed(note, tone):
    row = {"feature": "a", "ic_calm": 0.0, "ic_volatile": 0.1, "p_value": 0.001, "fdr_p": 0.02}
    tables = {
        "regime_diagnostics": pl.DataFrame({"regimes_found": [True]}),
        "ic_by_regime": pl.DataFrame([row | {"fdr_sig": True}]),
        "triage_ledger": ledger(("a", note, 0.01, 0)),
    }
    found = about_regimes(TableSource(tables))
    assert found.tone == tone
    assert "p = 0.020" in found.sentences[1]
    assert ("a is not significant" in found.sentences[1]) == (tone == "nothing")


def test_a_feature_survives_only_if_it_is_confirmed_and_pays_with_and_without_small_firms():
    rows = {
        "good": (0.01, 0.01, 0.01, 0.01),
        "tiny": (0.01, 0.01, 0.01, 0.2),
        "dear": (-0.01, 0.01, 0.01, 0.01),
        "lucky": (0.01, 0.01, 0.01, 0.01),
    }
    tested = ["net_spread", "net_spread_p", "net_spread_ex_small", "net_spread_ex_small_p"]
    trading = pl.DataFrame(list(rows.values()), tested, orient="row").with_columns(
        feature=pl.Series(list(rows)),
        spread_ex_small=0.02,
        cost=0.001,
        annual_net_spread=0.15,
        annual_net_spread_ex_small=0.12,
    )
    notes = ["false_discovery_controlled"] * 3 + ["steady_and_above_threshold"]
    tables = {"triage_ledger": ledger(*zip(rows, notes, [0.03] * 4, range(4), strict=True))}
    sized = TableSource(tables | {"tradability": trading})
    expected = ["survives", "needs small firms", "not after costs", "unconfirmed"]
    assert list(verdicts(sized).values()) == expected
    found = about_features(sized)
    assert found.headline == "3 of 4 confirmed; 1 survives costs and the loss of small firms"
    assert (
        "10 bp a trade and the loss of small firms: good (+12.0% net a year)." in found.sentences[1]
    )
    assert found.sentences[1].endswith("Returns are without small firms.")

    varied = trading.with_columns(cost=pl.Series([0.002, 0.005, None, 0.003]), borrow=0.001)
    sentence = about_features(TableSource(tables | {"tradability": varied})).sentences[1]
    assert "costs that average 20 bp to 50 bp a trade (with borrowing fees on top)" in sentence

    unsized = trading.with_columns(spread_ex_small=None)
    found = about_features(TableSource(tables | {"tradability": unsized}))
    assert found.headline == "3 of 4 confirmed; 2 survive costs"
    assert "what small firms contribute is unknown" in " ".join(found.sentences)


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (-0.0003, "+.3f", "-0.0003"),
        (-1e-9, "+.3f", "0.000"),
        (0.0, "+.1%", "0.0%"),
        (0.003, ".0%", "0.3%"),
        (1000.0, ",.0f", "1,000"),
        (0.0123, "+.3f", "+0.012"),
    ],
)
def test_a_small_number_never_shows_the_wrong_sign(value, form, text):
    assert number(value, form) == text


def test_the_holdouts_state():
    status = {"seal": SEAL, "furthest_seal": SEAL, "openings": 0}
    assert "sealed and has never been opened" in said(holdout_status=[status])

    score = {"model": "tree", "ic_mean": 0.01, "validation_ic_mean": 0.05, "opening": 1}
    text = said(
        holdout_status=[status | {"openings": 2, "furthest_seal": date(2021, 1, 1)}],
        holdout_openings={"kind": ["opened", "seal_moved"]},
        holdout_scores=[score | {"matches_study": False}],
        holdout_features={
            "feature": ["kept", "flipped", "lucky"],
            "confirmed": [True, True, False],
            "ic_mean": [0.1, -0.1, 0.1],
            "p_value": [0.2, 0.01, 0.01],
        },
    )
    assert "opened 2 times, 1 by moving the seal" in text
    assert "dates before 2021-01-01 were once development data" in text
    assert "tree +0.010 (no test; validation +0.050)" in text
    assert "stale" in text
    assert "1 of 2 confirmed features kept the same sign there, none of them beyond" in text
    assert "The sign reversed for flipped." in text
    assert "Moving the seal takes sealed dates into development, and scores nothing." in text


def test_any_table_may_be_missing_or_lazy(tables):
    whole = findings(tables)
    assert findings({name: table.lazy() for name, table in tables.items()}) == whole
    assert findings({}) == []
    for missing in tables:
        assert 0 < len(findings({n: t for n, t in tables.items() if n != missing})) <= len(whole)


def test_findings_import_nothing_heavy():
    code = "import sys, panelgrove.report.findings; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "numba", "matplotlib", "pandas", "PIL", "dagster"} & set(modules)
