"""A split must beat noise."""

import numpy as np
import polars as pl
import pytest
from support.trees import FEATURES, make_panel, overlapping_noise, splits, unguarded

from panelgrove import trees
from panelgrove.errors import InputError
from panelgrove.trees.data.overlap import independent_blocks
from panelgrove.trees.data.regression_matrix import read_matrix
from panelgrove.trees.search.block_errors import BlockErrors
from panelgrove.trees.search.crossing import Binned
from panelgrove.trees.search.gram import gram, left_grams
from panelgrove.trees.search.max_t import Flippable
from panelgrove.trees.search.whitening import Whitening

RUNS = 100


def split_rate(horizon_of_label, split_features=(*FEATURES, "macro"), firms=True, **params):
    found = 0
    for seed in range(RUNS):
        engine = trees.PanelTreeEngine(max_depth=1, **params)
        X, y = overlapping_noise(seed, horizon_of_label)
        X = X if firms else X.drop(columns="asset_id")
        found += not engine.fit(X, y, FEATURES, split_features=split_features).root_.is_leaf
    return found / RUNS


def test_noise_with_date_shocks_and_a_meaningless_macro_series_rarely_splits():
    assert split_rate(1) <= 0.1


@pytest.mark.parametrize("horizon", [6, None])
def test_overlapping_noise_rarely_splits(horizon):
    """Without firms, whose term would absorb some of the overlap, the blocks must do it alone."""
    assert split_rate(6, firms=False, horizon=horizon) <= 0.1


def test_denying_the_overlap_is_what_would_split_it():
    assert split_rate(6, firms=False, horizon=1) > 0.5


def test_an_unguarded_tree_splits_noise_all_the_way():
    assert len(unguarded().fit(*make_panel(dates=100)).get_leaves()) == 8


def test_a_heavily_shrunk_model_does_not_make_a_linear_effect_look_like_a_split():
    found = 0
    for seed in range(30):
        X, y = make_panel(seed)
        engine = trees.PanelTreeEngine(trees.RidgeRegressor(1e4)).fit(X, y + 3 * X["a"])
        found += len(splits(engine))
    assert found <= 4


@pytest.mark.parametrize("kind", trees.CriterionBase.__subclasses__()[:6])
def test_no_criterion_publishes_a_noise_split_under_the_real_ones_p_value(kind):
    roots = []
    for seed in range(15):
        X, y = make_panel(seed, dates=60, slope=2)
        if kind is trees.ClassificationCriterion:
            y = (y > 0).astype(float)
        else:
            # `d` changes how noisy the label is, which draws the criteria, but changes no slope.
            extra = np.random.default_rng([seed, 1]).normal(size=len(y))
            y += 2 * X["c"] + 2 * (X["d"] < 0.3) * extra
        roots.append(trees.PanelTreeEngine(criterion=kind(), max_depth=1).fit(X, y).root_)
    assert sum(root.split_feature in ("a", "b") for root in roots) >= 12
    assert all(root.p_value < 0.05 for root in roots if not root.is_leaf)


def test_a_regime_is_found_beneath_a_large_common_shock():
    X, y = make_panel(dates=120)
    X["regime"] = X["date"] // 15 % 2 * 0.9
    shock = np.random.default_rng(1).normal(0, 5, 120)[X["date"]]
    engine = trees.PanelTreeEngine().fit(
        X, y + shock + 2 * X["regime"] * (X["b"] - 0.5), FEATURES, split_features=["a", "regime"]
    )
    assert splits(engine) == [(0, "regime", 0.3)]
    assert engine.horizon_ == 1


def test_loss_reduction_sees_a_slope_that_flips_and_the_gap_in_r2_does_not():
    X, y = make_panel()
    y += 2 * np.sign(X["a"] - 0.5) * (X["b"] - 0.5)
    grown = [
        unguarded(criterion=criterion, max_depth=1).fit(X, y)
        for criterion in (trees.LossReductionCriterion(), trees.R2DiffCriterion())
    ]
    assert splits(grown[0])[0][1:] in (("a", 0.5), ("b", 0.5))
    assert grown[1].root_.split_threshold != 0.5


def test_the_statistic_is_the_loss_reduction_studentised_by_every_flip():
    X, y = make_panel(dates=8)
    y -= y.groupby([X["date"], X["a"] < 0.5]).transform("mean") * 0.99  # A quiet intercept.
    matrix = read_matrix(X, y, FEATURES, None, None, None)
    rows, left = np.arange(len(y)), (X["a"] < 0.5).to_numpy()
    z = np.column_stack([np.ones(len(y)), X[FEATURES]])

    def residuals(among, label):
        return label[among] - z[among] @ np.linalg.lstsq(z[among], label[among])[0]

    def reduction(label):
        whole, *sides = (np.square(residuals(s, label)).sum() for s in (rows, left, ~left))
        return whole - sum(sides)

    signs = 1.0 - 2 * np.indices([2] * 8).reshape(8, -1).T
    errors = residuals(rows, y.to_numpy())
    flipped = np.array([reduction(errors * flip[X["date"]]) for flip in signs])
    variable = [Binned("a", np.array([0.5]), (~left).astype(np.uint8))]
    by_date = BlockErrors(matrix, rows, gram(matrix, rows), np.arange(8))
    grams = left_grams(matrix, rows, variable, slice(None))
    terms = Flippable.of(Whitening.of(by_date.basis, grams).terms(*by_date.sums(variable)))
    observed, best = terms.observed(), terms.maxima(signs, np.array([True]))
    np.testing.assert_allclose(best, (flipped - flipped.mean()) / flipped.std(), atol=1e-4)
    assert observed[0] == pytest.approx(best[0])


@pytest.mark.parametrize("width", [1, 7, 12])
@pytest.mark.parametrize("by_firm", [False, True])
def test_the_sums_left_of_each_threshold_equal_a_plain_loop(width, by_firm):
    rng = np.random.default_rng(width)
    names = [f"x{number}" for number in range(width)]
    X = pl.DataFrame(rng.random((9000, width)), names).with_columns(date=np.arange(9000) // 1500)
    matrix = read_matrix(X, rng.normal(size=9000), names, None, None, None)
    rows = np.flatnonzero((X["date"] != 2).to_numpy() & (rng.random(9000) < 0.9))
    variables = [
        Binned("", np.arange(size - 1.0), rng.integers(size, size=len(rows), dtype=np.uint8))
        for size in (4, 2, 3, 4, 4, 3, 2)
    ]
    errors = BlockErrors(matrix, rows, gram(matrix, rows), np.arange(6))
    block = X["date"].to_numpy()[rows]
    assert errors.held.tolist() == [0, 1, 3, 4, 5]
    if by_firm:
        errors, block = errors.by_firm(rows % 5), 2 * (rows % 5) + block % 2
    terms = matrix.z[rows] * errors.errors[:, None]
    expected = [
        [terms[(block == held) & (variable.bins <= cut)].sum(axis=0) for held in errors.held]
        for variable in variables
        for cut in range(len(variable.thresholds))
    ]
    sums, totals = errors.sums(variables)
    # Cells are summed in single precision, and one row's term is of the order of 1.
    np.testing.assert_allclose(sums, expected, rtol=1e-6, atol=1e-4)
    by_block = np.array([terms[block == held].sum(axis=0) for held in errors.held])
    np.testing.assert_allclose(totals, by_block @ errors.basis, atol=1e-5)


@pytest.mark.parametrize(("dates", "horizon"), [(120, 1), (120, 3), (120, 12), (3000, 5)])
def test_no_label_reaches_from_one_block_into_another(dates, horizon):
    block = independent_blocks(dates, horizon)
    used = np.flatnonzero(block >= 0)
    assert np.diff(used)[np.diff(block[used]) > 0].min() == horizon


def test_the_test_needs_dates():
    X, y = make_panel()
    with pytest.raises(InputError, match="significance=None"):
        trees.PanelTreeEngine().fit(X.drop(columns="date"), y)
