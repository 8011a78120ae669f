import os

import pytest

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"

SLOW_FIXTURES = {"browser", "browser_page", "scheduler"}
SLOW_HELPERS = {"chromium_page", "firefox_page", "served", "dask"}


def pytest_itemcollected(item):
    """A test is slow if it starts a browser, the daemon or a cluster, itself or by a fixture."""
    if SLOW_FIXTURES & {*item.fixturenames} or SLOW_HELPERS & {*item.function.__code__.co_names}:
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A small simulated study, run to the end. Tests that change anything use `project`."""
    from support.studies import Project

    project = Project.simulate(tmp_path_factory.mktemp("finished"))
    project.run()
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "project")


@pytest.fixture
def unrun(tmp_path):
    """The same study, with no results and no holdout record."""
    from support.studies import Project

    return Project.simulate(tmp_path / "unrun")
