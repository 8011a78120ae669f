import logging
import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from support.trees import FEATURES, make_panel, splits, unguarded

from panelgrove import trees
from panelgrove.errors import InputError

MODELS = {
    "guarded": trees.PanelTreeEngine(),
    "honest": unguarded(honest=True, random_state=1, split_thresholds="adaptive"),
    "random": unguarded(splitter="random", n_random_splits=2, max_features=0.5, random_state=1),
    "forest": trees.PanelForest(5, random_state=1),
    "boost": trees.BoostedPanelTree(3, subsample=0.6, random_state=1),
}


@pytest.fixture(scope="module")
def panel():
    return make_panel(slope=3)


@pytest.mark.parametrize("name", MODELS)
class TestEveryModel:
    def test_row_and_column_order_and_the_kind_of_frame_change_nothing(self, panel, name):
        X, y = panel
        shuffled = X.sample(frac=1, random_state=0)
        other = clone(MODELS[name])
        other.fit(pl.from_pandas(shuffled), y[shuffled.index].to_numpy(), FEATURES[::-1])
        expected = clone(MODELS[name]).fit(X, y, FEATURES).predict(X)
        np.testing.assert_allclose(other.predict(X), expected, atol=1e-11)

    def test_saving_and_pickling_keep_predictions(self, panel, name, tmp_path):
        model = clone(MODELS[name]).fit(*panel)
        trees.save_model(model, tmp_path / "model.json")
        loaded = trees.load_model(tmp_path / "model.json")
        assert trees.model_to_dict(loaded) == trees.model_to_dict(model)
        for copy in (loaded, pickle.loads(pickle.dumps(model))):
            np.testing.assert_array_equal(copy.predict(panel[0]), model.predict(panel[0]))

    def test_a_clone_is_unfitted_and_has_the_same_parameters(self, panel, name):
        twin = clone(clone(MODELS[name]).fit(*panel))
        assert twin.get_params() == MODELS[name].get_params()
        with pytest.raises(NotFittedError):
            twin.predict(panel[0])


def test_the_number_of_threads_changes_no_bit():
    X, y = make_panel(dates=60, firms=400, slope=1)
    X[[f"n{n}" for n in range(12)]] = np.random.default_rng(0).random((len(X), 12))
    one, many = (trees.PanelTreeEngine(n_jobs=jobs).fit(X, y) for jobs in (1, 3))
    assert splits(one)
    assert trees.model_to_dict(one.set_params(n_jobs=3)) == trees.model_to_dict(many)


def test_leaves_hold_their_rows_and_their_own_ridge(panel):
    X, y = panel[0].sample(frac=1, random_state=0), panel[1].mask(panel[1] > 2)
    y = y[X.index]
    engine = unguarded().fit(X, y)
    assert [node.node_id for node in engine.root_.walk()] == list(range(15))
    assert sum(map(len, engine.get_leaf_samples().values())) == y.count()
    leaves, paths = engine.predict_leaves(X), engine.predict_node_path(X)
    for leaf in engine.get_leaves():
        rows = leaf.get_samples()
        assert (leaves[rows] == leaf.node_id).all()
        assert paths[rows[0]][-2:] == [leaf.parent_id, leaf.node_id]
        x = X[FEATURES].iloc[rows]
        ridge = Ridge(1.0).fit(x, y.iloc[rows])
        np.testing.assert_allclose(leaf.get_model_weights(), ridge.coef_)
        np.testing.assert_allclose(engine.predict(X)[rows], ridge.predict(x))
        assert leaf.metrics["r2"] == pytest.approx(ridge.score(x, y.iloc[rows]))


def test_ties_go_to_the_first_name_and_the_lowest_threshold(panel):
    X, y = panel
    X = X.assign(z=1.0 * (X["a"] >= 0.5), m=1.0 * (X["a"] >= 0.5))
    engine = unguarded(max_depth=1).fit(X, y, FEATURES, split_features=["z", "m"])
    assert splits(engine) == [(0, "m", 0.3)]


def test_a_constant_label_and_an_exact_fit_do_not_split(panel):
    X, y = panel
    assert unguarded().fit(X, y * 0 + 0.1).root_.is_leaf
    assert unguarded(predictor=trees.RidgeRegressor(0)).fit(X, 3 * X["a"]).root_.is_leaf


def test_a_weak_best_split_is_not_made(panel):
    score = unguarded().fit(*panel).root_.split_score
    assert not unguarded(min_impurity_decrease=score).fit(*panel).root_.is_leaf
    assert unguarded(min_impurity_decrease=score * 1.01).fit(*panel).root_.is_leaf


def test_a_macro_series_is_cut_at_quantiles_of_its_dates(panel):
    X, y = panel
    X, y = X.assign(macro=100.0 + X["date"]), y + 5 * X["c"] * (X["date"] >= 28)
    kept = (X["date"] < 20) | (X["asset_id"] < 30)
    engine = unguarded(max_depth=1).fit(X[kept], y[kept], FEATURES, split_features=["macro"])
    assert engine.root_.split_threshold == pytest.approx(np.quantile(100 + np.arange(40), 0.7))


class Recorder(trees.SelfDefinedPredictor):
    """Notes the dates that it is fitted on and asked about. Its one regressor is the date."""

    calls = None

    def fit(self, X, y, weights=None):
        self.calls.append(("fit", X[:, 0]))
        return self

    def predict(self, X):
        self.calls.append(("predict", X[:, 0]))
        return np.zeros(len(X))


def test_an_honest_tree_holds_out_whole_dates_and_purges_around_them(monkeypatch):
    X, y = make_panel(dates=96, firms=20)
    monkeypatch.setattr(Recorder, "calls", [])
    engine = unguarded(predictor=Recorder, honest=True, honest_frac=0.25, horizon=3, max_depth=1)
    engine.set_params(random_state=0, split_thresholds=[0.5])
    engine.fit(X, y, ["date"], split_features=["a"])
    fits = [at for at, (call, _) in enumerate(Recorder.calls) if call == "fit"]
    # The root is fitted on its share of the dates and on all, and then the first candidate child.
    (_, fitted), (_, scored) = Recorder.calls[fits[2] : fits[2] + 2]
    assert set(np.unique(scored, return_counts=True)[1]) == {10}
    assert len(set(scored)) == 24
    assert np.abs(np.unique(fitted)[:, None] - np.unique(scored)).min() == 3


def test_an_honest_trees_nodes_are_refitted_unless_told_not_to_be(panel):
    whole = unguarded(max_depth=0).fit(*panel).root_.get_model_weights()
    refitted, kept = (
        unguarded(honest=True, honest_refit_full=full, random_state=0).fit(*panel).root_
        for full in (True, False)
    )
    np.testing.assert_allclose(refitted.get_model_weights(), whole)
    assert not np.allclose(kept.get_model_weights(), whole)
    assert kept.honest_n_samples == kept.n_samples // 2


def test_fast_mode_stops_early_only_when_given_a_threshold(panel):
    assert splits(unguarded(fast_mode=True).fit(*panel)) == splits(unguarded().fit(*panel))
    root = unguarded(fast_mode=True, early_stopping_threshold=0.0).fit(*panel).root_
    favoured = {name for name, _ in root.feature_ranking[:2]}
    assert {name for name, _ in root.left.feature_ranking} <= favoured
    assert len(root.feature_ranking) == 4


def test_feature_subsets_and_kept_statistics(panel):
    root = unguarded(max_features="sqrt", keep_node_stats=True, random_state=0).fit(*panel).root_
    assert len(root.feature_ranking) == 2
    np.testing.assert_allclose(root.gram, root.left.gram + root.right.gram, atol=1e-9)


@pytest.mark.parametrize(("verbose", "records"), [(0, 0), (1, 2), (2, 14)])
def test_logging(panel, caplog, verbose, records):
    with caplog.at_level(logging.INFO):
        unguarded(max_depth=1, verbose=verbose).fit(*panel)
    assert len(caplog.records) == records


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, y[1:]), "one value for each row"),
        (lambda X, y: (X, y[::-1]), "different indexes"),
        (lambda X, y: (X.assign(a=np.nan), y), "DataHandler"),
        (lambda X, y: (X, y * np.inf), "infinite"),
        (lambda X, y: (X, y * np.nan), "No row"),
        (lambda X, y: (X, y, ["a", "e"]), "no column 'e'"),
        (lambda X, y: (X, y, ["a", "a"]), "each column once"),
        (lambda X, y: (X.assign(a="x"), y, FEATURES), "not numeric"),
        (lambda X, y: (X, y, FEATURES, y), "negative"),
        (lambda X, y: (X.to_numpy(), y), "DataFrame"),
        (lambda X, y: (X.assign(date=None), y), "date is missing"),
    ],
)
def test_bad_data_is_refused(panel, change, message):
    with pytest.raises(InputError, match=message):
        trees.PanelTreeEngine().fit(*change(*panel))


@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": -1},
        {"significance": 0},
        {"split_thresholds": "auto"},
        {"split_thresholds": []},
        {"max_features": 1.5},
        {"splitter": "worst"},
        {"horizon": 0.5},
        {"criterion": "r2"},
        {"predictor": "ridge"},
    ],
    ids=str,
)
def test_bad_parameters_are_refused_by_name(panel, params):
    with pytest.raises(InputError, match=next(iter(params))):
        trees.PanelTreeEngine(**params).fit(*panel)


def test_what_cannot_be_saved_or_loaded_is_refused(panel, tmp_path, monkeypatch):
    monkeypatch.setattr(Recorder, "calls", [])
    with pytest.raises(InputError, match="your own code"):
        trees.model_to_dict(unguarded(predictor=Recorder, max_depth=0).fit(*panel))
    with pytest.raises(InputError, match="format version is 99"):
        trees.model_from_dict({"format_version": 99})
    with pytest.raises(InputError, match="damaged"):
        trees.model_from_dict({"format_version": 1, "model": {"class": "eval"}})
    with pytest.raises(InputError, match="Cannot read"):
        trees.load_model(tmp_path / "absent.json")
