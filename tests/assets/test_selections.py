"""The runs that Dagster's UI makes of a study, and what it then shows."""

import dagster as dg
import polars as pl
import pytest
from support.own_project import merged
from support.studies import FOLDS, computed_in
from support.ui import add_backfill

from panelgrove.assets import StaleError, stage
from panelgrove.assets.graph import study_graph


def materialize(project, selection, *assets, extra=(), **options):
    defs = merged(project, *assets, extra=extra)
    return dg.materialize(defs.assets, resources=defs.resources, selection=selection, **options)


def recorded(result):
    found = (event.materialization for event in result.get_asset_materialization_events())
    return {(m.asset_key.to_user_string(), m.partition): m for m in found}


def test_the_unsynced_assets_bring_in_the_folds_that_dagster_shows_as_fresh(project):
    project.configure(trees={"max_depth": 0})
    unsynced = ["model_scores", "portfolio_scores", "study_settings", "report"]
    with dg.DagsterInstance.ephemeral() as instance:
        result = materialize(project, unsynced, instance=instance)
        refits = instance.fetch_materializations(dg.AssetKey("panel_trees"), limit=9).records
    assert {"panel_trees", "model_scores", "report"} <= computed_in(result)
    assert project.table("tree_nodes")["fold"].to_list() == list(range(FOLDS))
    assert (project.folder / "report.html").exists()
    read = recorded(result)["model_scores", None].tags["dagster/input_event_pointer/panel_trees"]
    assert (len(refits), int(read)) == (FOLDS, refits[0].storage_id)
    checks = result.get_asset_check_evaluations()
    assert {check.partition for check in checks if check.passed} == {"0", "1", "2"}


def test_new_data_are_read_only_by_a_run_that_asks_for_them(project):
    project.edit_panel(lambda panel: panel.with_columns(-pl.col("momentum")))
    with pytest.raises(StaleError, match="panel has not been computed"):
        materialize(project, "triage_ledger")
    result = materialize(project, ["panel", "label", "triage_ledger"])
    assert {"labeled_panel", "ic_timeseries", "triage_ledger"} <= computed_in(result)


def test_the_first_run_of_a_backfill_finishes_the_study(project):
    @stage(after="model_scores")
    def patient(folds):
        return folds

    graph = study_graph(project.study, [patient])
    later = graph.downstream("patient", *(name for name in graph if graph[name].per_fold))
    (project.folder / "report.html").unlink()
    with dg.DagsterInstance.ephemeral() as instance:
        options = {"extra": [patient], "tags": add_backfill(instance, graph.makers)}
        first = [name for name in graph if name not in later]
        events = recorded(materialize(project, first, instance=instance, **options))
    order = [name for name, _ in events]
    assert {*order} >= {*graph, "predictions"}
    assert order.index("model_scores") < order.index("patient") < order.index("report")
    assert {fold for name, fold in events if name == "panel_trees"} == {"0", "1", "2"}
    assert (project.folder / "report.html").exists()


def test_a_backfill_of_some_folds_computes_the_others_for_an_asset_that_needs_all(project):
    project.configure(trees={"max_depth": 0})
    tags = {"dagster/backfill": "any"}
    materialize(project, "panel_trees", partition_key="1", tags=tags)
    events = recorded(materialize(project, "model_scores", tags=tags))
    assert {fold for name, fold in events if name == "panel_trees"} == {"0", "2"}
    assert ("model_scores", None) in events and "model_scores" in project.tables()


def block_the_scores(project):
    """Blank a feature in the newest month, and return the files that were published before."""
    day = pl.col("timestamp")
    project.configure(live={})
    project.edit_panel(lambda rows: rows.with_columns(pl.when(day < day.max()).then("momentum")))
    return project.published()


def test_a_report_that_a_live_check_holds_back_says_so_and_is_not_green(project):
    before = block_the_scores(project)
    result = merged(project).resolve_job_def("study").execute_in_process(raise_on_error=False)
    assert result.get_failed_step_keys() == {"scores", "report"}
    assert ("report", None) not in recorded(result)
    said = result.get_asset_observation_events()[-1].asset_observation_data.asset_observation
    assert said.asset_key.path == ["report"]
    assert "not published, since scores failed" in said.description
    assert project.published() == before


def test_a_failure_in_one_run_of_a_backfill_holds_back_the_others(project):
    before = block_the_scores(project)
    with dg.DagsterInstance.ephemeral() as instance:
        tags = add_backfill(instance, study_graph(project.study))
        options = {"instance": instance, "tags": tags, "raise_on_error": False}
        materialize(project, "*scores", **options)
        result = materialize(project, "report", **options)
    (failure,) = result.get_step_failure_events()
    assert "not published, since scores failed" in failure.step_failure_data.error.message
    assert project.published() == before


def test_the_study_job_takes_a_partition_key(project):
    job = merged(project).resolve_job_def("study")
    events = recorded(job.execute_in_process(partition_key="1"))
    assert {fold for name, fold in events if name == "panel_trees"} == {"1"}
    assert ("report", None) in events


def test_a_failing_stage_leaves_the_rows_of_the_users_checks(project):
    @stage
    def late(folds):
        raise ZeroDivisionError

    @dg.asset
    def mine(): ...

    @dg.asset_check(asset=mine)
    def crashes():
        raise ZeroDivisionError

    key = dg.AssetCheckKey(mine.key, "crashes")
    with dg.DagsterInstance.ephemeral() as instance:
        options = {"extra": [late], "instance": instance, "raise_on_error": False}
        result = materialize(project, ["mine", "late"], mine, crashes, **options)
        shown = instance.event_log_storage.get_latest_asset_check_execution_by_key([key])
    assert (shown[key].run_id, shown[key].status.value) == (result.run_id, "PLANNED")
