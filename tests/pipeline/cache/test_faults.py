"""Kills, a full disk and two runs at once."""

import errno
import random
import shutil
import signal
import time
from pathlib import Path

import dagster as dg
import polars as pl
import pytest
from support.studies import assert_same_tables

from panelgrove.cache import durable, export
from panelgrove.cache.manifest import NOTICE

KILLS = 4


def revise(project):
    project.edit_panel(lambda panel: panel.with_columns(pl.col("next_return").reverse()))


@pytest.fixture(scope="module")
def revised(finished, tmp_path_factory):
    """The tables of an undisturbed run on revised data."""
    project = finished.copy(tmp_path_factory.mktemp("revised"))
    revise(project)
    project.build()
    return project.tables()


def assert_whole(project, *runs):
    tables = project.tables()
    matching = [run for run in runs if all(tables[name].equals(run[name]) for name in tables)]
    assert matching or (project.folder / NOTICE).exists()


def test_killed_runs_leave_whole_tables_and_the_next_run_finishes(project, finished, revised):
    record = project.study_file.with_name("study.holdout.jsonl")
    lines, chance = record.read_text(), random.Random(0)
    revise(project)
    for steps in sorted(chance.sample(range(1, 17), KILLS)):
        run = project.start("run")
        for _ in range(steps):
            run.stdout.readline()
        time.sleep(chance.random() / 20)
        run.kill()
        run.communicate()
        assert run.returncode == -signal.SIGKILL
        assert_whole(project, finished.tables(), revised)
    project.run()
    assert_same_tables(project.tables(), revised)
    assert record.read_text() == lines
    with project.instance() as instance:
        assert instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])) == 0


def half_written(path, data):
    with path.open("wb") as stream:
        stream.write(data[: len(data) // 2])
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("where", ["store", "tables"])
def test_a_full_disk_leaves_earlier_results_whole(project, revised, monkeypatch, where):
    before = project.published()
    revise(project)
    owner, name = (Path, "write_bytes") if where == "store" else (export, "write_synced")
    write, room = getattr(owner, name), iter(range(8))

    def filling(path, data):
        (half_written if next(room, None) is None else write)(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, filling)
        result = project.invoke("run")
    assert result.exit_code == 1
    assert "No space left" in result.output
    assert project.published() == before
    project.build()
    assert_same_tables(project.tables(), revised)


def test_a_full_disk_keeps_the_holdout_sealed_and_its_record_whole(project, monkeypatch):
    record = project.study_file.with_name("study.holdout.jsonl")
    lines = record.read_text()
    monkeypatch.setattr(durable, "write_synced", half_written)
    result = project.invoke("holdout", "--reason", "final")
    assert "stays sealed" in result.output
    assert record.read_text() == lines
    assert "holdout_scores" not in project.tables()


def test_a_damaged_dagster_log_is_a_message_whose_remedy_works(project):
    (project.folder / "dagster" / "history" / "runs.db").write_bytes(b"broken" * 1000)
    result = project.invoke("run")
    assert (result.exit_code, "delete that folder" in result.output) == (1, True)
    shutil.rmtree(project.folder / "dagster")
    project.run()
    assert project.computed() == set()


def test_two_runs_at_once_take_turns(unrun, finished):
    runs = [unrun.start("run") for _ in range(2)]
    outputs = [run.communicate(timeout=240)[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
    assert sorted("computed in" in output for output in outputs) == [False, True]
    assert_same_tables(unrun.tables(), finished.tables())
    assert len(unrun.study_file.with_name("study.holdout.jsonl").read_text().splitlines()) == 1
