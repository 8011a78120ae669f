"""Sharpe ratios of nodes, and the scores of predictions from anywhere."""

from importlib.metadata import version

import numpy as np
import pytest
from sklearn.metrics import mean_squared_error, r2_score
from support.trees import FEATURES, class_score, make_panel, portfolio, unguarded

import panelgrove
from panelgrove import trees
from panelgrove.errors import InputError


def sharpe(prediction, X, y, periods):
    returns = portfolio(prediction, y.to_numpy(), X["date"].to_numpy())
    return returns.mean() / returns.std() * np.sqrt(periods)


@pytest.fixture(scope="module")
def engine():
    criterion = trees.MeanVarianceCriterion(annualization=52)
    return unguarded(criterion=criterion, max_depth=2).fit(*make_panel(slope=4))


def test_a_mean_variance_node_holds_its_sharpe_ratio(engine):
    X, y = make_panel(slope=4)
    for node in engine.get_all_nodes():
        own = X.iloc[node.get_samples()]
        expected = sharpe(node.predictor.predict(own[FEATURES]), own, y[own.index], 52)
        assert node.metrics["sharpe"] == pytest.approx(expected)
        assert node.to_dict()["Predictability_Score"] == node.metrics["sharpe"]
    assert "sharpe=" in trees.NodeReporter(engine).print_tree()


def test_sharpe_is_evaluated_and_tuned_on(engine):
    X, y = make_panel(seed=1, slope=4)
    whole = sharpe(engine.predict(X), X, y, 52)
    alone = sharpe(engine.root_.predictor.predict(X[FEATURES]), X, y, 52)
    root = engine.evaluate(X, y, metrics=["sharpe"]).per_node_df.iloc[0]
    assert (root["oos_sharpe"], root["subtree_oos_sharpe"]) == pytest.approx((alone, whole))
    alpha, curve = engine.tune_ccp_alpha(X, y, "sharpe")
    assert curve["oos_sharpe"].iloc[[0, -1]].tolist() == pytest.approx([whole, alone])
    assert alpha == curve["ccp_alpha"][curve["oos_sharpe"].idxmax()]

    pooled = unguarded(max_depth=0).fit(*make_panel(slope=4)).evaluate(X, y, metrics=["sharpe"])
    assert pooled.per_node_metrics[0]["oos_sharpe"] == pytest.approx(alone / np.sqrt(52))


def test_sharpe_needs_dates(engine):
    X, y = make_panel()
    assert engine.evaluate(X[FEATURES], y, metrics=["r2", "sharpe"]).metrics == ("r2",)
    with pytest.raises(InputError, match="each row's date"):
        engine.tune_ccp_alpha(X[FEATURES], y, "sharpe")


def test_predictions_are_scored_as_scikit_learn_scores_them():
    X, y = make_panel(slope=4)
    assert trees.evaluate_regression(y, X["b"], X["c"]) == pytest.approx(
        {
            "r2": r2_score(y, X["b"], sample_weight=X["c"]),
            "mse": mean_squared_error(y, X["b"], sample_weight=X["c"]),
            "n_samples": len(y),
        }
    )
    cut = {name: class_score(name, y > 0, X["b"] - 0.2) for name in ("precision", "f1")}
    ranked = {name: class_score(name, y > 0, X["b"]) for name in ("auc", "logloss")}
    found = trees.evaluate_classification(y > 0, X["b"], threshold=0.7)
    assert found == pytest.approx(cut | ranked | {"n_samples": len(y)})


@pytest.mark.parametrize(
    ("score", "arguments", "message"),
    [
        (trees.evaluate_regression, ([1, 2], [1]), "do not align"),
        (trees.evaluate_regression, ([1, 2], [1, np.nan]), "finite"),
        (trees.evaluate_regression, ([1, 2], [1, 2], [1, -1]), "negative"),
        (trees.evaluate_classification, ([1, 2], [0.1, 0.2]), "0 and 1"),
    ],
)
def test_predictions_that_cannot_be_scored_are_refused(score, arguments, message):
    with pytest.raises(InputError, match=message):
        score(*arguments)


def test_a_regression_has_no_probabilities(engine):
    X, y = make_panel()
    for model in (engine, trees.PanelForest(2).fit(X, y)):
        with pytest.raises(AttributeError, match="Call predict"):
            model.predict_proba(X)


def test_the_version_is_the_installed_one():
    assert trees.__version__ == panelgrove.__version__ == version("panelgrove")
    assert not hasattr(panelgrove, "__release__")
