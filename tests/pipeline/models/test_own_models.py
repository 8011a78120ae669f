"""A regressor that a study names, and a file of predictions."""

import pickle
import sys

import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from sklearn.base import BaseEstimator
from support.studies import Project

from panelgrove.assets.audit import audit_study
from panelgrove.cache.estimators import EstimatorInputs
from panelgrove.cache.location import Location
from panelgrove.cache.sources import Sources, all_files, study_identity
from panelgrove.errors import InputError
from panelgrove.models.prediction_files import match_predictions
from panelgrove.study import load_study
from panelgrove.study.classes import make_repeatable
from panelgrove.study.data import PanelSettings
from panelgrove.study.models import ClassModel, FileModel

NAME = "<b>my & *model*</b>"
LIGHTGBM = {"name": "lgbm", "class": "lightgbm.LGBMRegressor", "params": {"n_estimators": 10}}
STUDY = {
    "panel": {"path": "p.parquet", "date": "month", "entity": "firm", "frequency": "monthly"},
    "label": {"column": "r", "timing": "forward"},
    "folds": {"count": 1, "train": 59, "validation": 12},
    "holdout": {"last": 1},
}
OWN_MODULE = """
class First:
    def fit(self, X, y): ...
    def predict(self, X): return {} * X[:, 0]
"""


def load(folder, **settings):
    (folder / "study.yaml").write_text(yaml.safe_dump(STUDY | settings))
    return load_study(folder / "study.yaml")


def named(path, **params):
    return {"name": "m", "class": path, "params": params}


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (["fronteir"], "models.0: unknown model 'fronteir'. Did you mean 'frontier'"),
        ([{"name": "m"}], r"\{name: NAME, class: MODULE.CLASS\}"),
        ([named("Ridge")], "no import path"),
        ([named("no_such_package.Model")], "put no_such_package.py beside the study file"),
        ([named("sklearn.linear_model.Rigde")], "Did you mean 'Ridge'"),
        ([named("sklearn.linear_model.Ridge", alfa=1)], "cannot be built.*alfa"),
        ([named("sklearn.linear_model.Ridge", alpha=-1)], "cannot be built.*alpha"),
        ([named("sklearn.preprocessing.StandardScaler")], "is no regressor"),
        ([named("sklearn.linear_model.Ridge") | {"param": {}}], "Did you mean 'params'"),
        ([named("lightgbm.LGBMRegressor", num_leafs=7)], "no parameter 'num_leafs'. Did you mean"),
        ([{"name": "m", "blend": ["ridge", "forest"]}], "holds 'forest', which is not among"),
        ([{"name": "m", "blend": {"ridge": 1, "tree": -1}}], "greater than 0"),
        ([{"name": "tree", "predictions": "a.csv"}], "is a built-in model"),
        ([{"name": "a\nb", "predictions": "a.csv"}], "visible characters"),
        ([{"name": "m", "predictions": "a.csv"}] * 2, "two models are called 'm'"),
    ],
)
def test_a_bad_model_is_refused_when_the_study_loads(tmp_path, models, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, models=models)


def test_a_missing_library_and_an_unknown_baseline_come_with_their_remedies(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="choose one of ridge, tree, frontier"):
        load(tmp_path, baseline="lgbm")
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(InputError, match=r'pip install "\.\[lightgbm\]"'):
        load(tmp_path, models=[LIGHTGBM])


def test_a_study_with_its_own_models_can_be_written_out_and_sent_to_a_worker(tmp_path):
    study = load(tmp_path, models=[LIGHTGBM, {"name": NAME, "predictions": "a.csv"}])
    assert load(tmp_path, **study.model_dump(mode="json")) == study
    assert pickle.loads(pickle.dumps(study)) == study


def test_a_regressor_is_seeded_and_on_one_thread_unless_its_params_differ():
    def built(**params):
        settings = named("sklearn.ensemble.RandomForestRegressor", **params)
        forest = ClassModel.model_validate(settings).build(seed=7)
        return forest.random_state, forest.n_jobs

    assert (built(), built(random_state=1, n_jobs=3)) == ((7, 1), (1, 3))


def class_digests(folder, path):
    models = load(folder, models=[named(path)]).model_dump()["models"]
    return EstimatorInputs(Location.of(folder / "study.yaml", None)).digest(models)


def boosting(library, **defaults):
    """A regressor of a library that is not installed, whose parameters hide behind keywords."""

    class Regressor(BaseEstimator):
        def __init__(self, **given):
            self.given = given

        def get_params(self, deep=True):
            return defaults | self.given

        def set_params(self, **given):
            self.given |= given

    Regressor.__module__ = f"{library}.core"
    return Regressor


def test_other_boosting_libraries_get_one_thread_and_write_no_files():
    xgboost, catboost = boosting("xgboost", n_jobs=None), boosting("catboost", thread_count=None)
    assert make_repeatable(xgboost()).given == {"n_jobs": 1}
    assert make_repeatable(xgboost(nthread=4)).given == {"nthread": 4}
    quiet = {"thread_count": 1, "allow_writing_files": False, "verbose": False}
    assert make_repeatable(catboost()).given == quiet


def test_a_module_beside_the_study_is_found_and_its_source_is_fingerprinted(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    digests = []
    for factor in (1, 1, -1):
        (tmp_path / "own_model.py").write_text(OWN_MODULE.format(factor))
        digests.append(class_digests(tmp_path, "own_model.First"))
        del sys.modules["own_model"]
    assert digests[0] == digests[1] != digests[2]


def test_a_librarys_version_is_fingerprinted(tmp_path, monkeypatch):
    before = class_digests(tmp_path, "sklearn.linear_model.Ridge")
    monkeypatch.setattr("panelgrove.cache.code._versions", lambda package: ["99"])
    assert class_digests(tmp_path, "sklearn.linear_model.Ridge") != before


def match(folder, text):
    (folder / "mine.csv").write_text(text)
    days = pl.Series(["2020-01-31", "2020-02-29"] * 2).str.to_date()
    keys = pl.DataFrame({"timestamp": days, "symbol": ["007", "007", "012", "012"]})
    model = FileModel(name="mine", predictions=folder / "mine.csv")
    return match_predictions(model, keys, PanelSettings.model_validate(STUDY["panel"]))


def test_a_file_is_joined_on_the_period_and_the_firm_and_every_row_is_counted(tmp_path):
    rows = "2020-01-30,7,0.5\n2020-02-03,12,-1\n2020-02-28,7,NA\n2020-01-31,99,2\n2020-03-31,7,9\n"
    used, counts = match(tmp_path, "month,firm,score\n" + rows)
    assert used.select(pl.col("timestamp").dt.day(), "symbol", "prediction").rows() == [
        (31, "007", 0.5),
        (29, "012", -1.0),
    ]
    assert dict(counts["reason", "rows"].rows()) == {
        "used": 2,
        "no_value": 1,
        "not_in_panel": 1,
        "after_development": 1,
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("month,firm,p\n2020-01-15,7,1\n2020-01-31,7,2\n", "repeats 1 duplicate key"),
        ("month,firm,p\n2020-01-31,,1\n2020-01-31,7,2\n", "the date or the firm is missing"),
        ("month,firm,p\n2020-01-31,IBM,1\n", "for no development row"),
        ("month,firm,p,q\n2020-01-31,7,1,2\n", r"no column 'prediction' \(`column` of mine\)"),
        ("month,firm,p\n2020-01-31,7,high\n", "not numbers"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        match(tmp_path, text)


@pytest.fixture(scope="module")
def compared(finished, tmp_path_factory):
    """A study with LightGBM as its baseline, and a file that repeats one feature."""
    project: Project = finished.copy(tmp_path_factory.mktemp("compared"))
    panel = pl.read_parquet(project.panel_file)
    mine = panel.select("timestamp", "symbol", prediction="quality").reverse()
    mine.write_parquet(project.panel_file.with_name("mine.parquet"))
    own = [LIGHTGBM, {"name": NAME, "predictions": "mine.parquet"}]
    project.configure(models=["frontier", *own], baseline="lgbm", folds={"count": 1})
    project.build()
    return project


def test_every_model_gets_the_same_rows_scores_and_report(compared):
    predictions, scores = compared.table("predictions"), compared.table("model_scores")
    assert scores["model"].to_list() == ["ridge", "frontier", "lgbm", NAME]
    assert scores["ic_vs_baseline"].is_null().to_list() == [False, False, True, False]
    assert scores["ic_vs_ridge"].is_null().to_list() == [True, False, False, False]
    rows = predictions.drop("prediction").partition_by("model", include_key=False)
    assert all(each.equals(rows[0]) for each in rows)
    mine = predictions.filter(model=NAME).join(
        pl.read_parquet(compared.panel_file), on=["timestamp", "symbol"]
    )
    assert mine.height == rows[0].height
    np.testing.assert_array_equal(mine["prediction"], mine["quality"])
    assert set(compared.table("fitted_models")["model"]) == {"ridge", "frontier"}
    page = (compared.folder / "report.html").read_text()
    assert "Over lgbm" in page
    assert "&lt;b&gt;my &amp; *model*&lt;/b&gt; were made elsewhere" in page
    assert NAME not in page


def test_the_audit_passes_with_frontier_and_with_lightgbm(compared):
    findings = audit_study(compared.study_file, compared.folder, fold=0)
    assert [finding.problem for finding in findings] == [None] * len(findings) != []


def test_sealed_predictions_reach_nothing_until_the_holdout_is_opened(compared, tmp_path):
    project = compared.copy(tmp_path / "copy")
    file, seal = project.panel_file.with_name("mine.parquet"), project.study.holdout.start
    before, identity = project.table("predictions"), study_identity(project.study, Sources())
    sealed = pl.when(pl.col("timestamp") >= seal).then(-pl.col("prediction"))
    changed = pl.read_parquet(file).with_columns(prediction=sealed.otherwise("prediction"))
    changed.write_parquet(file)
    assert file in all_files(project.study)
    assert study_identity(project.study, Sources()) != identity
    computed = project.build()
    assert "prediction_files" in computed
    assert "panel_trees" not in computed
    assert_frame_equal(project.table("predictions"), before)
    assert "holdout_predictions" not in project.tables()

    result = project.invoke("holdout", "--reason", "a test")
    assert result.exit_code == 0, result.output
    opened = project.table("holdout_predictions")
    assert (
        opened["model"].unique(maintain_order=True).equals(project.table("holdout_scores")["model"])
    )
    mine = opened.filter(pl.col("timestamp") >= seal, model=NAME).join(
        changed, on=["timestamp", "symbol"]
    )
    assert mine.height > 1000
    np.testing.assert_array_equal(mine["prediction"], mine["prediction_right"])
