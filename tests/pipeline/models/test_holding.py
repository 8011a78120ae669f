"""The label for the holding period, and the boosted trees of the default blend."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor
from support.evaluation import grid

import panelgrove as pg
from panelgrove.models import RankBoostModel, load_fitted_model, transformed_label
from panelgrove.models.holding import holding_returns

RNG = np.random.default_rng(0)
NAMES = {"date": "timestamp", "entity": "symbol", "label": "ret"}


def test_the_label_is_the_discounted_return_net_of_beta_over_volatility():
    months, firms = 40, 200
    rank, sigma = (np.arange(firms) + 0.5) / firms, np.where(np.arange(firms) % 2, 0.01, 0.02)
    own = RNG.normal(size=(months, firms))
    own -= own.mean(axis=1, keepdims=True)
    ret = RNG.normal(0, 0.04, (months, 1)) * (0.5 + rank) + own * sigma * 21**0.5 / 4
    frame = grid(months, firms, ret=ret, loading=rank, vol_12m=sigma)
    found = holding_returns(pg.Panel(frame, features="loading", **NAMES)).reshape(months, firms)
    padded = np.vstack([own, np.zeros((2, firms))]) / 4
    expected = padded[:-2] + 0.7 * padded[1:-1] + 0.49 * padded[2:]
    assert np.abs(found - expected).std() < 0.05 * expected.std()


def test_one_tree_is_the_regression_tree_of_its_sample():
    x = RNG.normal(size=(20, 320))
    panel = pg.Panel(
        grid(20, 320, x=x, ret=np.sin(2 * x) + RNG.normal(size=x.shape)), features="x", **NAMES
    )
    model = RankBoostModel(n_estimators=1, learning_rate=1, max_depth=2, min_samples=1).fit(panel)
    rng, bins = np.random.default_rng(0), (panel.matrix() * 32).astype(int)
    order, _ = rng.permutation(len(panel)), rng.permutation(1)
    seen = np.roll(order, -rng.integers(len(panel)))[: len(panel) // 2 + 1]
    tree = DecisionTreeRegressor(max_depth=2).fit(bins[seen], transformed_label(panel)[seen])
    np.testing.assert_allclose(model.predict(panel), tree.predict(bins), rtol=0.01)


def test_the_trees_find_an_interaction_that_a_regression_cannot():
    a, b, noise = RNG.normal(size=(3, 60, 200))
    frame = grid(60, 200, a=a, b=b, ret=0.02 * (np.sign(a) * (b > 0.5) - np.abs(a) + noise))
    panel = pg.Panel(frame, features=["a", "b"], **NAMES)
    early, late = panel.window(0, 40), panel.window(40, 60)
    boosted, ridge = (m.fit(early).score(late) for m in (RankBoostModel(), pg.RidgeModel()))
    assert boosted > 0.5 > 2 * ridge


def test_stored_trees_predict_as_they_did_and_damaged_ones_are_refused():
    folder = Path(__file__).parents[2] / "stored" / "rank_boost_1"
    sample, definition = (
        json.loads((folder / "expected.json").read_text()),
        (folder / "model.json").read_text(),
    )
    found = load_fitted_model(definition).predict(pl.DataFrame(sample["rows"]))
    np.testing.assert_allclose(found, sample["predictions"])
    with pytest.raises(pg.InputError, match="damaged"):
        load_fitted_model(json.dumps(json.loads(definition) | {"names": []}))
