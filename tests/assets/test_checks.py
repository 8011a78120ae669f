"""Each guard, shown failing on a planted fault."""

from dataclasses import replace
from datetime import date, timedelta

import dagster as dg
import polars as pl
import pytest

from panelgrove import panel, regimes
from panelgrove.assets import development, study_definitions
from panelgrove.cache import code
from panelgrove.cache.runner import StaleError
from panelgrove.errors import InputError


@pytest.fixture
def faulty_code(monkeypatch):
    """A fault in the code changes the code's digest, so earlier results are not reused."""
    monkeypatch.setattr(code, "_environment", lambda: "faulty")
    return monkeypatch


def assert_stopped_by(project, check, status, *words):
    before = project.published()
    result = project.invoke("run")
    assert result.exit_code == status, result.output
    for word in words:
        assert word in result.output
    assert "Traceback" not in result.output
    failed = {key: c for key, c in project.checks().items() if not c.passed}
    assert list(failed) == [check]
    assert failed[check].blocking and failed[check].description in result.output
    assert project.published() == before
    with project.runner() as current:
        assert current.current(check[0], check[2] and int(check[2])) is None
    with project.instance() as instance:
        assert instance.get_runs(limit=1)[0].status == dg.DagsterRunStatus.FAILURE


def assert_downstream_cannot_read(project):
    job = study_definitions(project.study_file, project.folder).resolve_job_def("study")
    with pytest.raises(StaleError, match="labeled_panel"):
        job.execute_in_process(asset_selection=[dg.AssetKey("ic_timeseries")])


def separate_labels(project, change):
    labels = pl.read_parquet(project.panel_file).select("timestamp", "symbol", "next_return")
    change(labels).write_parquet(project.study_file.with_name("labels.parquet"))
    project.edit_panel(lambda rows: rows.drop("next_return"))
    project.configure(label={"path": "labels.parquet"})
    return labels["symbol"][0]


def test_a_duplicate_key(project):
    def other(labels):
        return labels[:1].with_columns(pl.col("next_return") + 0.01)

    symbol = separate_labels(project, lambda labels: pl.concat([labels, other(labels)]))
    assert_stopped_by(project, ("label", "unique_keys", None), 2, "labels.parquet", symbol)
    assert_downstream_cannot_read(project)


def test_an_unmatched_key(project):
    symbol = separate_labels(project, lambda labels: labels[1:])
    check = ("labeled_panel", "one_to_one_join", None)
    assert_stopped_by(project, check, 2, "labels.parquet", symbol, "unmatched")
    assert_downstream_cannot_read(project)


def test_an_infinite_feature(project):
    infinite = pl.when(pl.int_range(pl.len()) == 5).then(float("inf")).otherwise("momentum")
    project.edit_panel(lambda rows: rows.with_columns(momentum=infinite))
    assert_stopped_by(project, ("panel", "finite_values", None), 2, "panel.parquet", "momentum")


def test_returns_in_percent(project):
    project.edit_panel(lambda rows: rows.with_columns(pl.col("next_return") * 100))
    assert_stopped_by(project, ("label", "plausible_returns", None), 2, "percent")


def test_a_months_own_return_called_forward(project):
    own = pl.col("next_return").shift().over("symbol")
    project.edit_panel(lambda rows: rows.with_columns(own))
    check = ("labeled_panel", "label_timing", None)
    assert_stopped_by(project, check, 2, "label.timing: same_period", "market_cap")
    record = project.study_file.with_name("study.holdout.jsonl")
    assert project.invoke("holdout", "--reason", "test").exit_code != 0
    assert '"opened"' not in record.read_text()


def test_what_the_readers_leave_out_is_said_and_kept(unrun):
    unrun.edit_panel(lambda rows: pl.concat([rows, rows[:2]]).with_columns(name=pl.lit("Acme")))
    unrun.configure(triage={"min_obs": 5000})
    output = unrun.run("--select", "panel").output
    notes = unrun.materializations()["panel", None]["notes"].value
    for words in ("dropped 2 rows", "does not hold numbers: 'name'"):
        assert words in output and words in notes
    assert "No date has the 5000 firms that triage.min_obs" in output


def test_a_size_in_logs(unrun):
    unrun.edit_panel(lambda rows: rows.with_columns(pl.col("market_cap").log()))
    with pytest.raises(InputError, match=r"'market_cap'.*logs.*market value itself"):
        unrun.build("labeled_panel")


def test_a_mistyped_year_is_refused_before_it_is_recorded(unrun):
    stray = pl.col("timestamp").dt.offset_by("9y")
    unrun.edit_panel(lambda rows: pl.concat([rows, rows.tail(1).with_columns(stray)]))
    unrun.configure(holdout={"last": 12})
    result = unrun.invoke("run")
    assert result.exit_code == 2 and "2032-12-31" in result.output
    assert not unrun.study_file.with_name("study.holdout.jsonl").exists()


def test_a_holdout_without_labels_is_refused_before_it_is_recorded(unrun):
    unrun.configure(holdout={"start": date(2032, 1, 1)})
    result = unrun.invoke("run")
    assert result.exit_code == 2 and "no labelled row" in result.output
    assert not unrun.study_file.with_name("study.holdout.jsonl").exists()


def test_a_sealed_row(project, faulty_code):
    honest = development.development_rows
    faulty_code.setattr(
        development, "development_rows", lambda t: pl.concat([honest(t), t.rows.tail(1)])
    )
    assert_stopped_by(project, ("labeled_panel", "holdout_seal", None), 1, "2023-12-31")
    assert_downstream_cannot_read(project)


def test_training_that_reaches_into_validation(project, faulty_code):
    make = panel.make_folds
    faulty_code.setattr(
        panel, "make_folds", lambda *a: [replace(f, train_end=f.val_start) for f in make(*a)]
    )
    assert_stopped_by(project, ("folds", "train_validation_gap", None), 1)


def test_a_sealed_market_day(project, faulty_code):
    features = regimes.market_features
    shifted = pl.col("timestamp") + timedelta(days=7)
    faulty_code.setattr(regimes, "market_features", lambda *a: features(*a).with_columns(shifted))
    assert_stopped_by(project, ("market_features", "holdout_seal", None), 1, "market days")


def test_a_regime_model_that_saw_validation_days_fails_in_its_own_fold(project, faulty_code):
    fit = regimes.fit_fold_regimes

    def leaky(features, fold, study):
        return fit(features, replace(fold, fit_to=fold.score_to) if fold.fold == 1 else fold, study)

    faulty_code.setattr(regimes, "fit_fold_regimes", leaky)
    check = ("regime_probabilities", "fitted_on_training_dates", "1")
    assert_stopped_by(project, check, 1, "Fold 1")
    assert project.checks()[(*check[:2], "0")].passed


def test_a_regime_value_from_after_the_decision(project, faulty_code):
    as_of = regimes.as_of
    first = project.table("folds")["train_start"][0]
    later = pl.col("observed") + pl.duration(days=9 * (pl.col("timestamp") == first))
    faulty_code.setattr(regimes, "as_of", lambda *a: as_of(*a).with_columns(later))
    assert_stopped_by(project, ("panel_trees", "one_to_one_regime_join", "0"), 1, "decision time")
