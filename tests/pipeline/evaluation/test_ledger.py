from itertools import combinations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from support.evaluation import (
    FEATURES,
    KEYS,
    as_panel,
    awkward_panel,
    by_feature,
    close,
    complete,
    dates_of,
    evaluate,
    grid,
    make_fold,
    month_ends,
    plain_correlation,
    plain_groups,
    plain_ic,
    ranks,
)

from panelgrove.evaluation import (
    development_triage,
    fold_triage,
    ic_test,
    mean_test,
    period_statistics,
    score_features,
)
from panelgrove.evaluation.correlations import average_correlations
from panelgrove.evaluation.ledger.decisions import DECISIONS
from panelgrove.evaluation.ledger.stability import is_steady, null_pass_rate
from panelgrove.notes import NOTE_MESSAGES
from panelgrove.panel.spec import PanelSpec
from panelgrove.study.triage import TriageSettings

PANEL = awkward_panel()
SCORED = [name for name in FEATURES if name not in ("macro", "sparse")]
SPEC, SETTINGS = PanelSpec(), TriageSettings()


def statistics_of(panel):
    return period_statistics(as_panel(panel), SETTINGS)


@pytest.fixture(scope="module")
def result():
    families = {"pair": ["sig*", "copy"], "steps": ["tied", "dummy", "signal"]}
    return evaluate(PANEL, windows=4, window_length=8, families=families, tradable=False)


@pytest.mark.parametrize("feature", SCORED)
def test_a_row_equals_plain_loops(result, feature):
    row = by_feature(result.ledger)[feature]
    ic = np.array([plain_ic(date[feature], date["label"]) for date in dates_of(PANEL)])
    test = ic_test(PANEL, feature, **KEYS)
    windows = [w[~np.isnan(w)] for w in ic[-32:].reshape(4, 8)]
    means = np.array([window.mean() for window in windows if len(window) >= 5])
    expected = {
        "coverage": PANEL[feature].count() / PANEL.height,
        "n_periods": test.n,
        "ic_mean": np.nanmean(ic),
        "hac_t": mean_test(ic).hac_t,
        "hac_lags": mean_test(ic).lags,
        "t": test.t,
        "p_value": test.p_value,
        "ci_low": test.interval()[0],
        "n_windows": len(means),
        "sign_consistency": np.mean(np.sign(means) == np.sign(test.mean)),
        "median_fold_ic": np.median(means),
        "fold_iqr": stats.iqr(means),
        "worst_fold_ic": min(means, key=lambda mean: mean * test.mean),
        "best_fold_ic": max(means, key=lambda mean: mean * test.mean),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    close(result.feature_windows.filter(feature=feature)["ic_mean"], means)
    assert row["bootstrap_low"] < row["ic_mean"] < row["bootstrap_high"]


def test_a_negative_features_worst_window_is_its_highest(result):
    row = by_feature(result.ledger)["negative"]
    assert row["best_fold_ic"] < row["median_fold_ic"] < row["worst_fold_ic"] < 0


def test_false_discoveries_are_controlled_over_the_scored_features(result):
    scored = result.ledger.drop_nulls("p_value")
    assert sorted(scored["feature"]) == SCORED
    close(scored["fdr_p"], stats.false_discovery_control(scored["p_value"]))
    strict = evaluate(PANEL, settings={"fdr_method": "by"}, tradable=False).ledger.drop_nulls("se")
    close(strict["fdr_p"], stats.false_discovery_control(strict["p_value"], method="by"))


@pytest.mark.parametrize("feature", SCORED)
def test_shapes_equal_a_plain_loop_and_report_the_groups_that_exist(result, feature):
    seen = {}
    for date in dates_of(PANEL):
        if not np.isnan(plain_ic(date[feature], date["label"])):
            x, y = complete(date[feature], date["label"])
            for group in np.unique(groups := plain_groups(x)):
                inside = y[groups == group]
                seen.setdefault(group + 1, []).append((inside.mean(), np.median(inside)))
    expected = np.array([(g, *np.mean(seen[g], axis=0), len(seen[g])) for g in sorted(seen)])
    close(result.feature_shapes.filter(feature=feature).drop("feature"), expected)
    rising = stats.spearmanr(expected[:, 0], expected[:, 1])[0]
    close(by_feature(result.ledger)[feature]["monotonicity"], rising)
    assert feature != "dummy" or 2 <= len(expected) < 5


def test_correlations_equal_a_plain_loop():
    found = average_correlations(statistics_of(PANEL)["period_correlations"], len(FEATURES))
    ranked = [[ranks(date[name]) for name in FEATURES] for date in dates_of(PANEL)]
    for a, b in combinations(range(len(FEATURES)), 2):
        (values,) = complete([plain_correlation(date[a], date[b]) for date in ranked])
        close([found[a, b], found[b, a]], values.mean() if len(values) else np.nan, 1e-7)


def test_a_shared_trend_is_not_redundancy():
    a, b, label = np.random.default_rng(0).normal(size=(3, 30, 60))
    trend = np.arange(30)[:, None]
    panel = grid(30, 60, a=a + trend, b=b + trend, label=label)
    assert stats.spearmanr(panel["a"], panel["b"])[0] > 0.9
    found = evaluate(panel, ["a", "b"], tradable=False)
    assert found.correlated_pairs.is_empty()
    assert found.ledger["cluster_representative"].all()


@pytest.mark.parametrize(("linkage", "clusters"), [("complete", 2), ("single", 1)])
def test_only_single_linkage_joins_a_chain(linkage, clusters):
    a, c, label = np.random.default_rng(0).normal(size=(3, 25, 200))
    panel = grid(25, 200, a=a, b=-(1.4 * a + c), c=0.3 * a + c, label=label)
    found = evaluate(panel, ["a", "b", "c"], settings={"linkage": linkage}, tradable=False)
    assert found.correlated_pairs.height == 2
    assert found.ledger["cluster"].n_unique() == clusters
    assert found.ledger["cluster_representative"].sum() == clusters


def test_the_strongest_member_represents_its_cluster(result):
    pair = result.ledger.filter(family="pair").sort(pl.col("median_fold_ic").abs())
    assert pair["cluster"].n_unique() == 1
    assert pair["cluster_representative"].to_list() == [False, True]
    assert result.correlated_pairs.drop("correlation").rows() == [("copy", "signal", True)]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_noisy_copy_of_the_label_is_stopped_as_a_leak(sign):
    noise = np.random.default_rng(0).normal(0, 0.02, PANEL.height)
    panel = PANEL.with_columns(leak=sign * pl.col("label") + noise, exact="label")
    rows = by_feature(evaluate(panel, ["leak", "exact", "signal"], tradable=False).ledger)
    for row in (rows["leak"], rows["exact"]):
        assert (row["decision"], row["note"]) == ("STOP", "suspected_label_leak")
        assert not (row["confirmed"] or row["cluster_representative"])
    assert rows["signal"]["confirmed"]
    assert "label.timing" in NOTE_MESSAGES["suspected_label_leak"]
    assert NOTE_MESSAGES.keys() == DECISIONS.keys()


def test_a_stopped_feature_is_in_no_count_and_moves_no_other_features_verdict():
    noise = np.random.default_rng(0).normal(0, 0.02, PANEL.height)
    panel = PANEL.with_columns(leak=pl.col("label") + noise)
    clean, leaky = (evaluate(panel, [*SCORED, *more], tradable=False) for more in ([], ["leak"]))
    assert_frame_equal(leaky.ledger.head(len(SCORED)), clean.ledger)
    assert leaky.ledger.select("feature", "fdr_p", "fdr_sig").row(-1) == ("leak", None, False)
    assert_frame_equal(*(r.search_accounting.drop("candidates", "scored") for r in (leaky, clean)))
    held = by_feature(score_features(leaky.ic_timeseries, leaky.ledger, SPEC, SETTINGS))["leak"]
    assert (held["p_value"], held["reason"]) == (None, "the ledger stopped it")


@pytest.mark.parametrize("variant", ["raw", "two_class"])
def test_a_feature_that_moves_the_median_alone_is_ranks_only(variant):
    risk, value, shock = np.random.default_rng(0).normal(size=(3, 60, 300))
    label = np.exp(0.4 * risk) * (np.exp(shock) - np.exp(0.5)) + 0.1 * value
    panel = grid(60, 300, risk=risk, value=value, label=label)
    ledger = evaluate(panel, ["risk", "value"], variant=variant, tradable=False).ledger
    assert ledger["confirmed"].all()
    assert ledger.filter("ranks_only")["feature"].to_list() == ["risk"]


def test_stability_over_the_whole_period_shows_an_early_reversal():
    x, shock = np.random.default_rng(0).normal(size=(2, 60, 200))
    panel = grid(60, 200, x=x, label=np.repeat([-0.1, 0.1], [24, 36])[:, None] * x + shock)
    found = evaluate(panel, ["x"], windows=3, tradable=False)
    row, years = found.ledger.row(0, named=True), found.ic_timeseries["ic"].to_numpy()
    assert (row["sign_consistency"], row["overall_sign_consistency"]) == (1, 0.6)
    close(found.feature_history["ic_mean"], years.reshape(5, 12).mean(axis=1))
    close(row["overall_worst_ic"], found.feature_history["ic_mean"].min())


@pytest.mark.parametrize(
    ("horizon", "reason", "absent"),
    [(6, "No bootstrap interval", "bootstrap_low"), (13, "No test", "p_value")],
)
def test_what_is_withheld_has_a_reason(horizon, reason, absent):
    row = evaluate(PANEL, ["signal"], horizon=horizon, tradable=False).ledger.row(0, named=True)
    assert row[absent] is None
    assert row["reason"].startswith(reason)


def test_decisions(result):
    notes = dict(result.ledger.select("feature", "note").iter_rows())
    assert notes["sparse"] == "coverage_below_floor"
    assert notes["macro"] == "too_few_scored_periods"
    assert set(result.ledger.head(3).filter("confirmed")["feature"]) == {
        "signal",
        "copy",
        "negative",
    }
    for row in result.ledger.filter(
        pl.col("p_value").is_not_null() & ~pl.col("fdr_sig")
    ).to_dicts():
        steady = row["sign_consistency"] >= 0.6 and abs(row["ic_mean"]) >= 0.01
        assert row["note"] == ("steady_and_above_threshold" if steady else "not_significant_alone")
        assert not row["confirmed"]


def test_the_summaries_count_the_ledger(result):
    ledger, search = result.ledger, result.search_accounting.row(0, named=True)
    proceed = (ledger["decision"] == "PROCEED").sum()
    assert result.funnel["features"].to_list() == [9, 8, 7, 7, proceed, 3, 2]
    assert (search["confirmed"], search["unconfirmed"]) == (3, proceed - 3)
    assert search["hac_significant"] == (ledger["hac_p"] < 0.05).sum()
    assert search["naive_significant"] == (ledger["naive_t"].abs() > 2.03).sum()
    assert 0 < search["unconfirmed_by_noise"] < 4
    profile = result.coverage_profile.select("family", "features", "below_floor").rows()
    assert profile == [("other", 5, 1), ("pair", 2, 0), ("steps", 2, 0)]
    strength = result.family_strength.filter(family="pair")["mean_abs_ic"].item()
    close(strength, ledger.filter(family="pair")["ic_mean"].abs().mean())


def test_the_noise_estimate_matches_simulated_noise():
    series = np.random.default_rng(0).normal(0, 0.12, (20_000, 200))
    means, windows = series.mean(axis=1), series[:, -120:].reshape(-1, 10, 12).mean(axis=2)
    settings = TriageSettings(bootstrap_draws=20_000)
    passed = is_steady(means, (windows * means[:, None] > 0).mean(axis=1), settings).mean()
    estimate = null_pass_rate(0.12 / np.sqrt(200), 200, np.full(10, 12), settings)
    assert estimate == pytest.approx(passed, abs=0.012)
    assert passed > 0.1


def test_a_fold_reads_its_training_window_alone():
    fold, inside = make_fold((3, 33), (35, 39)), pl.col("period").is_between(3, 33)
    found = fold_triage(statistics_of(PANEL), fold, SPEC, SETTINGS, 8)
    alone = evaluate(PANEL.filter(inside), window_length=8, tradable=False).ledger
    assert_frame_equal(found.drop("fold"), alone.select(found.columns[1:]), check_exact=True)
    other = awkward_panel(seed=1).filter(~inside).with_columns(signal=None, tied="label")
    changed = pl.concat([PANEL.filter(inside), other], how="vertical_relaxed").sort("period")
    assert_frame_equal(
        fold_triage(statistics_of(changed), fold, SPEC, SETTINGS, 8), found, check_exact=True
    )


@pytest.mark.parametrize(("validation", "windows"), [((36, 38), 1), ((6, 8), 0)])
def test_a_short_window_needs_all_of_its_periods(validation, windows):
    spans = [tuple(month_ends(40).gather(validation))]
    ledger = development_triage(statistics_of(PANEL), spans, SPEC, SETTINGS, 3)["triage_ledger"]
    assert by_feature(ledger)["signal"]["n_windows"] == windows


def test_tables_keep_their_schema_without_dates():
    statistics, spans = statistics_of(PANEL), [tuple(month_ends(40).gather([25, 32]))]
    full = development_triage(statistics, spans, SPEC, SETTINGS, 8)
    empty = development_triage(
        {n: t.head(0) for n, t in statistics.items()}, spans, SPEC, SETTINGS, 8
    )
    assert {n: t.schema for n, t in empty.items()} == {n: t.schema for n, t in full.items()}


def test_holdout_scores_are_signed_by_the_ledger(result):
    rows = awkward_panel(seed=5).filter(pl.col("period") < 6)
    series, firms = (statistics_of(rows)[name] for name in ("ic_timeseries", "period_firms"))
    scores = by_feature(score_features(series, result.ledger, SPEC, SETTINGS, [firms]))
    ic = -series.filter(feature="negative")["ic"].to_numpy()
    row, known = scores["negative"], by_feature(result.ledger)["negative"]
    assert (row["direction"], row["n_periods"]) == (-1, 6)
    close([row["ic_mean"], row["hac_t"]], [ic.mean(), mean_test(ic).hac_t])
    for feature in SCORED:
        test, own = ic_test(rows, feature, **KEYS), scores[feature]
        close([own["t"], own["p_value"]], [own["direction"] * test.t, test.p_value], 1e-9)
    assert row["development_ic"] == -known["ic_mean"]
    assert 0 < row["worst_fold_ic"] < row["best_fold_ic"]
    assert scores["sparse"]["ic_mean"] is None
    assert "no direction" in scores["sparse"]["reason"]


def test_a_correlation_of_exactly_zero_is_not_missing():
    firm, label = np.arange(40), np.random.default_rng(0).normal(size=(24, 40))
    flags = {"a": firm % 2, "b": firm // 2 % 2}
    panel = grid(24, 40, label=label, **{n: np.tile(v, (24, 1)) * 1.0 for n, v in flags.items()})
    panel = panel.with_columns(blank=pl.lit(None, pl.Float64))
    found = evaluate(panel, ["a", "b", "blank"], tradable=False).feature_correlations
    assert found.filter(feature_a="a")["correlation"].to_list() == [1, 0, None]


def test_a_familys_glob_ignores_case_as_other_globs_do():
    families = {"exact": ["copy"], "glob": ["SIG*", "CO*"]}
    ledger = evaluate(PANEL, ["signal", "copy", "tied"], families=families, tradable=False).ledger
    found = dict(ledger.select("feature", "family").iter_rows())
    assert found == {"signal": "glob", "copy": "exact", "tied": "other"}
