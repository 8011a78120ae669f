import os

import pytest

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"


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
