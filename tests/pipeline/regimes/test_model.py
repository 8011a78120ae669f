import json
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hmmlearn.hmm import GaussianHMM
from scipy import stats
from support.regimes import market_from, switching_returns

from panelgrove.errors import InputError
from panelgrove.regimes import RegimeModel, market_features
from panelgrove.regimes import model as model_module
from panelgrove.regimes.filtering import HmmParameters, forward_filter


def inputs(returns, columns=("returns", "volatility")):
    return (
        market_features(market_from(returns)).select(columns).drop_nulls().to_numpy(writable=True)
    )


@pytest.fixture(scope="module")
def days():
    return inputs(switching_returns()[0])


@pytest.fixture(scope="module")
def fitted(days):
    return RegimeModel().fit(days[:1000])


@pytest.mark.parametrize(("states", "width"), [(2, 1), (2, 2), (3, 2)])
def test_filter_is_the_last_row_of_hmmlearn_on_each_prefix(days, states, width):
    model = RegimeModel(states).fit(days[:1000, :width])
    block, oracle = days[:300, :width], model.to_hmmlearn()
    expected = [oracle.predict_proba(block[: end + 1])[-1] for end in range(len(block))]
    np.testing.assert_allclose(model.filter(block), expected, rtol=0, atol=1e-10)
    assert np.abs(oracle.predict_proba(block) - expected).max() > 0.1


@pytest.mark.parametrize("missing", [0, 0.4])
def test_the_fit_recovers_the_model_that_drew_the_days(missing):
    truth = GaussianHMM(2, "full")
    truth.startprob_, truth.transmat_ = np.array([1, 0]), np.array([[0.95, 0.05], [0.1, 0.9]])
    truth.means_ = np.array([[0.5, 10], [-1, 14]])
    truth.covars_ = np.array([[[1, 0.5], [0.5, 1]], [[6, -2], [-2, 3]]])
    block = truth.sample(12_000, random_state=0)[0]
    block[np.random.default_rng(0).random(len(block)) < missing] = np.nan
    model = RegimeModel().fit(block)
    np.testing.assert_allclose(model.means_, truth.means_, atol=0.15)
    np.testing.assert_allclose(model.covars_, truth.covars_, rtol=0.12)
    np.testing.assert_allclose(model.durations_, [20, 10], rtol=0.15)


@pytest.mark.parametrize(("states", "width"), [(2, 1), (2, 2), (3, 2)])
def test_with_missing_days_no_nearby_model_is_likelier_by_the_filter(days, states, width):
    block = days[:, :width].copy()
    block[::3] = np.nan
    model = RegimeModel(states, tolerance=1e-6).fit(block)
    standard, fitted = model.standardize(block), model.parameters_
    stay = np.eye(states)
    for step in (-0.02, 0.02):
        nearby = {
            "means": fitted.means + step,
            "covariances": fitted.covariances * (1 + step),
            "transitions": stay + (fitted.transitions - stay) * (1 + 5 * step),
        }
        for name, values in nearby.items():
            _, likelihood = forward_filter(standard, replace(fitted, **{name: values}))
            assert likelihood < model.log_likelihood_


def test_fitting_logs_nothing_when_the_prior_lowers_the_likelihood(days, caplog):
    assert RegimeModel(3, tolerance=1e-12).fit(days[:300]).converged_
    assert not caplog.records


def test_later_days_alter_no_earlier_probability(days, fitted):
    whole, changed = fitted.filter(days), days.copy()
    changed[1100:] = 7 * changed[1100:][::-1]
    changed[1100] = np.nan
    np.testing.assert_array_equal(fitted.filter(changed)[:1100], whole[:1100])
    np.testing.assert_array_equal(fitted.filter(days[:777]), whole[:777])


def test_percent_and_decimals_give_the_same_probabilities(days, fitted):
    decimals = RegimeModel().fit(days[:1000] / 100)
    np.testing.assert_allclose(decimals.filter(days / 100), fitted.filter(days), atol=1e-10)
    assert decimals.log_likelihood_ == pytest.approx(fitted.log_likelihood_)


@pytest.mark.parametrize("seed", range(8))
def test_state_zero_is_the_calmest_and_the_true_states_are_found(seed):
    returns, truth = switching_returns(seed=seed)
    model = RegimeModel(random_state=seed).fit(returns[:1000])
    assert model.covars_[0, 0, 0] < model.covars_[1, 0, 0]
    assert (model.filter(returns).argmax(axis=1) == truth)[1000:].mean() > 0.92
    assert model.regimes_found_


def test_states_are_ordered_by_the_variance_of_returns_and_not_by_the_trace():
    returns, truth = switching_returns(deviations=(1, 1.5))
    other = np.random.default_rng(1).normal(0, np.where(truth, 0.1, 5))
    model = RegimeModel().fit(np.column_stack([returns, other]))
    calm, volatile = model.parameters_.covariances
    assert calm[0, 0] < volatile[0, 0]
    assert calm.trace() > volatile.trace()


def test_reaching_the_iteration_cap_is_not_convergence(days, fitted):
    capped = RegimeModel(max_iterations=2).fit(days)
    assert (capped.converged_, capped.n_iter_) == (False, 2)
    assert fitted.converged_
    assert RegimeModel(max_iterations=fitted.n_iter_).fit(days[:1000]).converged_


def test_the_likeliest_restart_is_kept(days):
    scores = [RegimeModel(2, n, 1, max_iterations=1).fit(days).log_likelihood_ for n in range(1, 9)]
    assert scores == sorted(scores)
    assert scores[-1] > scores[0]


@pytest.mark.parametrize("fault", ["far_away", "never_likeliest"])
def test_a_restart_that_leaves_a_state_unused_is_rejected(days, monkeypatch, fault):
    def stranded(block, states, rng):
        chances = np.array([0.9, 0.1])
        means = np.array([[0.0, 0.0], [50.0, 50.0] if fault == "far_away" else [0.0, 0.0]])
        return HmmParameters(chances, np.tile(chances, (2, 1)), means, np.stack([np.eye(2)] * 2))

    starts = iter([stranded, model_module._kmeans_start, stranded])
    monkeypatch.setattr(model_module, "_kmeans_start", lambda *given: next(starts)(*given))
    model = RegimeModel().fit(days)
    assert model.n_failed_ == 2
    assert model.regimes_found_


def test_one_point_clusters_fail_and_leave_a_model_with_no_regimes():
    returns = np.random.default_rng(0).normal(size=300)
    returns[150] = 1e4
    model = RegimeModel().fit(returns)
    assert (model.n_failed_, model.regimes_found_, model.converged_) == (3, False, False)
    np.testing.assert_array_equal(model.filter(returns)[:, 0], 1)


def test_a_missing_day_is_filtered_by_prediction_alone(days, fitted):
    holed = days.copy()
    holed[[0, 500, 501], [0, 1, 0]] = np.nan
    filtered, parameters = fitted.filter(holed), fitted.parameters_
    np.testing.assert_allclose(filtered[0], parameters.start)
    np.testing.assert_allclose(filtered[500:502], filtered[499:501] @ parameters.transitions)


def test_missing_training_days_barely_move_the_fit(days, fitted):
    holed = days[:1000].copy()
    holed[5::20] = np.nan
    model = RegimeModel().fit(holed)
    assert model.n_days_ == 950
    np.testing.assert_allclose(model.covars_[:, 0, 0], fitted.covars_[:, 0, 0], rtol=0.1)
    np.testing.assert_allclose(model.durations_, fitted.durations_, rtol=0.1)


def test_a_crash_far_outside_training_does_not_underflow(fitted):
    filtered = fitted.filter([[0.1, 9], [-500, 9], [0.1, 9]])
    np.testing.assert_allclose(filtered.sum(axis=1), 1)
    assert filtered[1, 1] == 1


def test_separation_is_brown_forsythe_on_the_next_days_return():
    block = inputs(np.random.default_rng(0).normal(0, 0.01, 800))
    model = RegimeModel(3).fit(block)
    states = model.filter(block).argmax(axis=1)[:-1]
    groups = [block[1:, 0][states == k] for k in range(3)]
    expected = stats.f_oneway(*(np.abs(group - np.median(group)) for group in groups))
    assert model.separation_p_ == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("freedom", [1000, 3])
def test_noise_gives_persistent_states_but_no_regimes(freedom):
    noise = np.random.default_rng(0).standard_t(freedom, (20, 1200)) / 100
    models = [RegimeModel().fit(inputs(returns)) for returns in noise]
    assert np.median([model.durations_.min() for model in models]) > 10
    assert sum(model.regimes_found_ for model in models) <= 2


def test_saving_and_loading_keeps_the_probabilities(days, fitted):
    loaded = RegimeModel.from_json(fitted.to_json())
    np.testing.assert_array_equal(loaded.filter(days), fitted.filter(days))
    assert loaded.to_json() == fitted.to_json()
    with pytest.raises(InputError, match="format is 99"):
        RegimeModel.from_json(json.dumps(json.loads(fitted.to_json()) | {"format_version": 99}))


@pytest.mark.parametrize("kind", [pl.DataFrame, pd.DataFrame, np.asfortranarray])
def test_frames_are_read_like_arrays(days, fitted, kind):
    model = RegimeModel().fit(kind(days[:1000]))
    np.testing.assert_array_equal(model.filter(kind(days)), fitted.filter(days))


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (np.zeros(500), "constant"),
        (np.diff(np.log(1.01 ** np.arange(500))), "constant"),
        (np.arange(12.0), "too short"),
        (np.full(500, np.nan), "too short"),
        (np.append(np.arange(500.0), np.inf), "Row 500"),
        (np.outer(np.arange(500.0), [1, 2]), "linear function"),
        (np.zeros((5, 5, 5)), "days by columns"),
        (["a"] * 500, "numbers only"),
    ],
)
def test_unusable_blocks_are_refused(block, message):
    with pytest.raises(InputError, match=message):
        RegimeModel().fit(block)


def test_misuse_is_explained(days, fitted):
    with pytest.raises(InputError, match="n_states"):
        RegimeModel(n_states=1)
    with pytest.raises(InputError, match="not fitted"):
        RegimeModel().filter(days)
    with pytest.raises(InputError, match="fitted on 2 columns"):
        fitted.filter(days[:, 0])


@pytest.mark.parametrize("method", ["to_json", "to_hmmlearn"])
def test_a_model_that_is_not_fitted_cannot_be_saved(method):
    with pytest.raises(InputError, match="not fitted"):
        getattr(RegimeModel(), method)()
