"""scikit-learn's estimators as a tree's predictor."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support.trees import FEATURES, make_panel, splits, unguarded

from panelgrove import trees
from panelgrove.errors import InputError


@pytest.fixture(scope="module")
def panel():
    return make_panel(slope=4)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda params: trees.PanelTreeEngine(**params),
        lambda params: trees.PanelForest(2, base_params=params, random_state=0),
        lambda params: trees.BoostedPanelTree(2, base_params=params),
    ],
    ids=["tree", "forest", "boost"],
)
def test_its_ridge_gives_the_model_that_ours_gives(panel, make, weighted):
    X, y = panel
    theirs, ours = (
        make({"predictor": ridge, "max_depth": 1}).fit(X, y, weights=X["c"] if weighted else None)
        for ridge in (Ridge(3.0), trees.RidgeRegressor(3.0))
    )
    np.testing.assert_allclose(theirs.predict(X), ours.predict(X), atol=1e-10)
    assert not np.allclose(theirs.predict(X), Ridge(3.0).fit(X[FEATURES], y).predict(X[FEATURES]))


def test_a_class_takes_its_parameters_and_a_node_shows_its_slopes(panel):
    theirs = unguarded(predictor=Ridge, predictor_params={"alpha": 9.0}, max_depth=0).fit(*panel)
    ours = unguarded(predictor=trees.RidgeRegressor(9.0), max_depth=0).fit(*panel)
    np.testing.assert_allclose(theirs.root_.get_model_weights(), ours.root_.get_model_weights())


def test_a_flexible_regressor_finds_a_real_split_and_not_noise(panel):
    engine = trees.PanelTreeEngine(DecisionTreeRegressor(max_depth=3), max_depth=1, random_state=0)
    assert engine.fit(*panel).root_.split_feature in ("a", "b")
    assert sum(bool(splits(engine.fit(*make_panel(seed)))) for seed in range(30)) <= 3
    assert splits(engine.set_params(significance=None).fit(*make_panel()))


def test_the_trees_seed_is_the_predictors_where_it_has_none(panel):
    given = ExtraTreesRegressor(2, max_depth=2)
    first, second = (
        unguarded(predictor=given, max_depth=0, random_state=1).fit(*panel).predict(panel[0])
        for _ in range(2)
    )
    np.testing.assert_array_equal(first, second)
    assert given.random_state is None
    assert not hasattr(given, "estimators_")


def test_weights_reach_a_pipelines_last_step_or_are_refused(panel):
    X, y = panel
    pipeline = make_pipeline(StandardScaler(), Ridge())
    found = unguarded(predictor=pipeline, max_depth=0).fit(X, y, weights=X["c"]).predict(X)
    x = X[FEATURES].to_numpy()
    np.testing.assert_allclose(found, pipeline.fit(x, y, ridge__sample_weight=X["c"]).predict(x))
    engine = unguarded(predictor=KNeighborsRegressor(), max_depth=0).fit(X, y)
    with pytest.raises(InputError, match="takes no sample_weight"):
        engine.fit(X, y, weights=X["c"])


def test_a_classifiers_leaf_may_hold_one_class(panel):
    X, y = panel
    y = 1.0 * ((y > 0) & (X["a"] >= 0.5))
    engine = unguarded(predictor=LogisticRegression(), max_depth=1, split_thresholds=[0.5])
    probability = engine.fit(X, y, split_features=["a"]).predict_proba(X)
    assert (probability[X["a"] < 0.5] == 0).all()
    assert probability[X["a"] >= 0.5].mean() == pytest.approx(y[X["a"] >= 0.5].mean(), abs=0.01)


def test_saving_is_refused_with_the_reason_and_leaves_no_file(panel, tmp_path):
    with pytest.raises(InputError, match=r"Ridge is .* another library's.* pickles nothing"):
        trees.save_model(unguarded(predictor=Ridge(), max_depth=0).fit(*panel), tmp_path / "t.json")
    assert not list(tmp_path.iterdir())
