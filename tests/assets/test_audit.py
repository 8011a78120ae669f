"""The audit passes the real pipeline, and catches leaks that get past every check."""

import dataclasses
from dataclasses import replace
from functools import wraps

import polars as pl
import pytest
from support.studies import FOLDS

from panelgrove import panel, regimes
from panelgrove.assets import audit, models, stage
from panelgrove.audit.comparison import first_difference
from panelgrove.models import fit_fold
from panelgrove.regimes import RegimeModel, fitting


def assert_caught(project, *words, fold="0"):
    result = project.invoke("audit", *(["--fold", fold] if fold else []))
    assert result.exit_code == 1
    for word in ("FAILED", *words):
        assert word in result.output


def test_the_real_pipeline_passes_and_nothing_is_opened_or_kept(unrun):
    result = unrun.invoke("audit")
    assert result.exit_code == 0, result.output
    assert result.output.count("tables are the same") == 5
    assert "cannot see a leak that is already inside your features" in result.output
    assert not list(unrun.study_file.parent.rglob("*.jsonl"))
    assert [p.name for p in unrun.folder.rglob("*") if p.is_file()] == [".run.lock"]


def test_overlapping_labels_ensembles_and_indicators_pass(unrun):
    few = {"n_estimators": 8}
    unrun.configure(
        label={"timing": "same_period", "horizon": 3},
        folds={"count": 2},
        models=["tree", "forest", "boost"],
        trees={
            "indicators": ["garch_forecast"],
            "predictor": "vol_weighted_ridge",
            "forest": few,
            "boost": few,
        },
    )
    result = unrun.invoke("audit", "--fold", "1")
    assert result.exit_code == 0, result.output


@pytest.fixture
def one_fold(unrun):
    unrun.configure(models=["ridge"], folds={"count": 1})
    return unrun


@pytest.fixture
def light(one_fold):
    """A study that is quick to run several times."""
    one_fold.configure(market=None)
    return one_fold


def train_into_validation(monkeypatch, months, folds):
    def leaky(unfitted, rows, fold):
        if fold.fold in folds:
            seen = rows.between(fold.val_start).dates[months - 1]
            fold = dataclasses.replace(fold, train_end=seen)
        return fit_fold(unfitted, rows, fold)

    monkeypatch.setattr("panelgrove.models.fit_fold", leaky)


@pytest.mark.parametrize("months", [1, 5])
def test_models_that_train_on_the_first_validation_months(light, monkeypatch, months):
    train_into_validation(monkeypatch, months, folds=[0])
    result = light.invoke("audit", "--fold", "0")
    first, middle = (line for line in result.output.splitlines() if "of fold 0's" in line)
    assert "the first decision" in first and "moved in" in first
    assert "tables are the same" in middle and result.exit_code == 1


def test_every_fold_but_the_oldest_trains_on_its_validation_window(light, monkeypatch):
    light.configure(folds={"count": FOLDS})
    train_into_validation(monkeypatch, 12, folds=range(1, FOLDS))
    assert_caught(light, f"of fold {FOLDS - 1}, column", fold=None)


def test_a_market_forecast_that_is_its_own_target(one_fold, monkeypatch):
    honest = regimes.compare_fold_designs

    def leaky(*arguments):
        tables = honest(*arguments)
        return tables | {
            "regime_forecasts": tables["regime_forecasts"].with_columns(forecast="target")
        }

    monkeypatch.setattr(regimes, "compare_fold_designs", leaky)
    assert_caught(one_fold, "table regime_forecasts of fold 0, column forecast")


def test_new_stages_are_covered_without_being_listed(light):
    @stage
    def mean_ic(ic_timeseries, fold):
        return ic_timeseries.filter(pl.col("timestamp") <= fold.val_start).select("ic").mean()

    @stage
    def smoothed(model_ic):
        return model_ic.with_columns(pl.col("ic").rolling_mean(3, center=True))

    @stage
    def hits(predictions, fold):
        return predictions.select(hits=(pl.col("prediction") * pl.col("label") > 0).mean())

    findings = audit.audit_study(light.study_file, light.folder, extra=[hits, mean_ic, smoothed])
    at_the_seal, first, middle = (finding.problem for finding in findings)
    assert at_the_seal is None
    assert "table mean_ic of fold 0, column ic" in first
    assert "table smoothed, column ic" in middle


def test_smoothed_probabilities(one_fold, monkeypatch):
    def smoothed(model, days):
        return model.to_hmmlearn().predict_proba(days)

    monkeypatch.setattr(RegimeModel, "filter", smoothed)
    assert_caught(one_fold, "table regime_probabilities of fold 0, column p_volatile")


def test_a_regime_model_fitted_on_all_dates(one_fold, monkeypatch):
    fit, training_days, everything = fitting._fit, fitting.training_days, []

    def remember(features, fold):
        everything.append(features)
        return training_days(features, fold)

    monkeypatch.setattr(fitting, "training_days", remember)
    monkeypatch.setattr(fitting, "_fit", lambda _, *rest: fit(everything[-1], *rest))
    assert_caught(one_fold, "table regime_probabilities of fold 0", "regime_models")


def test_features_chosen_from_the_whole_period_ledger(unrun, monkeypatch):
    # This feature goes missing after the cut, so only a look ahead would stop it.
    early = pl.when(pl.col("timestamp").dt.year() < 2020).then("noise_01")
    unrun.edit_panel(lambda rows: rows.with_columns(early))
    unrun.configure(trees={"regressors": "all"}, models=["ridge"], market=None)
    trees = models.panel_trees

    @wraps(trees.function)
    def leaky(**inputs):
        ledger = inputs["build"].inputs["triage_ledger"].read("triage_ledger")
        return trees(**inputs | {"fold_triage": ledger})

    leak = replace(trees, function=leaky, needs=("triage_ledger",))
    monkeypatch.setattr(models, "panel_trees", leak)
    assert_caught(unrun, "of fold 0, column", "fitted_models")


def test_a_label_that_crosses_the_seal(light, monkeypatch):
    honest = panel.build_timeline

    def one_period_too_long(*arguments):
        timeline = honest(*arguments)
        longer = pl.col("label") + pl.col("label").shift(-1).over("symbol")
        return replace(timeline, rows=timeline.rows.with_columns(longer))

    light.configure(label={"max_autocorrelation": 1})
    monkeypatch.setattr(panel, "build_timeline", one_period_too_long)
    assert_caught(light, "Cut at the seal, 2023-01-01: table labeled_panel, column label")


def test_an_audit_that_replaced_nothing_does_not_pass(light, monkeypatch):
    monkeypatch.setattr(audit, "write_scrambled", lambda study, *_: study)
    assert_caught(light, "shows nothing")


@pytest.mark.parametrize(("step", "same"), [(1e-13, True), (1e-11, False)])
def test_floats_agree_to_1e_12_also_inside_a_stored_model(step, same):
    def table(x):
        return pl.DataFrame({"ic": [x, None], "definition": [f'{{"beta": [{x}]}}', "{}"]})

    for column in ("ic", "definition"):
        found = first_difference(table(0.5).select(column), table(0.5 + step).select(column))
        assert found is None if same else f"column {column} moved in 1 rows" in found


def test_a_column_called_definition_need_not_hold_a_model():
    before, after = (pl.DataFrame({"definition": ["value", text]}) for text in ("size", None))
    assert "column definition moved in 1 rows" in first_difference(before, after)
