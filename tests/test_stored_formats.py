"""Files that a release wrote still open. Never regenerate them: add a folder for a new format."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from panelgrove.models import load_fitted_model
from panelgrove.regimes import RegimeModel
from panelgrove.study import load_study
from panelgrove.trees import load_model

FOLDER = Path(__file__).parent / "stored" / "format_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


@pytest.mark.parametrize("name", ["ridge", "tree", "forest", "boost"])
def test_a_fitted_model_predicts_as_it_did(name):
    model = load_fitted_model((FOLDER / f"{name}.json").read_text())
    found = model.predict(pl.DataFrame(EXPECTED["rows"]))
    np.testing.assert_allclose(found, EXPECTED["predictions"][name], rtol=1e-10)
    assert load_model(FOLDER / f"{name}.json").columns_read == model.estimator_.columns_read


def test_a_frontier_model_predicts_as_it_did():
    folder = FOLDER.with_name("frontier_1")
    expected = json.loads((folder / "expected.json").read_text())
    model = load_fitted_model((folder / "frontier.json").read_text())
    found = model.predict(pl.DataFrame(expected["rows"]))
    np.testing.assert_allclose(found, expected["predictions"], rtol=1e-10)


def test_a_regime_model_filters_as_it_did():
    model = RegimeModel.from_json((FOLDER / "regimes.json").read_text())
    np.testing.assert_allclose(model.filter(EXPECTED["days"]), EXPECTED["probabilities"], rtol=1e-9)


def test_a_study_with_every_setting_written_out_loads():
    assert load_study(FOLDER / "study.yaml").trees.forest.n_estimators == 2
