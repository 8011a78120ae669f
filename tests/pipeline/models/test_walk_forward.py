"""Every kind of model through the one path, and the invariants that they all keep."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from polars.testing import assert_frame_equal
from scipy.stats import spearmanr, zscore
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import panelgrove as pg
from panelgrove.models import BoostModel, ForestModel, load_fitted_model
from panelgrove.models.own import as_model
from panelgrove.models.stored import definition_of

FRAME = pg.simulate_market(firms=60, months=54, noise=1).panel
NAMES = {"date": "timestamp", "entity": "symbol", "label": "next_return", "size": "market_cap"}
PANEL, FOLDS = pg.Panel(FRAME, **NAMES), pg.WalkForward(count=2, train=36, validation=6)
BUILT_IN = [
    pg.RidgeModel(),
    pg.TreeModel(max_depth=1, significance=None),
    pg.FrontierModel(),
    ForestModel(n_estimators=2),
    BoostModel(n_estimators=2),
    pg.Blend([pg.RidgeModel(), pg.FrontierModel()], weights=[1, 2]),
    pg.HoldingModel(),
]


class Peeking:
    """It would cheat, if it could."""

    def fit(self, panel):
        self.last = panel.dates[-1]

    def predict(self, panel):
        assert panel.dates[0] > self.last
        return panel.rows["label"].fill_null(0).to_numpy() + panel.column("momentum")


def kind(model):
    return type(model).__name__


@pytest.mark.parametrize("model", [*BUILT_IN, Ridge(), Peeking()], ids=kind)
def test_row_order_monotone_transforms_and_the_future_change_no_prediction(model):
    cut, later = PANEL.dates[-9], pl.col("timestamp") > PANEL.dates[-9]
    noise = pl.when(later).then(pl.col("next_return", "momentum").shuffle(0))
    changed = FRAME.with_columns(noise.otherwise(pl.col("next_return", "momentum")))
    changed = changed.with_columns(pl.col("quality") ** 3).sample(fraction=1, shuffle=True, seed=1)
    found, other = (pg.walk_forward(model, p, FOLDS) for p in (PANEL, pg.Panel(changed, **NAMES)))
    assert_frame_equal(other.filter(~later), found.filter(~later))
    assert found["timestamp"].min() <= cut and not other.equals(found)


@pytest.mark.parametrize("model", BUILT_IN, ids=kind)
def test_a_model_is_a_scikit_learn_estimator_whose_score_is_its_ic(model):
    scores = cross_val_score(model, PANEL, cv=FOLDS, error_score="raise")
    training, later = (PANEL[rows] for rows in next(FOLDS.split(PANEL)))
    rows = later.rows.with_columns(score=clone(model).fit(training).predict(later)).drop_nulls(
        "label"
    )
    ics = [spearmanr(day["score"], day["label"])[0] for day in rows.partition_by("period")]
    assert scores[0] == pytest.approx(np.mean(ics))


@pytest.mark.parametrize("model", BUILT_IN, ids=kind)
def test_saving_keeps_predictions_and_contributions_add_up(model):
    fitted, rows = clone(model).fit(PANEL), FRAME.sort("timestamp", "symbol").reverse()
    expected, loaded = fitted.predict(PANEL), load_fitted_model(definition_of(fitted))
    np.testing.assert_allclose(loaded.predict(rows)[::-1], expected, atol=1e-12)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(PANEL), expected)
    parts = loaded.explain(rows)
    total = parts.intercept + sum(parts.by_input.values())
    np.testing.assert_allclose(total[::-1], expected, atol=1e-12)


def test_parameters_can_be_searched_and_a_frame_serves_the_frontier_model():
    search = GridSearchCV(pg.RidgeModel(), {"alpha": [1.0, 1e3]}, cv=FOLDS).fit(PANEL)
    assert len(set(search.cv_results_["mean_test_score"])) == 2
    x = FRAME.select("timestamp", "symbol", *PANEL.features).to_pandas()
    model = make_pipeline(pg.FrontierModel(date="timestamp", entity="symbol"))
    found = cross_val_score(model, x, FRAME["next_return"].to_numpy(), cv=FOLDS)
    np.testing.assert_allclose(found, cross_val_score(pg.FrontierModel(), PANEL, cv=FOLDS))


def test_a_blend_is_the_weighted_mean_of_standardised_scores():
    members = [Ridge(), Peeking()]
    first, second, blend = (
        pg.walk_forward(model, PANEL, FOLDS).partition_by("timestamp")[3]["prediction"]
        for model in (*members, pg.Blend(members, weights=[3, 1]))
    )
    np.testing.assert_allclose(blend, 0.75 * zscore(first) + 0.25 * zscore(second), atol=1e-12)


def test_a_stored_blend_predicts_as_it_did():
    folder = Path(__file__).parents[2] / "stored" / "blend_1"
    sample = json.loads((folder / "expected.json").read_text())
    model = load_fitted_model((folder / "blend.json").read_text())
    np.testing.assert_allclose(model.predict(pl.DataFrame(sample["rows"])), sample["predictions"])


def test_the_predictions_equal_a_studys(finished):
    study, frame = finished.study, pl.read_parquet(finished.panel_file)
    panel = pg.Panel(frame, features="*", holdout_start=study.holdout.start, **NAMES)
    market = pl.read_parquet(study.market.path).rename({"vix": "volatility_index"})
    for name, model in {"frontier": pg.FrontierModel(), "tree": pg.TreeModel()}.items():
        found = pg.walk_forward(model, panel, pg.WalkForward.of(study), market=market)
        expected = finished.table("predictions").filter(model=name).select(found.columns)
        assert_frame_equal(found, expected, rel_tol=0, abs_tol=1e-12)
    result = pg.backtest(panel, score=found, policy=pg.RankWeights())
    for name in ("returns", "weights"):
        expected = finished.table(f"portfolio_{name}").filter(model="tree").drop("model")
        assert_frame_equal(getattr(result, name).drop("model"), expected)
    assert "prediction" in result.plot().alt and "sharpe_net" in result._repr_html_()


def test_lightgbm_inside_a_pipeline_is_deterministic_and_on_one_thread():
    pipeline = make_pipeline(StandardScaler(), LGBMRegressor(n_estimators=2))
    params = as_model(pipeline, seed=4).fit(PANEL).model_[-1].get_params()
    assert [params[key] for key in ("deterministic", "n_jobs", "random_state")] == [True, 1, 4]
    assert "deterministic" not in pipeline[-1].get_params()


class Short(Peeking):
    def predict(self, panel):
        return [1, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pg.walk_forward(Ridge, PANEL, FOLDS), "Give an instance"),
        (lambda: pg.walk_forward(Ridge(), FRAME, FOLDS), "takes a Panel"),
        (lambda: pg.walk_forward(Short(), PANEL, FOLDS), "one number for each row"),
        (lambda: pg.TreeModel(max_dept=2), "Did you mean 'max_depth'"),
        (lambda: pg.Blend([Ridge()], weights=[1, 2]).fit(PANEL), "one weight above zero for each"),
        (lambda: pg.Blend([pg.RidgeModel()], prefit=True).fit(PANEL), "Leave prefit out"),
        (lambda: pg.TreeModel().predict(PANEL), "Call fit first"),
    ],
)
def test_bad_arguments_are_refused_with_the_remedy(make, message):
    with pytest.raises(pg.InputError, match=message):
        make()


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, panelgrove; print({'numpy', 'polars', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert all(callable(getattr(pg, name)) for name in pg.__all__)
