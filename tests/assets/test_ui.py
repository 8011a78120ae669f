"""`panelgrove ui`, with the real web server, daemon and browser."""

import signal

import dagster as dg
import polars as pl
from support.browser import chromium_page
from support.studies import FOLDS, assert_same_tables, free_port, wait_for
from support.ui import served


def finished_runs(project, tags):
    with project.instance() as instance:
        runs = instance.get_runs(dg.RunsFilter(tags=tags))
    assert not [run for run in runs if run.is_failure]
    return [run for run in runs if run.is_success]


def test_materializing_all_the_unsynced_or_some_folds_publishes_the_study(unrun, project):
    report = unrun.folder / "report.html"
    unrun.configure(schedule={"watch": False})
    with served(unrun) as ui, chromium_page() as page:
        page.set_default_timeout(90_000)
        page.goto(f"{ui.address}/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("button", name="All", exact=True).click()
        page.get_by_role("button", name="Launch backfill").click()
        assert ui.backfill_outcome() == "COMPLETED_SUCCESS"
        assert unrun.published() == project.published()
        assert ui.stale() == set()
        assert len(finished_runs(unrun, {})) == 1
        page.goto(f"{ui.address}/assets/panel_trees?view=checks")
        page.get_by_text("Latest execution").wait_for()
        page.get_by_role("tab", name="Partitions").last.click()
        page.get_by_text("Passed (3)").wait_for()
        page.goto("about:blank")

        for each in (unrun, project):
            each.configure(trees={"max_depth": 0})
        ui.wait_for_line("has reloaded it")
        assert wait_for(ui.stale) == {
            "panel_trees",
            "model_scores",
            "portfolio_scores",
            "study_settings",
            "trials",
            "report",
        }
        page.goto(f"{ui.address}/asset-groups")
        page.get_by_role("button", name="Materialize all").locator(
            "xpath=following::button"
        ).first.click()
        page.get_by_text("Materialize unsynced").click()
        page.get_by_role("button", name="Materialize 5 assets").click()
        wait_for(lambda: len(finished_runs(unrun, {})) == 2)
        page.goto("about:blank")
        project.build()
        assert_same_tables(unrun.tables(), project.tables())
        assert report.read_bytes() == (project.folder / "report.html").read_bytes()
        assert ui.stale() == set()

        unrun.configure(trees={"max_depth": 1})
        ui.wait_for_line("has reloaded it")
        ui.backfill([1])
        assert ui.backfill_outcome() == "COMPLETED_SUCCESS"
        assert unrun.table("tree_nodes")["fold"].n_unique() == FOLDS
        assert report.exists() and ui.stale() == set()
    with unrun.instance() as instance:
        assert not [run for run in instance.get_runs() if not run.is_success]


def test_a_bad_schedule_is_refused_before_serving(unrun):
    unrun.configure(schedule={"cron": "99 6 * * *"})
    result = unrun.invoke("ui")
    assert (result.exit_code, "schedule.cron" in result.output) == (2, True)


def test_the_daemon_runs_the_schedule_and_reruns_once_on_a_change(project):
    scheduled = {"dagster/schedule_name": "study_schedule"}
    sensed = {"dagster/sensor_name": "changed_inputs"}
    project.configure(schedule={"cron": "* * * * *", "settle_seconds": 1})
    with project.instance() as instance:
        orphan = instance.add_run(dg.DagsterRun("study", status=dg.DagsterRunStatus.STARTED))
    with served(project, stop=signal.SIGKILL) as ui:
        with project.instance() as instance:
            assert instance.get_run_by_id(orphan.run_id).is_finished
        second = project.invoke("ui", "--port", str(free_port()))
        assert (second.exit_code, ui.address in second.output) == (2, True)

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
