import gc
import os
from functools import cache

import pytest
from filelock import FileLock

from panelgrove.numerics.machine import collect_seldom

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
# Idle threads of OpenMP and OpenBLAS would spin, on cores that the other workers need.
os.environ |= {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}
collect_seldom()

SLOW_FIXTURES = {"browser", "browser_page", "scheduler"}
SLOW_HELPERS = {"chromium_page", "firefox_page", "served", "dask"}
LONGEST = {"test_ui.py", "test_cluster.py", "test_faults.py"}
"""These mostly wait for other processes. They go first, so that no run ends on them alone."""


def pytest_itemcollected(item):
    """A test is slow if it starts a browser, the daemon or a cluster, itself or by a fixture."""
    if SLOW_FIXTURES & {*item.fixturenames} or SLOW_HELPERS & {*item.function.__code__.co_names}:
        item.add_marker(pytest.mark.slow)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST)


@pytest.fixture(scope="session", autouse=True)
def _once_per_worker():
    from alembic.script import ScriptDirectory

    # Dagster would load all its migration scripts again for each database that it opens.
    ScriptDirectory.from_config = cache(ScriptDirectory.from_config)
    # What collecting the tests has loaded stays, and need not be scanned for cycles.
    gc.freeze()


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """A small simulated study, run to the end. Tests that change anything use `project`.

    The first worker to ask runs it, and so compiles most kernels for the others too.
    """
    from support.studies import Project

    own = tmp_path_factory.getbasetemp()
    shared = (own if worker_id == "master" else own.parent) / "shared"
    project = Project(shared / "study.yaml", shared / "results")
    with FileLock(shared.with_suffix(".lock")):
        if not (project.folder / "report.html").exists():
            Project.simulate(shared).run()
        return project.copy(tmp_path_factory.mktemp("finished"))


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "project")


@pytest.fixture
def unrun(tmp_path):
    """The same study, with no results and no holdout record."""
    from support.studies import Project

    return Project.simulate(tmp_path / "unrun")
