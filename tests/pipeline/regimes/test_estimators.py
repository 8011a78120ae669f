import numpy as np
import pytest
from sklearn import ensemble, linear_model

from panelgrove.regimes.estimators import GradientBoosting, Ridge


def sample(rows, width, seed):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(4, (rows, width))
    return x, np.sin(x[:, 0]) + x[:, -1] * (x[:, 0] > 0) + rng.standard_normal(rows)


def test_ridge_is_scikit_learns():
    x, y = sample(200, 5, 0)
    x[:, 2] = 3
    expected = linear_model.Ridge(alpha=1.0).fit(x[:150], y[:150]).predict(x)
    np.testing.assert_allclose(Ridge().fit(x[:150], y[:150]).predict(x), expected, atol=1e-12)


@pytest.mark.parametrize("rows", [20, 700])
@pytest.mark.parametrize("seed", range(2))
def test_boosting_fits_its_training_rows_as_scikit_learn_does(rows, seed):
    x, y = sample(rows, 6, seed)
    x[:, 1], x[:, 2] = x[:, 1].round(), 1.0
    # A probability that saturates, so that many values are within float32's reach of each other.
    x[:, 3] = 1 / (1 + np.exp(-20 * x[:, 3]))
    ours = GradientBoosting().fit(x, y)
    oracle = ensemble.GradientBoostingRegressor(random_state=0).fit(x, y)
    np.testing.assert_allclose(ours.predict(x), oracle.predict(x), atol=1e-9)
    # Features that cut a small node alike are tied, and scikit-learn draws among them.
    slack = 0.01 if rows > 100 else 0.15
    np.testing.assert_allclose(ours.feature_importances_, oracle.feature_importances_, atol=slack)


@pytest.mark.parametrize(("width", "depth"), [(1, 3), (4, 1)])
def test_without_ties_boosting_also_agrees_on_new_rows(width, depth):
    x, y = sample(900, width, 3)
    shape = {"n_estimators": 30, "max_depth": depth}
    ours = GradientBoosting(**shape).fit(x[:600], y[:600])
    oracle = ensemble.GradientBoostingRegressor(**shape).fit(x[:600], y[:600])
    np.testing.assert_allclose(ours.predict(x[600:]), oracle.predict(x[600:]), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, oracle.feature_importances_, atol=1e-9)


def test_ties_go_to_the_first_feature():
    x, y = sample(300, 1, 0)
    model = GradientBoosting().fit(np.hstack([x, -x]), y)
    np.testing.assert_array_equal(model.feature_importances_, [1, 0])


def test_a_constant_target_grows_nothing():
    x, _ = sample(50, 3, 0)
    model = GradientBoosting().fit(x, np.full(50, 2.0))
    np.testing.assert_array_equal(model.predict(x), 2)
    np.testing.assert_array_equal(model.feature_importances_, 0)
