import numpy as np
import pytest
from scipy.stats import rankdata, spearmanr
from support.data import earned_over, priced_panel, read_panel, timeline_of

from panelgrove.panel.timing import TimingSample, sampled
from panelgrove.panel.timing_check import label_timing

PANEL = priced_panel()


@pytest.fixture
def sample_of(study_of):
    def sample(panel, label, frequency="monthly", size="me", **settings):
        roles = {"size": size, "frequency": frequency, "exclude": [] if size else ["me"]}
        frame = panel.with_columns(ret=label)
        study = study_of(frame, panel=roles, label=settings, holdout={"last": 12})
        made = TimingSample(timeline_of(study).rows.filter(part="development"))
        made.read([sampled(read_panel(study), made.keys)])
        return made, study

    return sample


@pytest.fixture
def problem(sample_of):
    return lambda *given, **settings: label_timing(*sample_of(*given, **settings))


@pytest.mark.parametrize("horizon", [1, 3, 12])
@pytest.mark.parametrize("timing", ["forward", "same_period", "price", "features_lagged"])
def test_an_honest_panel_with_strong_signals_passes(problem, timing, horizon):
    panel = priced_panel(signal=0.3, reversal=0.15, lasting=0.25)
    label = {"same_period": "ret", "price": "price"}.get(timing, earned_over(0, horizon))
    assert problem(panel, label, timing=timing, horizon=horizon) is None


@pytest.mark.parametrize(("frequency", "step"), [("daily", "1d"), ("weekly", "1w")])
def test_short_periods_with_a_strong_reversal(problem, frequency, step):
    panel = priced_panel(step=step, reversal=0.3)
    assert problem(panel, earned_over(0, 1), frequency) is None
    assert "likely 5." in problem(panel, earned_over(0, 5), frequency)


def test_lasting_differences_between_firms_are_no_overlap(sample_of):
    sample, study = sample_of(priced_panel(lasting=0.8), earned_over(0, 1), size=None)
    assert sample.autocorrelation(1).above(0.3) and label_timing(sample, study) is None


def test_small_noisy_panels_pass(problem):
    for seed in range(20):
        assert problem(priced_panel(3 + seed // 2, 16 + seed, seed=seed), earned_over(0, 1)) is None


def test_quarterly_rows_in_a_monthly_study_are_compared_by_quarter(problem):
    panel = priced_panel(step="3mo")
    assert problem(panel, earned_over(0, 1), horizon=3) is None
    assert "likely 12." in problem(panel, earned_over(0, 4), horizon=3)


def test_a_months_own_return_called_forward(problem):
    found = problem(PANEL, "ret")
    assert "label.timing: same_period" in found and "'me' (+1.00)" in found and "'st_rev'" in found
    assert "max_size_correlation" in problem(PANEL, "ret", max_feature_correlation=1)
    assert problem(PANEL, "ret", max_feature_correlation=1, max_size_correlation=1) is None


@pytest.mark.parametrize(("span", "horizon"), [(2, 1), (12, 1), (12, 3)])
def test_a_label_that_spans_more_than_its_horizon(problem, span, horizon):
    label = earned_over(0, span)
    assert f"label.horizon to the periods that it spans, likely {span}." in problem(
        PANEL, label, horizon=horizon
    )
    assert problem(PANEL, label, horizon=horizon, max_autocorrelation=0.95) is None


def test_one_leaking_feature_is_named(problem):
    found = problem(PANEL.with_columns(answer=-earned_over(0, 1)), earned_over(0, 1))
    assert "rank of 'answer' (-0." in found and "this feature holds the label" in found
    assert "panel.exclude" in found and "st_rev" not in found


def test_a_label_that_was_shifted_twice(problem):
    assert "label.timing: forward;" in problem(PANEL, earned_over(0, 1), timing="same_period")
    assert problem(PANEL, earned_over(1, 2), max_late_correlation=1) is None


def test_features_that_skip_a_period_are_no_late_label(problem):
    skipping = PANEL.with_columns(st_rev=earned_over(-12, -1), mom=earned_over(-6, -1))
    label = skipping.select(earned_over(0, 1)).to_series()
    assert problem(skipping.drop("price"), label, size=None) is None


def test_the_correlations_match_scipy(sample_of):
    sample, _ = sample_of(PANEL, earned_over(-1, 1))
    label, price, size = (
        PANEL.select(column).to_numpy().reshape(90, 100)[:77]
        for column in (earned_over(-1, 1), "price", "me")
    )
    ranks = rankdata(price.astype(np.float32), axis=1)

    def mean(values, first=1):
        return np.mean([spearmanr(label[t], values(t))[0] for t in range(first, 77)])

    assert sample.autocorrelation(1).mean == pytest.approx(mean(lambda t: label[t - 1], 2))
    assert sample.size_growth(0).mean == pytest.approx(mean(lambda t: size[t] / size[t - 1]), 1e-4)
    change = mean(lambda t: ranks[t] - ranks[t - 1])
    assert sample.rank_changes(0)["price"].mean == pytest.approx(change)
