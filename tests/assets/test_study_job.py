from base64 import b64encode
from datetime import date
from pathlib import Path

import dagster as dg
import polars as pl
import pytest
from support.studies import FOLDS, assert_same_tables

from panelgrove.assets import study_definitions
from panelgrove.assets.graph import study_graph
from panelgrove.assets.metadata import CHART_PIXELS
from panelgrove.report import chart

WORKSPACE = Path(__file__).parents[2] / "workspace.yaml"
SEAL = date(2023, 1, 1)
LEDGER = (
    "feature family coverage n_periods ic_mean hac_t hac_p p_value fdr_p fdr_sig sign_consistency "
    "median_fold_ic fold_iqr worst_fold_ic best_fold_ic monotonicity cluster "
    "cluster_representative decision note"
)
PUBLIC_COLUMNS = {
    "row_accounting": "reason rows",
    "folds": "fold train_start train_end val_start val_end",
    "ic_timeseries": "feature timestamp ic n_obs",
    "triage_ledger": LEDGER,
    "fold_triage": f"fold {LEDGER}",
    "regime_probabilities": "fold timestamp p_volatile state",
    "regime_designs": "fold estimator design rmse r2",
    "tree_nodes": (
        "fold node_id parent_id depth rule split_feature split_threshold p_value n_samples"
    ),
    "predictions": "fold model timestamp decision_time symbol prediction label",
    "model_scores": "model ic_mean hac_t",
}


def partitions(stage):
    return [str(fold) for fold in range(FOLDS)] if stage.per_fold else [None]


def test_one_run_materializes_every_asset_and_fold(finished):
    stages, found = study_graph(finished.study).values(), finished.materializations()
    assert found.keys() == {(s.name, key) for s in stages for key in partitions(s)}
    trees = found["panel_trees", "1"]
    assert trees["dagster/row_count"].value == finished.table("tree_nodes").filter(fold=1).height
    assert "rule" in [column.name for column in trees["dagster/column_schema"].schema.columns]
    for stage in stages:
        if stage.charted:
            shown = found[stage.name, partitions(stage)[0]]["chart"].value
            assert "data:image/svg+xml;base64," in shown


@pytest.mark.parametrize("asset", ["panel_trees", "regime_probabilities", "regime_designs"])
def test_each_fold_shows_its_own_chart(finished, asset):
    found, name = finished.materializations(), study_graph(finished.study)[asset].charted.charts[0]
    for fold in range(FOLDS):
        tables = {
            table: rows.filter(fold=fold) if "fold" in rows.columns and table != "folds" else rows
            for table, rows in finished.tables().items()
        }
        image = b64encode(chart(name, tables).svg(max_width=CHART_PIXELS).encode()).decode()
        assert image in found[asset, str(fold)]["chart"].value
    assert len({found[asset, str(fold)]["chart"].value for fold in range(FOLDS)}) == FOLDS


def test_every_check_passes_and_a_folds_checks_show_per_fold(finished):
    stages, checks = study_graph(finished.study).values(), finished.checks()
    expected = {(s.name, c.name, key) for s in stages for c in s.checks for key in partitions(s)}
    idle = {("panel", "plausible_costs", None), ("labeled_panel", "one_to_one_join", None)}
    assert idle < expected and checks.keys() == expected - idle
    assert all(check.passed and check.target_materialization_data for check in checks.values())
    targets = {c.target_materialization_data.storage_id for c in checks.values() if c.partition}
    assert len(targets) == 2 * FOLDS


@pytest.mark.parametrize("name", PUBLIC_COLUMNS)
def test_tables_have_their_public_columns(finished, name):
    assert set(PUBLIC_COLUMNS[name].split()) <= set(finished.table(name).columns)


def test_rows_add_up_and_nothing_sealed_is_shown(finished):
    rows = pl.read_parquet(finished.panel_file).height
    assert finished.table("row_accounting")["rows"].sum() == rows
    for name, table in finished.tables().items():
        if "timestamp" in table.columns:
            assert table["timestamp"].max() < SEAL, name
    assert not {"holdout_scores", "holdout_openings"} & finished.tables().keys()
    for asset in ("panel", "label", "market"):
        assert not [key for key in finished.materializations()[asset, None] if "preview" in key]


def test_a_second_run_computes_nothing(project):
    project.run()
    assert project.materializations() and project.computed() == set()
    assert all(check.passed for check in project.checks().values())


def test_select_brings_in_what_the_asset_needs(unrun):
    unrun.run("--select", "fold_triage", "--fold", "2")
    needed = ["panel", "label", "labeled_panel", "folds", "ic_timeseries"]
    assert unrun.materializations().keys() == {*((n, None) for n in needed), ("fold_triage", "2")}


def test_a_study_needs_no_market(unrun):
    unrun.configure(market=None, folds={"count": 1})
    unrun.run()
    assert not [name for name in unrun.tables() if "regime" in name]
    assert unrun.table("model_scores")["model"].to_list() == ["ridge", "tree", "frontier"]


def test_no_asset_or_schedule_reaches_the_holdout(project):
    project.configure(schedule={"cron": "0 6 * * *", "timezone": "Europe/London"})
    definitions = study_definitions(project.study_file, project.folder)
    dg.Definitions.validate_loadable(definitions)
    assert not definitions.resolve_job_def("holdout").asset_layer.executable_asset_keys
    schedule = definitions.resolve_schedule_def("study_schedule")
    assert (schedule.job_name, schedule.execution_timezone) == ("study", "Europe/London")


def test_dagsters_own_command_line(project, finished):
    for folder in ("store", "tables"):
        (project.folder / folder).rename(project.folder / f"old_{folder}")
    materialize = ("asset", "materialize", "-m", "panelgrove.definitions", "--select")
    tree = project.dagster(*materialize, "*panel_trees,triage_ledger", "--partition", "1")
    assert tree.returncode == 0, tree.stderr
    assert project.table("tree_nodes").equals(finished.table("tree_nodes").filter(fold=1))
    assert project.table("triage_ledger").equals(finished.table("triage_ledger"))
    job = project.dagster("job", "launch", "-w", str(WORKSPACE), "-j", "nothing")
    assert "study" in job.stderr
    job = project.dagster("job", "execute", "-m", "panelgrove.definitions", "-j", "study")
    assert job.returncode == 0, job.stderr
    assert_same_tables(project.tables(), finished.tables())


def test_rerunning_one_fold_after_a_change_says_that_the_report_was_withdrawn(project):
    project.configure(trees={"max_depth": 1})
    definitions = study_definitions(project.study_file, project.folder)
    job = definitions.resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(asset_selection=[dg.AssetKey("panel_trees")], partition_key="1")
    said = {
        e.asset_key.path[0]: e.asset_observation_data.asset_observation.description
        for e in result.get_asset_observation_events()
    }
    assert "Withdrawn" in said["report"]
    assert not (project.folder / "report.html").exists()
    assert project.table("predictions")["fold"].unique().to_list() == [1]


def test_an_unchanged_asset_keeps_its_data_version(project):
    def versions():
        events = project.events(dg.DagsterEventType.ASSET_MATERIALIZATION)
        found = (event.asset_materialization for event in events)
        return {(m.asset_key, m.partition): m.tags["dagster/data_version"] for m in found}

    first = versions()
    project.run("--fold", "1")
    assert versions() and versions().items() <= first.items()


def test_the_instance_may_name_its_storage_and_a_bad_one_is_a_message(project, tmp_path):
    settings = project.folder / "dagster" / "dagster.yaml"
    settings.write_text(f"storage: {{sqlite: {{base_dir: '{tmp_path / 'log'}'}}}}")
    project.run("--select", "market")
    assert (tmp_path / "log" / "history" / "runs.db").exists()
    settings.write_text("storage: {postgress: {}}")
    result = project.invoke("run")
    assert (result.exit_code, "dagster.yaml" in result.output) == (2, True)
