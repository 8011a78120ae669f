"""scikit-learn's conventions, over every estimator of `trees` and `regimes`."""

import inspect
import pickle
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.regimes import switching_market, switching_returns
from support.trees import FEATURES, make_panel

from panelgrove import regimes, trees
from panelgrove.errors import InputError

X, Y = make_panel(dates=30, firms=40, slope=6)
UP = (Y > 0).astype(int)
DAYS = switching_returns(600)[0][:, None]
FOLDS = TimeSeriesSplit(2)
HANDLER = trees.DataHandler()
TREE = trees.PanelTreeEngine(max_depth=1, horizon=1)
LOGIT_TREE = clone(TREE).set_params(predictor=trees.RidgeLogitClassifier())
FOREST = trees.PanelForest(2, base_params={"max_depth": 1}, random_state=0, horizon=1)
BOOST = trees.BoostedPanelTree(2, max_depth=1, random_state=0)

# The estimator, its data, the step that may precede it in a Pipeline, and a change that matters.
CASES = {
    "tree": (TREE, X, Y, HANDLER, {"max_depth": 0}),
    "logit tree": (LOGIT_TREE, X, UP, HANDLER, {"max_depth": 0}),
    "forest": (FOREST, X, Y, HANDLER, {"n_estimators": 3}),
    "boost": (BOOST, X, Y, HANDLER, {"learning_rate": 1.0}),
    "handler": (make_pipeline(HANDLER, TREE), X, Y, None, {"paneltreeengine__max_depth": 0}),
    "regimes": (regimes.RegimeModel(n_restarts=1), DAYS, None, StandardScaler(), {"n_states": 3}),
    "logit": (trees.RidgeLogitClassifier(), X[FEATURES], UP, StandardScaler(), {"alpha": 1e4}),
    **{
        kind.__name__: (kind(), X[FEATURES], Y, StandardScaler(), {"fit_intercept": False})
        for kind in (
            trees.RidgeRegressor,
            trees.VolWeightedRidgeRegressor,
            trees.ElasticNetRegressor,
            trees.PLSRegressor,
        )
    },
}


def rows(data, positions):
    return None if data is None else data.take(positions, axis=0)


def test_every_public_estimator_has_a_case():
    public = [getattr(package, name) for package in (trees, regimes) for name in package.__all__]
    estimators = {k for k in public if hasattr(k, "fit") and not inspect.isabstract(k)}
    assert estimators <= {type(case[step]) for case in CASES.values() for step in (0, 3)}


@pytest.mark.parametrize(("model", "x", "y", "before", "change"), CASES.values(), ids=list(CASES))
class TestEveryEstimator:
    def test_a_clone_is_unfitted_and_refits_alike(self, model, x, y, before, change):
        fitted = clone(model).fit(x, y)
        twin = clone(fitted)
        assert repr(twin) == repr(model)
        with pytest.raises((NotFittedError, InputError), match="not fitted"):
            twin.predict(x)
        for other in (twin.fit(x, y), pickle.loads(pickle.dumps(fitted))):
            np.testing.assert_array_equal(other.predict(x), fitted.predict(x))

    def test_cross_validation_is_a_loop_over_the_folds(self, model, x, y, before, change):
        expected = [
            clone(model).fit(rows(x, train), rows(y, train)).score(rows(x, test), rows(y, test))
            for train, test in FOLDS.split(x)
        ]
        found = cross_val_score(model, x, y, cv=FOLDS, error_score="raise")
        assert np.isfinite(found).all()
        np.testing.assert_array_equal(found, expected)

    def test_a_search_sets_its_parameters(self, model, x, y, before, change):
        grid = [{}, {name: [value] for name, value in change.items()}]
        search = GridSearchCV(model, grid, cv=FOLDS, error_score="raise").fit(x, y)
        assert len(set(search.cv_results_["mean_test_score"])) == 2

    def test_a_pipeline_is_its_steps(self, model, x, y, before, change):
        pipeline = make_pipeline(clone(before) if before else "passthrough", clone(model))
        prepared = clone(before).fit_transform(x, y) if before else x
        prepared = prepared[0] if before is HANDLER else prepared
        alone = clone(model).fit(prepared, y)
        np.testing.assert_allclose(pipeline.fit(x, y).predict(x), alone.predict(prepared))
        assert pipeline.score(x, y) == pytest.approx(alone.score(prepared, y))


@pytest.mark.parametrize("name", ["logit tree", "logit"])
def test_classifiers_take_the_scorers_of_classifiers(name):
    model, x, y, *_ = CASES[name]
    fitted = clone(model).fit(x, y)
    assert is_classifier(model) and not is_classifier(TREE)
    expected = metrics.roc_auc_score(y, fitted.predict_proba(x))
    assert metrics.get_scorer("roc_auc")(fitted, x, y) == pytest.approx(expected)
    assert metrics.get_scorer("accuracy")(fitted, x, y) == np.mean(fitted.predict(x) == y)


@pytest.mark.parametrize("model", [TREE, FOREST, BOOST], ids=["tree", "forest", "boost"])
def test_a_pipeline_of_polars_hands_on_weights_and_scores_the_labelled_rows(model):
    frame, y = pl.from_pandas(X), pl.from_pandas(Y.mask(Y > 1.5))
    handler = trees.DataHandler(min_obs=3)
    pipeline = make_pipeline(clone(handler), clone(model))
    pipeline.fit(frame, y, datahandler__ret_series_for_vol=y)
    prepared, _, weights = handler.fit_transform(frame, y, ret_series_for_vol=y)
    expected = clone(model).fit(prepared, y, weights=weights).predict(prepared)
    np.testing.assert_array_equal(pipeline.predict(frame), expected)
    known = y.is_not_null().to_numpy()
    assert pipeline.score(frame, y) == metrics.r2_score(y.drop_nulls(), expected[known])
    assert np.isfinite(cross_val_score(pipeline, frame, y, cv=FOLDS, error_score="raise")).all()


def test_a_regime_models_score_is_hmmlearns_likelihood_from_the_long_run():
    model = regimes.RegimeModel().fit(DAYS[:400])
    oracle = model.to_hmmlearn()
    oracle.startprob_ = oracle.get_stationary_distribution()
    assert model.score(DAYS[400:]) == pytest.approx(oracle.score(DAYS[400:]) / 200)
    np.testing.assert_allclose(
        model.transform(DAYS[400:])[-1], oracle.predict_proba(DAYS[400:])[-1]
    )


def test_regimes_are_features_in_a_pipeline_and_do_not_look_ahead():
    pipeline = make_pipeline(regimes.RegimeModel(), Ridge()).fit(DAYS[:399], abs(DAYS[1:400, 0]))
    whole = pipeline.predict(DAYS[400:])
    assert whole.std() > 0
    np.testing.assert_allclose(pipeline.predict(DAYS[400:450]), whole[:50])


@pytest.mark.parametrize("model", [TREE, FOREST, BOOST], ids=["tree", "forest", "boost"])
def test_fitted_trees_show_and_plot_their_variables_as_text(model):
    odd = "<b>$a^$&"
    shown = clone(model)._repr_mimebundle_()["text/html"]
    assert type(model).__name__ in shown
    fitted = clone(model).fit(X.rename(columns={"a": odd}), Y, split_features=[odd])
    page = ElementTree.fromstring(f"<div>{fitted._repr_mimebundle_()['text/html']}</div>")
    assert odd in "".join(page.itertext())
    figure, axes = fitted.plot()
    figure.canvas.draw()
    assert any(odd in text.get_text() for text in [*axes.texts, *axes.get_yticklabels()])
    plt.close(figure)


def test_regimes_show_their_verdict_and_plot_their_probabilities():
    model = regimes.RegimeModel().fit(DAYS)
    assert "states separate" in model._repr_html_()
    np.testing.assert_array_equal(
        model.plot(DAYS)[1].lines[0].get_ydata(), model.filter(DAYS)[:, 1]
    )
    result = regimes.compare_designs(switching_market(), FOLDS, estimators={"ridge": Ridge()})
    assert "of 2 folds" in result._repr_html_() and "rmse_mean" in result._repr_html_()
    last = result.probabilities.filter(fold=1, part="validation")["p_volatile"]
    np.testing.assert_array_equal(result.plot()[1].lines[1].get_ydata(), last)
    plt.close("all")
