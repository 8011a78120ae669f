from datetime import date

import polars as pl
import pytest
from scipy.stats import spearmanr
from support.studies import Project

from panelgrove.assets import holdout, study_definitions
from panelgrove.errors import InputError
from panelgrove.records.holdout import HoldoutRecord
from panelgrove.resources.study import REASON


def open_it(project, reason="final test"):
    result = project.invoke("holdout", "--reason", reason)
    assert result.exit_code == 0, result.output
    return result


@pytest.fixture(scope="module")
def opened(finished, tmp_path_factory):
    project = finished.copy(tmp_path_factory.mktemp("opened"))
    open_it(project)
    return project


def test_models_are_scored_beside_their_validation_figures(opened):
    scores, validation = opened.table("holdout_scores"), opened.table("model_scores")
    assert scores["model"].to_list() == ["ridge", "tree", "frontier"]
    assert scores["validation_ic_mean"].to_list() == validation["ic_mean"].to_list()
    assert scores["n_periods"].to_list() == [13] * 3
    assert scores["ic_mean"].min() > 0
    assert "final test" in (opened.folder / "report.html").read_text()


def test_the_ui_shows_the_opening_and_its_scores(opened):
    shown = opened.materializations()["holdout_status", None]
    assert shown["openings"].value == 1
    assert shown["ridge holdout IC"].value == opened.table("holdout_scores")["ic_mean"][0]


def test_features_are_scored_in_their_development_direction(opened):
    sealed = pl.read_parquet(opened.panel_file).filter(pl.col("timestamp") >= date(2022, 12, 31))
    months = sealed.partition_by("timestamp")
    ic = [spearmanr(month["reversal"], month["next_return"]).statistic for month in months]
    (row,) = opened.table("holdout_features").filter(feature="reversal").to_dicts()
    assert opened.table("triage_ledger").filter(feature="reversal")["ic_mean"].item() < 0
    assert row["ic_mean"] == pytest.approx(-sum(ic) / len(ic), abs=1e-12)


def test_development_tables_are_untouched_and_no_sealed_row_is_kept(opened, finished):
    for name, table in finished.tables().items():
        assert name == "holdout_status" or opened.table(name).equals(table)
    assert not (opened.folder / "store" / ".drafts").exists()


def test_a_new_folder_does_not_reset_the_record(opened, tmp_path):
    project = opened.copy(tmp_path)
    elsewhere = Project(project.study_file, tmp_path / "elsewhere")
    elsewhere.configure(trees={"max_depth": 1}, folds={"count": 1}, market=None)
    open_it(elsewhere, "second look")
    openings = elsewhere.table("holdout_openings")
    assert openings["reason"].to_list() == ["final test", "second look"]
    assert openings["settings_run"].to_list() == [1, 2]
    assert elsewhere.table("holdout_scores")["opening"].to_list() == [2] * 3


def test_scores_outlive_a_change_of_settings_and_say_so(opened, tmp_path):
    project = opened.copy(tmp_path)
    project.configure(trees={"max_depth": 1})
    project.build()
    before, after = opened.table("holdout_scores"), project.table("holdout_scores")
    assert before["matches_study"].all() and not after["matches_study"].any()
    assert after["ic_mean"].equals(before["ic_mean"])


def test_the_opening_is_on_disk_before_a_sealed_row_is_used(project, monkeypatch):
    def crash(runner):
        raise OSError("power cut")

    monkeypatch.setattr(holdout, "_score", crash)
    assert project.invoke("holdout", "--reason", "final").exit_code == 1
    record = HoldoutRecord(project.study_file, project.folder)
    assert [event.kind for event in record.events()] == ["run", "opened"]


def test_a_kill_just_after_the_record_line_leaves_nothing_that_says_sealed(project, monkeypatch):
    record = HoldoutRecord.open

    def killed(*arguments):
        record(*arguments)
        raise OSError("killed")

    monkeypatch.setattr(HoldoutRecord, "open", killed)
    assert project.invoke("holdout", "--reason", "final").exit_code == 1
    assert not (project.folder / "report.html").exists()
    assert "holdout_status" not in project.tables()
    project.build()
    assert "opened once" in (project.folder / "report.html").read_text()


@pytest.mark.parametrize("keep", [True, False], ids=["copied", "renamed"])
def test_another_name_for_the_study_does_not_reset_the_record(opened, tmp_path, keep):
    project = opened.copy(tmp_path)
    other = Project(tmp_path / "other.yaml", project.folder)
    other.study_file.write_text(project.study_file.read_text())
    if not keep:
        project.study_file.unlink()
    other.configure(market=None)
    other.build("holdout_status")
    assert other.table("holdout_openings")["reason"].to_list() == ["final test"]


def test_a_shorter_horizon_for_the_same_label_is_an_opening(unrun):
    for horizon in (3, 1):
        unrun.configure(label={"horizon": horizon}, folds={"count": 1})
        unrun.run("--select", "holdout_status", "--reason", "a shorter label")
    assert "label.horizon" in unrun.table("holdout_openings")["reason"].item()


@pytest.mark.parametrize("tag", ["dagster/schedule_name", "dagster/sensor_name"])
def test_no_schedule_or_sensor_moves_the_seal_for_a_setting(project, tag):
    before = project.published()
    project.configure(holdout={"start": date(2023, 7, 1)})
    job = study_definitions(project.study_file, project.folder).resolve_job_def("study")
    with pytest.raises(InputError, match=r"panelgrove run study\.yaml --reason"):
        job.execute_in_process(tags={tag: "any"})
    assert project.published() == before
    assert len(HoldoutRecord(project.study_file, project.folder).events()) == 1


@pytest.mark.parametrize(
    ("seal", "tags"), [({"start": date(2023, 7, 1)}, {}), ({"last": 6}, {REASON: " "})]
)
def test_no_run_moves_the_seal_without_a_reason(project, seal, tags):
    before = project.published()
    project.configure(holdout=seal)
    job = study_definitions(project.study_file, project.folder).resolve_job_def("study")
    with pytest.raises(InputError, match="needs a reason"):
        job.execute_in_process(tags=tags)
    assert project.published() == before
    assert len(HoldoutRecord(project.study_file, project.folder).events()) == 1


def test_a_study_elsewhere_of_the_data_less_a_month_opens_the_first_ones_holdout(project, tmp_path):
    rows, later = pl.read_parquet(project.panel_file), project.panel_file.with_stem("later")
    rows.filter(pl.col("timestamp") > pl.col("timestamp").min()).write_parquet(later)
    other = Project(tmp_path / "other.yaml", tmp_path / "results")
    other.study_file.write_text(project.study_file.read_text())
    other.configure(panel={"path": str(later)}, market=None, holdout={"start": date(2023, 7, 1)})
    assert other.invoke("run", "--select", "folds").exit_code == 2
    other.run("--select", "folds", "--reason", "more history")
    project.build("report")
    assert project.table("holdout_openings")["reason"].item().endswith("more history")
    assert "never been opened" not in (project.folder / "report.html").read_text()


def test_an_empty_reason_opens_nothing(project):
    assert project.invoke("holdout", "--reason", " ").exit_code == 2
    assert len(HoldoutRecord(project.study_file, project.folder).events()) == 1


def test_a_market_that_ends_inside_the_holdout_opens_nothing(project):
    market = project.study_file.with_name("market.parquet")
    pl.read_parquet(market).head(-150).write_parquet(market)
    result = project.invoke("holdout", "--reason", "final")
    assert (result.exit_code, "ends early" in result.output) == (2, True)
    assert len(HoldoutRecord(project.study_file, project.folder).events()) == 1


def test_another_study_in_the_same_folder_does_not_get_these_scores(opened, tmp_path):
    project = opened.copy(tmp_path)
    other = Project(project.study_file.rename(tmp_path / "other.yaml"), project.folder)
    other.build("holdout_status")
    assert "holdout_scores" not in other.tables()


def test_moving_a_fixed_seal_later_is_an_opening(project):
    project.configure(holdout={"start": date(2023, 7, 1)})
    project.run("--select", "holdout_status", "--reason", "more history")
    (opening,) = project.table("holdout_openings").to_dicts()
    assert opening["kind"] == "seal_moved" and opening["reason"].endswith("more history")


def test_with_a_rolling_seal_a_new_month_moves_the_folds_and_the_ledger(unrun):
    whole = pl.read_parquet(unrun.panel_file)
    unrun.configure(holdout={"last": 12})
    unrun.edit_panel(lambda panel: panel.filter(pl.col("timestamp") < date(2023, 12, 1)))
    select = ("--select", "holdout_status", "--select", "ledger_changes")
    unrun.run(*select)
    folds = unrun.table("folds")
    unrun.edit_panel(lambda _: whole)
    unrun.run(*select)
    moved = folds["val_end"].dt.offset_by("1mo").dt.month_end()
    assert unrun.table("folds")["val_end"].equals(moved)
    changes = unrun.table("ledger_changes").filter(feature="momentum")
    assert changes["n_periods_after"].item() == changes["n_periods_before"].item() + 1
    assert unrun.table("seal_advances").height == 1
    assert "holdout_openings" not in unrun.tables()
