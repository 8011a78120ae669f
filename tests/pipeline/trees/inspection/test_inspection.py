"""Pruning, evaluation, the mosaic and the reports of a fitted tree."""

import copy

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import r2_score
from support.trees import FEATURES, class_score, make_panel, mean_ic, splits, unguarded

from panelgrove import trees
from panelgrove.trees.metrics import pooled


@pytest.fixture
def engine():
    return unguarded(criterion=trees.LossReductionCriterion()).fit(*make_panel(0, slope=4))


@pytest.fixture(scope="module")
def later():
    return make_panel(1, slope=4)


def test_each_alpha_of_the_path_is_where_a_subtree_stops_paying(engine):
    path = engine.cost_complexity_pruning_path()
    assert (path["n_leaves"][0], path["n_leaves"][-1]) == (len(engine.get_leaves()), 1)
    costs = -np.diff(path["total_scores"]) / -np.diff(path["n_leaves"])
    np.testing.assert_allclose(path["ccp_alphas"][1:], costs)
    for step, alpha in enumerate(path["ccp_alphas"][1:], start=1):
        for factor, leaves in ((0.999, path["n_leaves"][step - 1]), (1, path["n_leaves"][step])):
            assert len(copy.deepcopy(engine).prune(alpha * factor).get_leaves()) == leaves


def test_tuning_scores_the_pruned_trees_predictions_and_prunes_the_noise(engine, later):
    X, y = later
    best, curve = engine.tune_ccp_alpha(X, y)
    for alpha, score in zip(curve["ccp_alpha"], curve["oos_r2"], strict=True):
        assert score == pytest.approx(r2_score(y, copy.deepcopy(engine).prune(alpha).predict(X)))
    assert splits(engine.prune(best)) == [(0, "a", 0.5)]


def test_tuning_prefers_the_smaller_tree_on_a_tie(engine, later):
    for node in engine.get_all_nodes():
        node.predictor = engine.root_.predictor
    assert engine.prune(engine.tune_ccp_alpha(*later, metric="rank_ic")[0]).root_.is_leaf


def test_evaluate_reports_a_nodes_own_model_and_its_subtree_apart(engine, later):
    X, y = later
    weights = np.linspace(0.5, 2, len(y))
    result = engine.evaluate(X, y, "date", weights=weights)
    table, paths = result.per_node_df.set_index("node_id"), engine.predict_node_path(X)
    for node in engine.get_all_nodes()[:4]:
        rows = np.array([node.node_id in path for path in paths])
        own, below = node.predictor.predict(X[FEATURES][rows]), engine.predict(X)[rows]
        found, label, dates = table.loc[node.node_id], y[rows].to_numpy(), X["date"][rows].values
        assert found["n_oos"] == rows.sum()
        for prefix, fit in (("", own), ("subtree_", below)):
            r2 = r2_score(label, fit, sample_weight=weights[rows])
            assert found[f"{prefix}oos_r2"] == pytest.approx(r2)
            assert found[f"{prefix}oos_rank_ic_mean"] == pytest.approx(mean_ic(fit, label, dates))
    left, right = (table.loc[child.node_id, "oos_r2"] for child in engine.root_.children)
    assert table.loc[0, "delta_oos_r2"] == pytest.approx(left - right)


def test_evaluate_with_empty_nodes_no_dates_and_polars(engine, later):
    X, y = later
    few = X["a"] < 0.2
    result = engine.evaluate(pl.from_pandas(X[few].drop(columns="date")), y[few].to_numpy())
    assert result.metrics == ("r2",)
    empty = result.per_node_df.filter(pl.col("node_id") == engine.root_.right.node_id)
    assert empty.select("n_oos", "oos_r2").row(0) == (0, None)


@pytest.mark.parametrize("metric", ["precision", "f1", "auc", "logloss"])
def test_classification_metrics_with_tied_probabilities(metric):
    rng = np.random.default_rng(0)
    probability = rng.integers(1, 10, 300) / 10
    label = 1.0 * (rng.random(300) < probability)
    found = pooled(label, probability, np.ones(300)).score(metric)
    assert found[0] == pytest.approx(class_score(metric, label, probability))


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [
        ("r2", r2_score),
        ("rank_ic", lambda y, fit: mean_ic(fit, y, np.zeros(len(y)))),
        ("ic", lambda y, fit: np.corrcoef(y, fit)[0, 1]),
        ("mean", lambda y, fit: y.mean()),
        ("median", lambda y, fit: np.median(y)),
        ("std", lambda y, fit: y.std(ddof=1)),
    ],
)
def test_the_mosaic_scores_the_fitted_models_and_leaves_small_cells_empty(engine, metric, oracle):
    X, y = make_panel(1, dates=5, slope=4)
    mosaic = trees.MosaicVisualizer(engine).build_mosaic(X, y, metric=metric)
    leaves, fit = engine.predict_leaves(X), engine.predict(X)
    assert 0 < mosaic.isna().sum().sum() < mosaic.size
    for (leaf, date), found in mosaic.stack(future_stack=True).items():
        cell = (leaves == leaf) & (X["date"] == date).to_numpy()
        expected = oracle(y.to_numpy()[cell], fit[cell]) if cell.sum() >= 5 else np.nan
        assert found == pytest.approx(expected, nan_ok=True)


def test_a_classifier_predicts_classes_and_probabilities():
    X, y = make_panel(slope=6)
    criterion, y = trees.ClassificationCriterion("auc"), y > 0
    engine = trees.PanelTreeEngine(trees.RidgeLogitClassifier(), criterion).fit(X, y)
    np.testing.assert_array_equal(engine.predict(X), engine.predict_proba(X) >= 0.5)
    root = engine.evaluate(X, y, metrics=["auc"]).per_node_metrics[0]
    assert root["oos_auc"] == pytest.approx(engine.get_node_report()["Predictability_Score"][0])
    assert root["subtree_oos_auc"] == pytest.approx(class_score("auc", y, engine.predict_proba(X)))


@pytest.mark.parametrize("name", ['"x" \\ <b> & $_$', "^a.*$"])
def test_every_form_of_the_tree_shows_a_name_as_text(later, name, tmp_path):
    X, y = pl.from_pandas(later[0]).rename({"a": name}), later[1].to_numpy()
    engine = trees.PanelTreeEngine(max_depth=1, criterion=trees.LossReductionCriterion()).fit(X, y)
    reporter, options = trees.NodeReporter(engine), {"evaluation": engine.evaluate(X, y)}
    assert reporter.leaf_summary()["Rule"].to_list() == [
        f"root & {name} {s} 0.5" for s in ("<", ">=")
    ]
    lines = reporter.print_tree(show_child_diff=True, **options).splitlines()
    assert lines[0].startswith(f"[Node 0] {name} < 0.5")
    assert [line[:3] for line in lines[1:]] == ["│ ↳", "├──", "└──"]
    dot = reporter.to_graphviz(**options)
    assert dot.count("->") == 2
    assert all(line.replace('\\"', "").count('"') % 2 == 0 for line in dot.splitlines())
    _, axes = reporter.plot_tree(save_path=tmp_path / "tree.png", **options)
    assert name in axes.texts[0].get_text()
    plt.close("all")


def test_the_mosaic_plot_is_centred_on_no_skill(engine, later, tmp_path):
    viz = trees.MosaicVisualizer(engine)
    mosaic = viz.build_mosaic(pl.from_pandas(later[0]), later[1].to_numpy())
    _, axes = viz.plot_mosaic(mosaic, save_path=tmp_path / "output" / "mosaic.png")
    assert axes.images[0].get_array().shape == (len(engine.get_leaves()), 40)
    assert sum(axes.images[0].get_clim()) == 0
    assert (tmp_path / "output" / "mosaic.png").exists()
    plt.close("all")


def test_layout():
    places = trees.tree_layout([4, 0, 1, 2, 3], [0, None, 0, 1, 1])
    assert places == {2: (0, 2), 3: (1, 2), 1: (0.5, 1), 4: (2, 1), 0: (1.25, 0)}
