import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from support.trees import FEATURES, make_panel, splits, unguarded

from panelgrove import trees
from panelgrove.errors import InputError
from panelgrove.trees.data.overlap import draw_dates
from panelgrove.trees.data.regression_matrix import read_matrix


@pytest.fixture(scope="module")
def panel():
    return make_panel(dates=60, slope=4)


def draws(forest, dates):
    generators = np.random.default_rng(forest.random_state).spawn(forest.n_estimators)
    return [draw_dates(dates, forest.block_size, rng) for rng in generators]


def test_a_forest_is_the_mean_of_trees_grown_on_bootstraps_of_blocks(panel):
    X, y = panel
    forest = trees.PanelForest(4, None, block_size=6, random_state=0, horizon=3).fit(X, y)
    fits, unseen = [], []
    for tree, drawn in zip(forest.trees_, draws(forest, 60), strict=True):
        assert drawn.sum() == 60
        assert (drawn.reshape(10, 6) == drawn[::6, None]).all()
        rows = np.repeat(np.arange(len(X)), drawn[X["date"]])
        alone = unguarded().fit(X.iloc[rows], y.iloc[rows])
        assert splits(tree) == splits(alone)
        fits.append(alone.predict(X))
        distance = np.abs(np.arange(60)[:, None] - np.flatnonzero(drawn)).min(axis=1)
        unseen.append(distance[X["date"]] >= 3)
    np.testing.assert_allclose(forest.predict(X), np.mean(fits, axis=0), atol=1e-10)
    out_of_bag = pd.DataFrame(np.where(unseen, fits, np.nan)).mean().dropna()
    assert forest.oob_score_ == pytest.approx(r2_score(y[out_of_bag.index], out_of_bag))


def test_overlapping_noise_scores_out_of_bag_only_if_it_is_not_purged():
    X, _ = make_panel(dates=240, firms=30)
    rng = np.random.default_rng(0)
    y = np.convolve(rng.standard_normal(245), np.ones(6), "valid")[X["date"]]
    params = {"max_depth": 8, "min_samples": 30, "split_thresholds": "adaptive"}
    params["criterion"] = trees.LossReductionCriterion()

    def score(horizon):
        forest = trees.PanelForest(6, block_size=6, base_params=params, random_state=0)
        forest.set_params(horizon=horizon).fit(X, y, ["a"], split_features=["date"])
        return forest.oob_score_

    assert score(1) > score(6) + 0.1
    assert max(score(6), score(None)) < 0


@pytest.mark.parametrize(
    ("metric", "aggregation"),
    [("train_r2", "train"), ("oof_r2", "train"), ("rank_ic", "train"), ("rank_ic", "oof")],
)
def test_membership_finds_the_predictable_half(panel, metric, aggregation):
    X, y = panel
    forest = trees.PanelForest(10, None, base_params={"max_depth": 1}, random_state=0)
    forest.set_params(regime_metric=metric, regime_aggregation=aggregation)
    membership = forest.fit(X, y).regime_membership(X)
    assert membership[X["a"] > 0.7].mean() > 0.9
    assert membership[X["a"] < 0.3].mean() < 0.1


def test_a_leaf_with_no_skill_out_of_bag_is_not_high():
    X, y = make_panel(dates=60)
    assert trees.PanelForest(20, random_state=0).fit(X, y).regime_membership(X).mean() < 0.1


def test_a_low_log_loss_is_the_good_one(panel):
    X, y = panel
    params = {"criterion": trees.ClassificationCriterion("logloss"), "max_depth": 1}
    forest = trees.PanelForest(5, None, base_params=params, random_state=0).fit(X, y > 0)
    assert forest.regime_membership(X)[X["a"] > 0.7].mean() > 0.9
    assert -np.log(2) < forest.oob_score_ < 0
    assert 0 < forest.predict_proba(X).min() < forest.predict_proba(X).max() < 1


def test_coassociation_is_the_share_of_shared_leaves_and_is_refused_when_too_large():
    X, y = make_panel(dates=12)
    forest = trees.PanelForest(6, random_state=0).fit(X, y)
    leaves = [tree.predict_leaves(X) for tree in forest.trees_]
    expected = np.mean([ids[:, None] == ids for ids in leaves], axis=0)
    np.testing.assert_array_equal(forest.coassociation_matrix(), expected)
    np.testing.assert_array_equal(forest.coassociation_matrix(X[:9]), expected[:9, :9])
    with pytest.raises(InputError, match="fewer rows"):
        forest.coassociation_matrix(pd.DataFrame(index=range(3_000_000)))


def test_coassociation_keeps_within_slurms_memory(monkeypatch):
    X, y = make_panel(dates=12)
    forest = trees.PanelForest(2, random_state=0).fit(X, y)
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    with pytest.raises(InputError, match="fewer rows"):
        forest.coassociation_matrix()


def test_members_do_not_depend_on_how_many_are_grown(panel):
    matrix = read_matrix(*panel, FEATURES, None, None, None)
    few, more = (trees.PanelForest(n, random_state=0).fit_matrix(matrix).trees for n in (2, 5))
    for tree, same in zip(few, more[:2], strict=True):
        np.testing.assert_array_equal(tree.predict(panel[0]), same.predict(panel[0]))


def test_boosting_fits_each_tree_to_the_residual_from_zero(panel):
    X, y = panel
    booster, fit = trees.BoostedPanelTree(4, learning_rate=0.3).fit(X, y + 1), 0
    start, *norms = booster.residual_norms_
    assert start == pytest.approx(np.linalg.norm(y + 1))
    assert len(norms) == 4
    for norm in norms:
        fit = fit + 0.3 * unguarded(max_depth=2).fit(X, y + 1 - fit).predict(X)
        assert norm == pytest.approx(np.linalg.norm(y + 1 - fit))
    np.testing.assert_allclose(booster.predict(X), fit, atol=1e-10)


def test_boosting_subsamples_blocks_of_dates(panel):
    booster = trees.BoostedPanelTree(2, subsample=0.3, block_size=12, random_state=0).fit(*panel)
    assert [tree.root_.n_samples for tree in booster.trees_] == [2 * 12 * 60] * 2


@pytest.mark.parametrize("kind", trees.CriterionBase.__subclasses__()[:6])
def test_every_criterion_works_in_both_ensembles(panel, kind):
    X, y = panel
    y = (y > 0) * 1.0 if kind is trees.ClassificationCriterion else y
    params = {"criterion": kind(), "max_depth": 1}
    for model in (
        trees.PanelForest(3, base_params=params, random_state=0),
        trees.BoostedPanelTree(3, 0.9, 1, criterion=kind()),
    ):
        assert r2_score(y, model.fit(X, y).predict(X)) > 0.08
        assert all(splits(tree) for tree in model.trees_)


def test_bad_ensembles_are_refused(panel):
    X, y = panel
    with pytest.raises(InputError, match="max_dept"):
        trees.PanelForest(base_params={"max_dept": 2}).fit(X, y)
    with pytest.raises(InputError, match="not classes"):
        trees.BoostedPanelTree(base_params={"predictor": trees.RidgeLogitClassifier}).fit(X, y > 0)
