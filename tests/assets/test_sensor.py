import dagster as dg
import polars as pl
import pytest
from filelock import FileLock
from support.ui import add_backfill

from panelgrove.assets import automation
from panelgrove.assets.names import Names


class Ticker:
    """The sensor, under a clock that the test winds."""

    def __init__(self, project, monkeypatch):
        self.sensor = automation.file_sensor(project.study, project.location, Names())
        self.now, self.cursor, self.instance = 0, None, None
        monkeypatch.setattr(automation, "time", self)

    def time(self):
        return self.now

    def runs(self, seconds=60, ticks=3):
        """How many runs the next ticks request."""
        requested = 0
        for _ in range(ticks):
            self.now += seconds
            context = dg.build_sensor_context(self.instance, self.cursor)
            self.last = self.sensor(context)
            self.cursor = context.cursor
            requested += isinstance(self.last, dg.RunRequest)
        return requested


@pytest.fixture
def ticker(project, monkeypatch):
    ticker = Ticker(project, monkeypatch)
    assert ticker.runs() == 0
    return ticker


def flip(project):
    project.edit_panel(lambda panel: panel.with_columns(-pl.col("momentum")))


def test_changed_content_triggers_one_run(project, ticker):
    flip(project)
    assert ticker.runs() == 1


def test_a_changed_setting_triggers_one_run_and_a_comment_none(project, ticker):
    project.study_file.write_text(project.study_file.read_text() + "# a remark\n")
    assert ticker.runs() == 0
    project.configure(trees={"max_depth": 1})
    assert ticker.runs() == 1


def test_the_same_content_written_again_triggers_nothing(project, ticker):
    project.panel_file.write_bytes(project.panel_file.read_bytes())
    assert ticker.runs() == 0


def test_a_file_that_is_still_being_written_triggers_nothing(project, ticker):
    flip(project)
    data = project.panel_file.read_bytes()
    for size in range(1000, 6000, 1000):
        project.panel_file.write_bytes(data[:size])
        assert ticker.runs(seconds=10, ticks=2) == 0
    project.panel_file.write_bytes(data)
    assert ticker.runs() == 1


def test_a_change_made_while_the_daemon_was_down_triggers_a_run(project, monkeypatch):
    flip(project)
    assert Ticker(project, monkeypatch).runs() == 1


def test_a_study_that_never_ran_is_not_started(unrun, monkeypatch):
    ticker = Ticker(unrun, monkeypatch)
    assert ticker.runs() == 0
    flip(unrun)
    unrun.configure(trees={"max_depth": 1})
    assert ticker.runs() == 0


@pytest.mark.parametrize("noticed", [True, False])
def test_restoring_a_broken_file_reruns_once(project, ticker, noticed):
    sound = project.panel_file.read_bytes()
    project.edit_panel(
        lambda panel: pl.concat([panel, panel.head(1).with_columns(next_return=0.5)])
    )
    if noticed:
        assert ticker.runs() == 1
    assert project.invoke("run").exit_code == 2
    if noticed:
        assert ticker.runs() == 0
    project.panel_file.write_bytes(sound)
    assert ticker.runs() == 1
    project.run()
    assert ticker.runs() == 0


def test_the_sensor_waits_for_a_run_of_the_study(project, ticker):
    flip(project)
    with FileLock(project.location.lock("run").lock_file):
        assert ticker.runs() == 0
    assert ticker.runs() == 1


@pytest.mark.parametrize(("asset", "runs"), [("report", 0), ("someone_elses", 1)])
def test_the_sensor_waits_for_a_backfill_of_the_study(project, ticker, asset, runs):
    flip(project)
    with project.instance() as ticker.instance:
        add_backfill(ticker.instance, [asset])
        assert ticker.runs() == runs


def test_a_broken_study_is_reported_and_not_run(project, ticker):
    project.configure(trees={"max_dept": 1})
    assert ticker.runs() == 0
    assert "max_depth" in ticker.last.skip_message


@pytest.mark.parametrize("change", [{"folds": {"count": 2}}, {"candidates": ["momentum"]}])
def test_new_folds_or_assets_wait_for_a_reload(project, ticker, monkeypatch, change):
    project.configure(**change)
    assert ticker.runs() == 0
    reloaded = Ticker(project, monkeypatch)
    reloaded.cursor = ticker.cursor
    assert reloaded.runs() == 1
