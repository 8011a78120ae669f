import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from arch.bootstrap import CircularBlockBootstrap
from scipy import stats

from panelgrove.errors import InputError
from panelgrove.evaluation import bootstrap_interval, false_discovery, mean_test


def overlapping(rng, n, horizon, draws):
    totals = rng.normal(size=(draws, n + horizon)).cumsum(axis=1)
    return totals[:, horizon:] - totals[:, :-horizon]


def test_worked_example():
    test = mean_test([0.05, -0.02, 0.03, 0.08, -0.01, 0.04, 0, 0.06, 0.02, -0.03])
    assert test.lags == 2
    assert test.hac_se == pytest.approx(0.006994177472621, abs=1e-14)
    assert test.hac_p == pytest.approx(0.011823376432399, abs=1e-14)


@pytest.mark.parametrize(
    ("n", "horizon", "lags"), [(6, 1, 2), (100, 1, 4), (312, 1, 5), (120, 12, 11), (30, 21, 15)]
)
def test_newey_west_equals_statsmodels(n, horizon, lags):
    values = overlapping(np.random.default_rng(n), n, horizon, 1)[0] + 0.1
    options = {"maxlags": lags, "use_correction": True}
    fit = sm.OLS(values, np.ones(n)).fit(cov_type="HAC", cov_kwds=options, use_t=True)
    test = mean_test(values, horizon=horizon)
    assert (test.hac_t, test.hac_p) == pytest.approx((fit.tvalues[0], fit.pvalues[0]), rel=1e-10)
    assert (test.naive_t, test.naive_p) == pytest.approx(tuple(stats.ttest_1samp(values, 0)))


@pytest.mark.parametrize(
    ("n", "horizon", "terms"),
    [(6, 1, 5), (24, 1, 8), (283, 1, 70), (312, 12, 13), (1000, 2, 40), (48, 12, 2)],
)
def test_cosine_test_equals_its_definition(n, horizon, terms):
    values = overlapping(np.random.default_rng(0), n, horizon, 1)[0]
    waves = np.cos(np.pi * np.outer(np.arange(1, terms + 1), np.arange(n) + 0.5) / n)
    t = values.mean() / np.sqrt(np.mean((np.sqrt(2 / n) * waves @ values) ** 2) / n)
    test = mean_test(values, horizon=horizon)
    assert (test.t, test.p_value) == pytest.approx((t, 2 * stats.t.sf(abs(t), terms)), rel=1e-9)
    assert test.interval(0.9) == pytest.approx(stats.t.interval(0.9, terms, test.mean, test.se))


@pytest.mark.parametrize(
    ("n", "horizon"),
    [(12, 1), (24, 1), (312, 1), (12, 3), (36, 12), (120, 12), (312, 12), (1000, 21)],
)
def test_true_nulls_are_rejected_at_about_the_nominal_rate(n, horizon):
    series = overlapping(np.random.default_rng(1), n, horizon, 4000)
    tests = [mean_test(values, horizon=horizon) for values in series]
    assert 0.035 < np.mean([test.p_value < 0.05 for test in tests]) <= 0.07
    if horizon > 1:
        assert np.mean([test.hac_p < 0.05 for test in tests]) > 0.1


@pytest.mark.parametrize(
    ("values", "horizon", "reason"),
    [
        ([], 1, "fewer than 3"),
        ([1.0, None, 2.0], 1, "fewer than 3"),
        ([0.1] * 50, 1, "constant"),
        ([0.0] * 50, 1, "constant"),
        (np.arange(35.0), 12, "3 horizons"),
    ],
)
def test_a_series_that_cannot_be_tested_says_why(values, horizon, reason):
    test = mean_test(values, horizon=horizon)
    assert np.isnan([test.p_value, test.t, *test.interval()]).all()
    assert reason in test.reason


def test_missing_values_are_left_out():
    assert mean_test(pl.Series([1.0, None, 4.0, np.nan, 2.0, 7.0])) == mean_test([1, 4, 2, 7])


@pytest.mark.parametrize(
    "call",
    [
        lambda: mean_test([1, 2, np.inf]),
        lambda: mean_test([[1, 2], [3, 4]]),
        lambda: mean_test([1, 2, 3], horizon=0),
        lambda: false_discovery([0.1], "holm"),
        lambda: false_discovery([1.5]),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.parametrize(("n", "horizon"), [(40, 1), (600, 1), (130, 12)])
def test_bootstrap_agrees_with_archs_draws(n, horizon):
    values = overlapping(np.random.default_rng(2), n, horizon, 1)[0] ** 2
    test = mean_test(values, horizon=horizon)
    draws = CircularBlockBootstrap(2 * horizon, values - test.mean, seed=0).bootstrap(4000)
    t = [mean_test(drawn, horizon=horizon).t for (drawn,), _ in draws]
    half = np.quantile(np.abs(t), 0.95) * test.se
    found = bootstrap_interval(values, horizon=horizon, draws=10_000)
    assert found == pytest.approx((test.mean - half, test.mean + half), abs=0.06 * half)
    assert found != bootstrap_interval(values, horizon=horizon, draws=10_000, seed=1)


@pytest.mark.parametrize(("n", "horizon"), [(24, 1), (120, 12)])
def test_the_bootstrap_interval_seldom_misses(n, horizon):
    series = overlapping(np.random.default_rng(4), n, horizon, 1500)
    low, high = np.transpose([bootstrap_interval(v, horizon=horizon, draws=500) for v in series])
    assert 0.03 < np.mean((low > 0) | (high < 0)) <= 0.07


def test_the_bootstrap_is_withheld_on_few_blocks_and_widened_by_the_firm_term():
    values = overlapping(np.random.default_rng(0), 30, 3, 1)[0]
    assert np.isnan(bootstrap_interval(values[1:], horizon=3)).all()
    doubling = 3 * (30 * mean_test(values, horizon=3).se) ** 2
    wide = bootstrap_interval(values, horizon=3, firm_covariance=doubling)
    assert np.ptp(wide) == pytest.approx(2 * np.ptp(bootstrap_interval(values, horizon=3)))


@pytest.mark.parametrize("method", ["bh", "by"])
def test_a_missing_p_value_does_not_spoil_the_others(method):
    p = (np.random.default_rng(3).random(60) ** 3).round(3)
    p[[0, 17]] = np.nan
    adjusted = false_discovery(p, method)
    assert np.isnan(adjusted[[0, 17]]).all()
    expected = stats.false_discovery_control(p[~np.isnan(p)], method=method)
    np.testing.assert_allclose(adjusted[~np.isnan(p)], expected, rtol=1e-12)
    assert np.isnan(false_discovery([None], method)).all()


@pytest.mark.parametrize("confidence", [95, 0, -0.5, np.nan])
def test_a_confidence_that_is_no_share_is_refused(confidence):
    values = np.random.default_rng(0).normal(size=40)
    with pytest.raises(InputError, match="confidence"):
        mean_test(values).interval(confidence)
    with pytest.raises(InputError, match="confidence"):
        bootstrap_interval(values, confidence=confidence)


def test_a_bootstrap_without_draws_is_refused():
    with pytest.raises(InputError, match="draws"):
        bootstrap_interval(np.arange(40.0), draws=0)
