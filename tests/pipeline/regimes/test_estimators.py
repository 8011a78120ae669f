import subprocess
import sys

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import TimeSeriesSplit
from support.regimes import switching_market
from threadpoolctl import ThreadpoolController

from panelgrove.regimes import compare_designs
from panelgrove.regimes.estimators import default_estimators


def boosting():
    return default_estimators()["gradient_boosting"]


def test_importances_are_shares_of_the_variance_that_each_feature_explains():
    x = np.random.default_rng(0).choice([-1.0, 1.0], (4000, 3))
    shares = boosting().fit(x, x @ [3, 0, 1]).feature_importances_
    np.testing.assert_allclose(shares, [0.9, 0, 0.1], atol=0.01)


@pytest.mark.parametrize("days", [39, 200, 2_500, 10_500])
def test_boosting_forecasts_as_scikit_learn_does_without_early_stopping(days):
    rng = np.random.default_rng(days)
    x = rng.standard_normal((days + 300, 5))
    x[:, 2], x[:, 3], x[:, 4] = x[:, 2].round(1), np.maximum(x[:, 3], 0), 1
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + x[:, 3] + rng.standard_normal(len(x))
    oracle = HistGradientBoostingRegressor(max_depth=3, early_stopping=False)
    found, expected = (model.fit(x[:days], y[:days]).predict(x) for model in (boosting(), oracle))
    # Two splits that part the training days alike may part a later day differently.
    np.testing.assert_allclose(found[:days], expected[:days], atol=1e-5)
    assert np.isclose(found[days:], expected[days:], atol=1e-5).mean() > 0.9


def test_a_constant_target_grows_nothing():
    x = np.random.default_rng(0).standard_normal((50, 3))
    model = boosting().fit(x, np.full(50, 2.0))
    np.testing.assert_array_equal(model.predict(x), 2)
    np.testing.assert_array_equal(model.feature_importances_, 0)


@pytest.mark.parametrize("threads", [1, 3])
def test_openmp_has_one_thread_inside_a_fold_and_all_of_them_afterwards(threads):
    openmp, seen = ThreadpoolController().select(user_api="openmp"), set()

    class Spy(DummyRegressor):
        def fit(self, x, y):
            seen.update(library["num_threads"] for library in openmp.info())
            return super().fit(x, y)

    with openmp.limit(limits=2):
        compare_designs(
            switching_market(), TimeSeriesSplit(3), estimators={"spy": Spy()}, threads=threads
        )
        assert {library["num_threads"] for library in openmp.info()} == {2}
    assert seen == {1}


def test_the_libraries_are_imported_by_computing_and_not_before():
    code = """
import sys
from panelgrove import evaluation, regimes, simulation
libraries = {"hmmlearn", "scipy.stats", "sklearn", "statsmodels"}
assert not libraries & set(sys.modules), libraries & set(sys.modules)
market = simulation.simulate_market(firms=40, months=48).market
regimes.compare_designs(market, [(range(400), range(400, 500)), (range(500), range(500, 600))])
evaluation.false_discovery([0.1])
assert libraries <= set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
