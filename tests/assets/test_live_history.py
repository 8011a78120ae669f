"""What live scoring keeps from one period to the next, through faults and upgrades."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.live import Feed, newest

from panelgrove.errors import InputError
from panelgrove.records import scores as stored
from panelgrove.records.validation import validation_record


def test_a_trial_is_no_part_of_the_history_and_trades_start_from_what_was_last_published(tmp_path):
    feed = Feed(tmp_path, market=None, models=["ridge"], panel={"sample_firms": 80})
    project = feed.project
    feed.score(-2)
    project.configure(panel={"sample_firms": None})
    first = feed.score(-2)
    corrected = feed.score(-2, newest(-pl.col("momentum")))
    assert feed.warnings() == {"as_stored"}
    target = feed.score(-1)
    assert_frame_equal(
        project.table("score_history").select(first.columns), pl.concat([first, target])
    )
    trades = project.table("score_trades").select("symbol", weight="trade")
    reached = pl.concat([corrected.select(trades.columns), trades]).group_by("symbol").sum()
    gaps = reached.join(target, on="symbol", how="left").fill_null(0)
    np.testing.assert_allclose(gaps["weight"], gaps["weight_right"], atol=1e-12)


def test_judging_what_is_current_loads_no_numerical_library():
    code = "import sys, panelgrove.assets.graph, panelgrove.live.deliveries; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "sklearn"} & set(loaded)


def test_the_traded_model_is_validations_best_and_then_stays_put(tmp_path):
    feed = Feed(tmp_path, market=None, models=["ridge", "tree"])
    project = feed.project

    def traded(month):
        feed.score(month)
        assert set(project.table("orders")["model"]) == set(project.table("live_book")["model"])
        return project.table("live_book").select("model", "chosen").row(0)

    first = traded(-3)
    other, best = project.table("portfolio_scores").sort("sharpe_net")["model"]
    assert first == (best, "best")
    project.configure(live={"model": other})
    assert traded(-2) == (other, "named")
    project.configure(live={"model": None})
    assert traded(-1) == (other, "kept")


def test_a_run_that_fails_or_is_killed_stores_its_period_only_whole(tmp_path, monkeypatch):
    feed = Feed(tmp_path, market=None, models=["ridge"], live={"fit_on": "all"})
    project, first = feed.project, feed.score(-2)
    history = stored.ScoreHistory.at(project.location)
    feed.deliver(-1, newest(-pl.col("momentum")))
    with project.opened() as run:
        run.runner.build_all("live_report")
        feed.deliver(-1)
        os.utime(project.panel_file, (0, 0))
        with pytest.raises(InputError, match="changed during the run"):
            run.publish()
    assert len(history.files()) == 1 and not history.files("judged")

    write = stored.write_durably
    for kind in ("orders", "scores", "judged"):

        def killed(path, data, kind=kind):
            if path.parent.name == kind:
                raise KeyboardInterrupt
            write(path, data)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(stored, "write_durably", killed)
            project.build("live_report")
    second = feed.score(-1)
    assert_frame_equal(
        project.table("score_history").select(first.columns), pl.concat([first, second])
    )
    assert len(history.files("orders")) == 2 and len(history.files("judged")) == 1
    assert not history.files("latest") and feed.warnings() == set()


KILLED_AFTER_A_WRITE = """
import os, signal, sys
from panelgrove.cli.commands import app
from panelgrove.records import scores
write = scores.write_durably
def killing(path, data):
    write(path, data)
    if path.parent.name == "scores":
        os.kill(os.getpid(), signal.SIGKILL)
scores.write_durably = killing
app(sys.argv[1:])
"""


def test_a_process_that_is_killed_as_it_stores_a_period_loses_nothing(tmp_path):
    feed = Feed(tmp_path, market=None, models=["ridge"], live={"fit_on": "all"})
    project, first = feed.project, feed.score(-2)
    feed.deliver(-1)
    arguments = ["score", project.study_file, "--out", project.folder]
    killed = subprocess.run([sys.executable, "-c", KILLED_AFTER_A_WRITE, *arguments])
    assert killed.returncode == -signal.SIGKILL
    second = feed.score(-1)
    history = project.table("score_history").select(first.columns)
    assert_frame_equal(history, pl.concat([first, second]))
    assert project.table("live_record")["timestamp"].to_list() == [feed.months[-2]]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_history_opens_whole_and_is_continued(tmp_path, version):
    """Never regenerate these files: add a folder for a new format."""
    feed = Feed(
        tmp_path,
        market=None,
        models=["ridge"],
        live={"fit_on": "all"},
        panel={"features": ["momentum", "quality"]},
    )
    project, sample = feed.project, Path(__file__).parents[1] / "stored" / f"history_{version}"
    shutil.copytree(sample, project.folder / "history" / "study")
    with project.runner() as runner:
        assert validation_record(runner)["model"][0] == "ridge"
    feed.score(-1)
    old = pl.concat(map(pl.read_parquet, sorted(sample.glob("scores/*.parquet"))))
    old, history = old.drop(stored.UNPUBLISHED, strict=False), project.table("score_history")
    assert_frame_equal(history.select(old.columns)[: len(old)], old, check_exact=True)
    record = project.table("live_record")
    assert record["timestamp"].to_list() == feed.months[-3:-1].to_list()
    for path in sample.glob("scores/judged/*.parquet"):
        assert_frame_equal(
            record[:1], pl.read_parquet(path, columns=record.columns), check_exact=True
        )
    assert project.table("score_trades")["last_weight"].abs().sum() == pytest.approx(2, abs=0.2)
