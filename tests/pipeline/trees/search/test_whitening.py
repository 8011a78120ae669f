"""Screening a large node on a sample of its rows changes neither its level nor its splits."""

import numpy as np
import pytest
from support.trees import FEATURES, make_panel, splits

from panelgrove import trees
from panelgrove.trees.data.regression_matrix import read_matrix
from panelgrove.trees.search import whitening
from panelgrove.trees.search.block_errors import BlockErrors
from panelgrove.trees.search.crossing import Binned
from panelgrove.trees.search.gram import gram, left_grams
from panelgrove.trees.search.max_t import Flippable


def statistics(X, y):
    """Of a split of `a` at 0.5: as screened, and from every row."""
    matrix = read_matrix(X, y, FEATURES, None, None, None)
    rows = np.arange(len(y))
    errors = BlockErrors(matrix, rows, gram(matrix, rows), np.arange(X["date"].max() + 1))
    variable = [Binned("a", np.array([0.5]), (X["a"] >= 0.5).to_numpy().astype(np.uint8))]
    sums, totals = errors.sums(variable)
    screened = whitening.node_whitening(errors, variable, np.array([0]), totals)
    exact = whitening.Whitening.of(errors.basis, left_grams(matrix, rows, variable, slice(None)))
    return [Flippable.of(each.terms(sums, totals)).observed()[0] for each in (screened, exact)]


def test_a_sample_gives_nearly_the_statistic_of_every_row():
    screened, exact = statistics(*make_panel(dates=60, firms=600, slope=0.3))
    assert screened != exact and screened == pytest.approx(exact, rel=0.05)


def test_a_regressor_that_hardly_varies_in_one_child_is_taken_on_every_row(monkeypatch):
    X, y = make_panel(dates=60, firms=600, slope=0.3)
    X.loc[np.flatnonzero(X["a"] < 0.5)[2:], "c"] = 0.5
    screened, exact = statistics(X, y)
    assert screened == exact
    monkeypatch.setattr(whitening, "_LEAST_SUPPORT", 0)
    assert statistics(X, y)[0] < exact / 2


def test_shocks_that_all_firms_share_call_for_every_row():
    X, y = make_panel(dates=60, firms=600, slope=0.3)
    screened, exact = statistics(X, y + np.random.default_rng(1).normal(0, 2, 60)[X["date"]])
    assert screened == exact


def test_screening_on_a_sample_keeps_the_level_and_the_splits(monkeypatch):
    def grown(slope, runs):
        engine = trees.PanelTreeEngine(max_depth=1, horizon=1, significance=0.1, verbose=0)
        panels = (make_panel(seed, dates=40, firms=60, slope=slope) for seed in range(runs))
        return [splits(engine.fit(*panel)) for panel in panels]

    exact = grown(3.0, 10)
    monkeypatch.setattr(whitening, "_LEAST_SAMPLE", 1000)
    monkeypatch.setattr(whitening, "_LEAST_SUPPORT", 2)
    assert grown(3.0, 10) == exact and all(exact)
    assert 0.02 <= np.mean([bool(made) for made in grown(0.0, 100)]) <= 0.17
