import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from support.studies import assert_same_tables, free_port, wait_for

from panelgrove.cache import cluster, code
from panelgrove.errors import InputError

distributed = pytest.importorskip("distributed")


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


def test_a_cluster_gives_the_local_tables_even_if_a_worker_is_killed(project, unrun, scheduler):
    address = scheduler.scheduler.address
    ensembles = {"models": ["ridge", "tree", "forest"], "trees": {"forest": {"n_estimators": 30}}}
    project.configure(**ensembles)
    project.build()
    unrun.configure(**ensembles, compute={"scheduler": address})
    worker = ("worker", address, "--nthreads", "1", "--no-nanny", "--name")
    with dask(*worker, "doomed") as doomed, dask(*worker, "survivor"):
        scheduler.wait_for_workers(2, timeout=60)
        workers = scheduler.scheduler_info()["workers"]
        (victim,) = [at for at, about in workers.items() if about["name"] == "doomed"]
        run = unrun.start("run")
        wait_for(lambda: run.poll() is not None or scheduler.processing()[victim])
        assert run.poll() is None, run.stdout.read()
        doomed.kill()
        output, _ = run.communicate(timeout=240)
    assert run.returncode == 0, output
    assert_same_tables(unrun.tables(), project.tables())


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
