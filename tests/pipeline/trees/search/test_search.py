"""The fast paths against a search that refits every candidate with scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from support.trees import (
    FEATURES,
    brute_force,
    class_score,
    make_panel,
    mean_ic,
    portfolio,
    splits,
    unguarded,
)

from panelgrove import trees
from panelgrove.trees.data.regression_matrix import read_matrix
from panelgrove.trees.search.crossing import Binned
from panelgrove.trees.search.gram import left_grams


def ridge(x, y, w):
    return Ridge(1.0).fit(x, y, w).predict(x)


def r2(side):
    return r2_score(side[0], side[1], sample_weight=side[2])


def balance(left, right):
    return min(len(left[0]), len(right[0])) / (len(left[0]) + len(right[0]))


def r2_diff(parent, left, right):
    return abs(r2(left) - r2(right))


def weighted_r2_diff(parent, left, right):
    adjusted = [1 - (1 - r2(s)) * (len(s[0]) - 1) / (len(s[0]) - 5) for s in (left, right)]
    spare, share = min(len(left[0]), len(right[0])) - 1, balance(left, right)
    return abs(adjusted[0] - adjusted[1]) * share * spare / (spare + 200) * (share >= 0.35)


def loss_reduction(parent, left, right):
    errors = [w @ (y - fit) ** 2 for y, fit, w, _ in (parent, left, right)]
    return errors[0] - errors[1] - errors[2]


def rank_ic_diff(parent, left, right):
    return abs(np.subtract(*(mean_ic(fit, y, dates) for y, fit, _, dates in (left, right))))


def mean_variance(parent, left, right):
    returns = pd.concat([portfolio(fit, y, d) for y, fit, _, d in (left, right)], axis=1).dropna()
    means = returns.mean().to_numpy()
    return np.sqrt(12 * means @ np.linalg.inv(returns.cov() + 1e-6 * np.eye(2)) @ means)


def fixed(values):
    return 0.3, 0.5, 0.7


def adaptive(values):
    return np.unique(np.quantile(values, [0.25, 0.5, 0.75]))


def assert_same(engine, expected, rel=1e-7):
    assert expected
    assert splits(engine) == [split[:3] for split in expected]
    scores = [node.split_score for node in engine.root_.walk() if not node.is_leaf]
    assert scores == pytest.approx([split[3] for split in expected], rel=rel)


MOMENT_CRITERIA = [
    (trees.R2DiffCriterion(), r2_diff),
    (trees.R2DiffCriterion(True), lambda p, *sides: r2_diff(p, *sides) * balance(*sides)),
    (trees.WeightedR2DiffCriterion(True, 200, True, 0.35), weighted_r2_diff),
    (trees.LossReductionCriterion(), loss_reduction),
]


@pytest.mark.parametrize("seed", range(12))
def test_ridge_trees_on_random_panels(seed):
    rng = np.random.default_rng(seed)
    X, y = make_panel(seed, rng.integers(10, 60), rng.integers(40, 200), rng.uniform(0, 3))
    X["c"] = X["c"].round(seed % 3)
    weights = rng.uniform(0.2, 2, len(y)) if seed % 2 else np.ones(len(y))
    (criterion, score), least = MOMENT_CRITERIA[seed // 3], int(rng.integers(30, 90))
    thresholds = "adaptive" if seed % 3 == 1 else None
    engine = unguarded(criterion=criterion, min_samples=least, split_thresholds=thresholds)
    engine.fit(X, y + 100, FEATURES, weights)
    cuts = adaptive if thresholds else fixed
    assert_same(engine, brute_force(X, y + 100, weights, ridge, score, cuts, 3, least))


@pytest.mark.parametrize(
    ("criterion", "score"),
    [(trees.RankICDiffCriterion(), rank_ic_diff), (trees.MeanVarianceCriterion(), mean_variance)],
)
def test_criteria_that_work_by_date(criterion, score):
    X, y = make_panel(1, dates=8, firms=80, slope=3)
    X, y = X.sample(frac=0.9, random_state=0), y.round(1)
    y = y[X.index]
    engine = unguarded(criterion=criterion, max_depth=2, min_samples=60).fit(X, y, FEATURES)
    assert_same(engine, brute_force(X, y, np.ones(len(y)), ridge, score, fixed, 2, 60))


def logit(x, y, w):
    model = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-10)
    return model.fit(x, y, w).predict_proba(x)[:, 1]


@pytest.mark.parametrize("metric", ["precision", "f1", "auc", "logloss"])
def test_logit_trees(metric):
    X, y = make_panel(2, dates=15, slope=8)
    y, weights = (y > 0).astype(float), np.random.default_rng(0).uniform(0.5, 2, len(y))

    def score(parent, left, right):
        return abs(class_score(metric, *left[:2]) - class_score(metric, *right[:2]))

    criterion = trees.ClassificationCriterion(metric)
    engine = unguarded(predictor=trees.RidgeLogitClassifier, criterion=criterion, max_depth=2)
    engine.fit(X, y, FEATURES, weights)
    assert_same(engine, brute_force(X, y, weights, logit, score, fixed, 2, 100), rel=1e-4)


class OwnRidge(trees.SelfDefinedPredictor):
    def fit(self, X, y, weights=None):
        self.model = Ridge(1.0).fit(X, y, weights)
        return self

    def predict(self, X):
        return self.model.predict(X)


class Halved(trees.RidgeRegressor):
    def predict(self, X):
        return super().predict(X) / 2


@pytest.mark.parametrize(
    ("predictor", "fit"),
    [
        (OwnRidge(), ridge),
        (Halved(), lambda x, y, w: ridge(x, y, w) / 2),
        (trees.PLSRegressor(1), lambda x, y, w: PLSRegression(1).fit(x, y).predict(x)),
        (
            trees.RidgeRegressor(fit_intercept=False),
            lambda x, y, w: Ridge(1.0, fit_intercept=False).fit(x, y).predict(x),
        ),
        (
            trees.ElasticNetRegressor(0.01, tol=1e-12),
            lambda x, y, w: ElasticNet(0.01, tol=1e-12).fit(x, y).predict(x),
        ),
    ],
)
def test_other_predictors(predictor, fit):
    X, y = make_panel(3, dates=15, slope=3)
    criterion = trees.LossReductionCriterion()
    engine = unguarded(predictor=predictor, criterion=criterion, max_depth=2).fit(X, y, FEATURES)
    assert_same(engine, brute_force(X, y, np.ones(len(y)), fit, loss_reduction, fixed, 2, 100))


def test_processes_give_the_tree_that_threads_give():
    X, y = make_panel(3, dates=10, slope=3)
    grown = [
        unguarded(n_jobs=2, parallel_backend=backend, max_depth=1).fit(X, y, FEATURES)
        for backend in ("threads", "processes")
    ]
    np.testing.assert_array_equal(*(engine.predict(X) for engine in grown))


def test_crossed_variables_of_unequal_sizes_with_repeated_rows():
    X, y = make_panel(dates=200, firms=100)
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.5, 2, len(y))
    matrix = read_matrix(X, y, FEATURES, weights, None, None)
    rows = np.sort(rng.integers(0, len(y), 30_000))
    variables = [
        Binned(str(size), np.arange(size), rng.integers(0, size + 1, len(y), np.uint8)[rows])
        for size in (1, 3, 2, 4, 1)
    ]
    sides = [rows[v.bins <= cut] for v in variables for cut in range(len(v.thresholds))]
    expected = [matrix.z[side].T @ (matrix.z[side] * weights[side, None]) for side in sides]
    np.testing.assert_allclose(left_grams(matrix, rows, variables, slice(None)), expected, 1e-9)


@pytest.mark.parametrize("regressors", [1, 2, 6, 7, 14, 31])
@pytest.mark.parametrize("weighted", [False, True])
def test_gram_matrices_of_widths_on_both_sides_of_a_vector(regressors, weighted):
    rng = np.random.default_rng(regressors)
    X = pd.DataFrame(rng.random((1500, regressors))).add_prefix("x")
    weights = rng.uniform(0.5, 2, len(X)) if weighted else np.ones(len(X))
    matrix = read_matrix(X, rng.normal(size=len(X)), None, weights, None, None)
    rows = np.arange(len(X))
    variables = [Binned(name, np.arange(3), rng.integers(0, 4, len(X), np.uint8)) for name in "ab"]
    sides = [v.bins <= cut for v in variables for cut in range(3)]
    expected = [matrix.z[side].T @ (matrix.z[side] * weights[side, None]) for side in sides]
    found = left_grams(matrix, rows, variables, slice(None))
    np.testing.assert_allclose(found, expected, atol=1e-10)


def test_a_criterion_of_ones_own():
    class Lopsided(trees.CriterionBase):
        def calculate_score(self, left_metrics, right_metrics):
            return left_metrics["mse"] / right_metrics["mse"]

    X, y = make_panel()
    engine = unguarded(criterion=Lopsided(), max_depth=1).fit(X, y * (1 + 4 * (X["d"] < 0.7)))
    assert splits(engine) == [(0, "d", 0.7)]
