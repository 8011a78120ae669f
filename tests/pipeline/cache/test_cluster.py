import subprocess
import sys
from contextlib import closing, contextmanager

import numpy as np
import polars as pl
import pytest
from support.factors import french_factors, write_french
from support.prices import index_of, price_project
from support.studies import assert_same_tables, free_port, wait_for

from panelgrove.cache import cluster, code
from panelgrove.errors import InputError

distributed = pytest.importorskip("distributed")

SPREAD = {"labeled_panel", "tradability", "panel_trees", "candidate_models", "live_panel"}
SPREAD |= {"fund_warmup", "fund_scores"}
NEWER_TABLES = {
    *("signals", "join_accounting", "candidate_verdicts", "candidate_models"),
    *("portfolio_returns", "factor_alphas", "portfolio_alphas", "scores", "fund_returns"),
}


@contextmanager
def dask(*arguments):
    options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", *arguments, *options]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def scheduler():
    port = free_port()
    with (
        dask("scheduler", "--port", str(port)),
        distributed.Client(f"tcp://127.0.0.1:{port}", timeout=60) as client,
    ):
        yield client


def every_stage(root):
    """A study of daily prices that has every optional stage."""
    root.mkdir()
    project = price_project(
        root,
        market={"path": "index.parquet", "date": "timestamp", "close": "close"},
        factors={"path": "factors.csv"},
        universe={"where": "sentiment > -2", "min_size_rank": 0.05},
        folds={"count": 2, "train": "expanding", "validation": 6},
        candidates=["sentiment"],
        models=["ridge", "tree", "frontier", "forest"],
        liquidity={"per_dollar": 1},
        live={},
    )
    project.configure(panel={"join": [{"path": "sentiment.parquet"}]})
    bars = pl.read_parquet(root / "bars.parquet")
    index_of(bars).write_parquet(root / "index.parquet")
    keys = bars.select(pl.col("timestamp").dt.month_end(), "symbol").unique(maintain_order=True)
    sentiment = np.random.default_rng(0).normal(size=keys.height)
    keys.with_columns(sentiment=sentiment).write_parquet(root / "sentiment.parquet")
    later = pl.col("date").dt.offset_by("4y").dt.month_end()
    write_french(root / "factors.csv", french_factors().with_columns(later))
    return project


def without_clock(project):
    return {name: table.drop("stored_at", strict=False) for name, table in project.tables().items()}


def test_a_cluster_gives_the_local_tables_even_if_a_worker_is_killed(tmp_path, scheduler):
    address, local = scheduler.scheduler.address, every_stage(tmp_path / "local")
    remote = local.copy(tmp_path / "remote")
    remote.configure(compute={"scheduler": address})
    local.build()
    worker = ("worker", address, "--nthreads", "1", "--no-nanny", "--name")
    with (
        dask(*worker, "doomed") as doomed,
        dask(*worker, "survivor"),
        distributed.get_task_stream(scheduler) as tasks,
    ):
        scheduler.wait_for_workers(2, timeout=60)
        workers = scheduler.scheduler_info()["workers"]
        (victim,) = [at for at, about in workers.items() if about["name"] == "doomed"]
        run = remote.start("run")
        wait_for(lambda: run.poll() is not None or scheduler.processing()[victim])
        assert run.poll() is None, run.stdout.read()
        doomed.kill()
        output, _ = run.communicate(timeout=240)
    assert run.returncode == 0, output
    assert {task["key"].split("-")[0] for task in tasks.data} >= SPREAD
    assert {name for name, table in remote.tables().items() if table.height} >= NEWER_TABLES
    assert_same_tables(without_clock(remote), without_clock(local))


def test_an_unreachable_scheduler_is_a_clear_error(unrun):
    unrun.configure(compute={"scheduler": f"tcp://127.0.0.1:{free_port()}"})
    result = unrun.invoke("run")
    assert result.exit_code == 2
    assert "No Dask scheduler answers" in result.output


def test_a_late_worker_of_another_version_is_refused_and_losing_all_ends_the_wait(
    scheduler, monkeypatch
):
    address = scheduler.scheduler.address
    with dask("worker", address, "--nthreads", "1", "--no-nanny") as worker:
        scheduler.wait_for_workers(1, timeout=60)
        with closing(cluster.Cluster(address)) as joined:
            assert joined.result(joined.submit(abs, -2)) == 2
            with pytest.raises(InputError, match=r"called exit\(0\)"):
                joined.result(joined.submit(lambda status: sys.exit(status), 0))
            scheduler.run(
                exec, f"import {code.__name__} as c; c.package_digest = lambda: 'other'", {}
            )
            with pytest.raises(InputError, match="does not run this version"):
                joined.result(joined.submit(abs, -2))
            worker.kill()
            monkeypatch.setattr(cluster, "WORKER_SECONDS", 1)
            with pytest.raises(OSError, match="lost all its workers"):
                joined.result(joined.submit(abs, -2))


def test_a_scheduler_without_workers_is_a_clear_error(unrun, scheduler, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
    unrun.configure(compute={"scheduler": scheduler.scheduler.address})
    with pytest.raises(InputError, match="has no workers"):
        unrun.build("panel")
