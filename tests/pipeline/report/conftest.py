import pytest


@pytest.fixture(scope="session")
def tables(finished):
    return finished.tables()
