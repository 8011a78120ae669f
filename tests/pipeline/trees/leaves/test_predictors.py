import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge

from panelgrove import trees
from panelgrove.errors import InputError


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((400, 6)) @ rng.standard_normal((6, 6)) + 5
    y = 30 + x[:, 0] - 0.5 * x[:, 1] + rng.standard_normal(400)
    return x, y, rng.uniform(0.1, 3, 400)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", [trees.RidgeRegressor, trees.VolWeightedRidgeRegressor])
def test_ridge_centres_on_weighted_means_and_leaves_the_intercept_free(data, kind, intercept):
    ours, theirs = kind(500.0, intercept).fit(*data), Ridge(500.0, fit_intercept=intercept)
    theirs.fit(*data)
    np.testing.assert_allclose(ours.get_coefficients(), theirs.coef_, rtol=1e-9)
    assert ours.get_intercept() == pytest.approx(theirs.intercept_)


def test_unpenalised_ridge_copes_with_constant_and_repeated_columns(data):
    x, y, _ = data
    wide = np.column_stack([x, x[:, 0], np.full(len(x), 0.1)])
    expected = Ridge(0).fit(x, y).predict(x)
    np.testing.assert_allclose(trees.RidgeRegressor(0).fit(wide, y).predict(wide), expected, 1e-6)


@pytest.mark.parametrize("l1_ratio", [0.2, 1.0])
def test_elastic_net_is_scikit_learns(data, l1_ratio):
    ours = trees.ElasticNetRegressor(0.2, l1_ratio, 100_000, 1e-12).fit(*data)
    theirs = ElasticNet(0.2, l1_ratio=l1_ratio, tol=1e-12, max_iter=100_000).fit(*data)
    np.testing.assert_allclose(ours.coefficients, [theirs.intercept_, *theirs.coef_], atol=1e-7)


def test_elastic_nets_default_penalty_scales_with_the_label(data):
    x, y, _ = data
    large, small = (trees.ElasticNetRegressor().fit(x, y * scale).coef_ for scale in (1, 1e-3))
    assert abs(large[0]) > 0.5
    np.testing.assert_allclose(small * 1e3, large, atol=1e-9)


@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize("components", [1, 3, 6])
def test_pls_is_scikit_learns_and_weights_count_as_repeats(data, components, scale):
    x, y, _ = data
    repeats = np.arange(len(y)) % 3 + 1
    theirs = PLSRegression(components, scale=scale).fit(x.repeat(repeats, 0), y.repeat(repeats))
    ours = trees.PLSRegressor(components, scale=scale).fit(x, y, repeats)
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), rtol=1e-8)


@pytest.mark.parametrize("intercept", [True, False])
def test_logit_is_scikit_learns(data, intercept):
    x, y, weights = data
    classes = y > np.quantile(y, 0.8)
    theirs = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-12, fit_intercept=intercept)
    theirs.fit(x, classes, weights)
    ours = trees.RidgeLogitClassifier(5.0, fit_intercept=intercept).fit(x, classes, weights)
    np.testing.assert_allclose(ours.predict_proba(x), theirs.predict_proba(x)[:, 1], atol=1e-8)
    np.testing.assert_array_equal(ours.predict(x), theirs.predict(x))


def test_logit_fits_a_sample_of_one_class(data):
    x, y, _ = data
    assert trees.RidgeLogitClassifier().fit(x, np.ones(len(y))).predict_proba(x).min() > 0.999


def test_bad_input_is_refused(data):
    x, y, weights = data
    with pytest.raises(InputError, match="do not align"):
        trees.RidgeRegressor().fit(x, y[1:])
    with pytest.raises(InputError, match="negative"):
        trees.RidgeRegressor().fit(x, y, -weights)
    with pytest.raises(InputError, match="0 and 1"):
        trees.RidgeLogitClassifier().fit(x, y)
    with pytest.raises(InputError, match="alpha"):
        trees.RidgeRegressor(-1).fit(x, y)
