"""`panelgrove ui`, with the real web server, daemon and browser."""

import signal
from contextlib import contextmanager

import dagster as dg
import polars as pl
import psutil
from support.browser import chromium_page
from support.studies import free_port, wait_for


@contextmanager
def served(project):
    port = free_port()
    ui = project.start("ui", "--port", str(port))
    try:
        assert any("The UI is at" in line for line in ui.stdout)
        yield f"http://127.0.0.1:{port}"
    finally:
        family = psutil.Process(ui.pid).children(recursive=True)
        ui.send_signal(signal.SIGINT)
        ui.communicate(timeout=60)
    assert len(family) >= 3
    assert [p for p in family if p.is_running() and p.status() != psutil.STATUS_ZOMBIE] == []


def finished_runs(project, tags):
    with project.instance() as instance:
        runs = instance.get_runs(dg.RunsFilter(tags=tags))
    assert not [run for run in runs if run.is_failure]
    return [run for run in runs if run.is_success]


def test_one_fold_is_materialized_from_the_ui(project):
    project.configure(trees={"max_depth": 1}, schedule={"watch": False})
    with served(project) as address, chromium_page() as page:
        page.set_default_timeout(90_000)
        page.goto(f"{address}/assets/panel_trees")
        page.get_by_role("button", name="Materialize").first.click()
        page.get_by_text("Select a partition").click()
        page.get_by_role("menuitem", name="1 1").click()
        page.get_by_text("Launch runs to materialize").click()
        page.get_by_role("button", name="Launch").click()
        wait_for(lambda: finished_runs(project, {"dagster/partition": "1"}))
        page.goto(f"{address}/assets/panel_trees?view=checks")
        page.get_by_text("Latest execution").wait_for()
        page.get_by_role("tab", name="Partitions").last.click()
        page.get_by_text("Passed (3)").wait_for()
    assert project.materializations().keys() == {("panel_trees", "1")}
    assert project.checks()["panel_trees", "one_to_one_regime_join", "1"].passed


def test_the_daemon_runs_the_schedule_and_reruns_once_on_a_change(project):
    scheduled = {"dagster/schedule_name": "study_schedule"}
    sensed = {"dagster/sensor_name": "changed_inputs"}
    project.configure(schedule={"cron": "* * * * *", "settle_seconds": 1})
    with served(project):
        tick = wait_for(lambda: finished_runs(project, scheduled), seconds=240)[-1]
        assert project.computed(tick.run_id) == set()
        assert ("report", None) in project.materializations(tick.run_id)
        assert finished_runs(project, sensed) == []

        # A new number of folds also needs the definitions reloaded.
        project.edit_panel(lambda panel: panel.with_columns(-pl.col("momentum")))
        project.configure(folds={"count": 2}, schedule={"cron": None})
        wait_for(lambda: finished_runs(project, sensed), seconds=240)
        assert project.table("folds").height == 2
        assert "momentum" in project.table("ledger_changes")["feature"]
    with project.instance() as instance:
        assert instance.get_runs_count(dg.RunsFilter(tags=sensed)) == 1
