"""A run with workers gives what a run without them gives, and leaves no process behind."""

import logging
import os
import re
import signal
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl
import psutil
import pytest

from panelgrove.assets import stage
from panelgrove.assets.graph import study_graph
from panelgrove.cache.pool import Pool
from panelgrove.cache.progress import PROGRESS
from panelgrove.cache.workers import Workers, workers_help
from panelgrove.resources.study import open_run

pytestmark = pytest.mark.skipif(not workers_help(), reason="Workers need Linux and two cores.")


@contextmanager
def run_with_workers(project, extra=()):
    def graph_of(study):
        return study_graph(study, extra)

    with (
        closing(Pool(project.study.compute)) as pool,
        open_run(project.location, graph_of, pool, workers=True) as run,
    ):
        yield run


def outcome(workers, job):
    while not job.outcome.done():
        workers.listen(block=True)
    return job.outcome.result()


def test_the_command_publishes_the_same_bytes_with_workers(unrun, finished):
    process, family, libraries = unrun.start("run"), set(), ""
    while process.poll() is None:
        family.update(psutil.Process(process.pid).children(recursive=True))
        libraries += Path(f"/proc/{process.pid}/maps").read_text()
        time.sleep(0.2)
    printed = process.stdout.read()
    assert process.returncode == 0 and "DeprecationWarning" not in printed, printed
    assert len(family) >= 2 and still_running(family) == []
    assert "polars" in libraries and not re.search("llvmlite|scipy/|sklearn", libraries)
    ours, theirs = unrun.tables(), finished.tables()
    # These hold the time of the run.
    dated = {"trials", "holdout_status"}
    assert [name for name in theirs.keys() - dated if not ours[name].equals(theirs[name])] == []
    assert unrun.materializations().keys() == finished.materializations().keys()
    assert unrun.computed() == finished.computed()


def still_running(processes, seconds=10):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    end = time.monotonic() + seconds
    while (left := list(filter(alive, processes))) and time.monotonic() < end:
        time.sleep(0.05)
    return left


def test_workers_end_with_a_command_that_is_killed(unrun):
    process = unrun.start("run")
    while "labeled_panel" not in process.stdout.readline():
        assert process.poll() is None
    family = psutil.Process(process.pid).children(recursive=True)
    process.kill(), process.wait()
    assert len(family) >= 2 and still_running(family, seconds=30) == []


def test_stages_run_ahead_but_none_reads_development_rows_before_the_record_knows(unrun):
    @stage(exports="where")
    def where(folds):
        return pl.DataFrame({"process": [os.getpid()]})

    def wait_for_all(run):
        for _ in range(100):
            run.ahead.advance(), time.sleep(0.01)

    with run_with_workers(unrun, [where]) as run:
        graph, folds = run.runner.graph, run.runner.folds
        wanted = graph.upstream("where", "triage_ledger", "market")
        run.plan(wanted, folds)
        assert run.build("panel", folds).error is None
        while not run.runner.is_current("labeled_panel"):
            run.ahead.advance(), time.sleep(0.01)
        wait_for_all(run)
        assert not run.runner.is_current("folds") and not run.record.path.exists()

        run.before_reading("labeled_panel"), run.plan(wanted, folds)
        while not run.runner.is_current("triage_ledger"):
            run.ahead.advance(), time.sleep(0.01)
        assert run.build("labeled_panel", folds).outcomes[0].computed
        assert not run.runner.is_current("where")
        entry = run.build("where", folds).outcomes[0].entry
        assert entry.read("where").item() == os.getpid()


def test_a_failed_check_comes_back_as_it_does_without_workers(unrun):
    unrun.edit_panel(lambda rows: rows.with_columns(momentum=pl.col("momentum") / 0))
    with unrun.opened() as run:
        here = run.build("panel", None)
    with run_with_workers(unrun) as run:
        run.plan(list(run.runner.graph), run.runner.folds)
        there = run.build("panel", None)
        assert not run.runner.is_current("labeled_panel")
    assert "'momentum' is infinite" in str(there.error)
    assert (type(there.error), str(there.error)) == (type(here.error), str(here.error))
    assert replace(there, error=None, seconds=0) == replace(here, error=None, seconds=0)


def test_a_study_that_limits_its_threads_takes_no_workers(unrun):
    unrun.configure(compute={"threads": 2})
    with run_with_workers(unrun) as run:
        assert run.ahead is None


def test_logs_progress_and_a_death_reach_the_parent(caplog):
    def talk():
        from panelgrove.cache.progress import PROGRESS

        logging.getLogger("panelgrove.inputs").warning("Note: %s", "a note")
        PROGRESS.expect(3, "blocks"), PROGRESS.count_one(), time.sleep(0.5)
        return "dagster" in sys.modules

    workers = Workers()
    try:
        job, seen = workers.submit(talk), set()
        while not job.outcome.done():
            workers.listen(block=True), seen.add(job.counted)
        assert job.outcome.result() is False
        assert (1, 3, "blocks") in seen and PROGRESS.counted() == (0, 0, "")
        assert "Note: a note" in caplog.messages
        with pytest.raises(OSError, match="lack of memory"):
            outcome(workers, workers.submit(lambda: os.kill(os.getpid(), signal.SIGKILL)))
        assert not workers.started
    finally:
        workers.stop()
