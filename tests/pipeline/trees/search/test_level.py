"""The level is the tree's, on returns with real faults. Each rule is also shown to be needed."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from support.trees import FEATURES, make_panel, splits

from panelgrove import trees
from panelgrove.trees.data.regression_matrix import read_matrix
from panelgrove.trees.search import max_t
from panelgrove.trees.search.gram import gram
from panelgrove.trees.search.main_effects import MainEffects

RUNS = 40


def grow(X, y, regressors, variables, depth=1, entity_col=None, **params):
    engine = trees.PanelTreeEngine(max_depth=depth, horizon=1, n_jobs=1, **params)
    return engine.fit(X, y, regressors, split_features=variables, entity_col=entity_col)


def split_rate(panels, regressors, variables, **params):
    return np.mean([bool(splits(grow(*p, regressors, variables, **params))) for p in panels])


def test_the_leaves_below_three_real_splits_share_one_level(monkeypatch):
    def false_rate():
        found = 0
        for seed in range(RUNS):
            X, y = make_panel(seed, dates=30, firms=100)
            y += (X["d"] - 0.5) * np.where(X["a"] < 0.5, 4, 12) * np.sign(X["b"] - 0.5)
            settings = {"criterion": trees.LossReductionCriterion(), "significance": 0.1}
            made = splits(grow(X, y, FEATURES, ["a", "b", "c"], 3, **settings))
            assert len(made) >= 3
            found += len(made) > 3
        return found / RUNS

    assert false_rate() <= 0.15
    shared = max_t.MaxT.at
    monkeypatch.setattr(max_t.MaxT, "at", lambda *args: replace(shared(*args), level=0.1))
    assert false_rate() > 0.2


def test_the_main_effect_of_a_split_variable_is_no_split(monkeypatch):
    panels = [(X, y + X["a"]) for X, y in map(make_panel, range(RUNS))]
    assert split_rate(panels, ["b", "c"], FEATURES) <= 0.1
    monkeypatch.setattr(MainEffects, "remove", lambda self, residuals, *_: residuals)
    assert split_rate(panels[:10], ["b", "c"], FEATURES) > 0.5


def test_main_effects_leave_what_one_weighted_regression_on_everything_leaves():
    X, y = make_panel()
    X = X.assign(c=X["c"] + X["a"], d=1e6 * (X["d"] + X["c"]), copy=X["a"], constant=3.0)
    y, weights = y + 2 * X["c"] - 2e-6 * X["d"], 0.5 + X["b"]
    matrix = read_matrix(X, y, ["a", "b"], weights, None, ["c", "d", "copy", "constant"])
    rows = np.flatnonzero(X["b"] < 0.7)
    errors = max_t.BlockErrors(matrix, rows, gram(matrix, rows), np.arange(40), MainEffects(matrix))
    root = np.sqrt(weights.to_numpy()[rows])
    z, label = np.column_stack([np.ones(len(X)), X[FEATURES]])[rows], y.to_numpy()[rows]
    residuals = label - z @ np.linalg.lstsq(z * root[:, None], label * root)[0]
    np.testing.assert_allclose(errors.errors, residuals * root**2, atol=1e-3)


def test_slopes_that_wander_are_no_regime(monkeypatch):
    panels = []
    for seed in range(RUNS):
        X, y = make_panel(seed, dates=120, firms=50)
        shocks = np.random.default_rng([seed, 1]).standard_normal((120, 5))
        slopes = lfilter([1], [1, -0.4], shocks[:, :4], axis=0)[X["date"]]
        X["macro"] = shocks[:, 4].cumsum()[X["date"]]
        panels.append((X, y + 2 * np.vecdot(slopes, X[FEATURES] - 0.5)))
    assert split_rate(panels, FEATURES, ["macro"]) <= 0.125
    monkeypatch.setattr(max_t, "blocks_per_spell", lambda *_: 1)
    assert split_rate(panels, FEATURES, ["macro"]) > 0.2


def test_what_the_same_firms_carry_through_every_date_is_no_split():
    panels = []
    for seed in range(RUNS):
        X, y = make_panel(seed, firms=100, memory=0.995)
        lasting = np.random.default_rng([seed, 1]).normal(0, 0.25, 100)
        panels.append((X.rename(columns={"asset_id": "firm"}), y + lasting[X["asset_id"]]))
    assert split_rate(panels, FEATURES, FEATURES, entity_col="firm") <= 0.1
    assert split_rate(panels[:10], FEATURES, FEATURES) > 0.5


@pytest.mark.parametrize("firms", [30, 600])
def test_a_real_split_on_a_slow_feature_is_found_among_lasting_effects(firms):
    X, y = make_panel(dates=60, firms=firms, slope=4, memory=0.95)
    y += np.random.default_rng(1).normal(0, 0.25, firms)[X["asset_id"]]
    X["asset_id"] = "firm " + X["asset_id"].astype(str)
    root, shuffled = (
        grow(frame, y[frame.index], FEATURES, ["a", "c", "d"]).root_
        for frame in (X, X.sample(frac=1, random_state=0))
    )
    assert root.split_feature == "a"
    assert (shuffled.condition(), shuffled.p_value) == (root.condition(), root.p_value)
