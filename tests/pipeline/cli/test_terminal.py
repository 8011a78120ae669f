"""Progress and Ctrl-C, on a real terminal."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import dagster as dg
import pytest

from panelgrove.cache.progress import PROGRESS
from panelgrove.cli.progress import Status

pty = pytest.importorskip("pty")

SLOW = {"models": ["forest"], "trees": {"forest": {"n_estimators": 5000}}}


@contextmanager
def terminal(project, command):
    """The running command, and a function that reads its screen up to a pattern."""
    screen, line = pty.openpty()
    arguments = [sys.executable, "-m", "panelgrove", *project.arguments(command)]
    # Tests that run in the background inherit an ignored SIGINT, which a terminal's job never has.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    process = subprocess.Popen(
        arguments,
        env=os.environ | {"TERM": "xterm"},
        stdout=line,
        stderr=line,
        start_new_session=True,
        preexec_fn=heeding,
    )
    os.close(line)

    def read_until(pattern):
        text = ""
        while not re.search(pattern, text):
            text += os.read(screen, 4096).decode()
        return text

    try:
        yield process, read_until
    finally:
        process.kill()
        process.wait()
        os.close(screen)


def test_a_stage_shows_its_progress_and_ends_on_one_ctrl_c(project):
    before = project.published()
    project.configure(**SLOW)
    with terminal(project, "run") as (process, read_until):
        read_until(r"panel_trees +0 of 3 folds, 1 s")
        start = time.monotonic()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(30) == 130
        assert time.monotonic() - start < 2
        assert "Traceback" not in read_until("Interrupted")
    assert project.published() == before
    with project.instance() as instance:
        assert instance.get_runs(limit=1)[0].status == dg.DagsterRunStatus.CANCELED


def test_a_log_file_gets_a_line_for_each_period_of_a_stage(capsys, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(PROGRESS, "get_time", lambda: clock[0])
    status = Status()
    with PROGRESS.working_on("panel_trees"):
        PROGRESS.expect(3, "folds")
        for clock[0] in (9, 10, 19, 21):
            status.tick()
            PROGRESS.count_one()
    status.tick()
    lines = [" ".join(line.split()) for line in capsys.readouterr().err.splitlines()]
    assert lines == ["panel_trees 1 of 3 folds, 10 s", "panel_trees 3 of 3 folds, 21 s"]


def test_the_next_run_clears_a_killed_audits_scratch(project):
    project.configure(market=None, models=["ridge"], folds={"count": 1})
    project.build()
    files = set(project.folder.rglob("*"))
    with terminal(project, "audit") as (_, read_until):
        read_until("Running it again")
    assert set(project.folder.rglob("*")) > files
    project.build()
    assert set(project.folder.rglob("*")) == files
