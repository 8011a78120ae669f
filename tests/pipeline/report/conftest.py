import pytest
from support.report import fund_tables

from panelgrove.evaluation import triage
from panelgrove.simulation import simulate_market


@pytest.fixture(scope="session")
def tables(finished):
    return finished.tables()


@pytest.fixture(scope="session")
def with_candidate(tables):
    """The study's tables, and those of a fund and of a candidate from like markets."""
    market = simulate_market(firms=80, months=60, noise=0)
    names = {"label": "next_return", "date": "timestamp", "entity": "symbol"}
    result = triage(market.panel, features=market.features, candidates="momentum", **names)
    return (
        tables
        | fund_tables("good", "wrong")
        | {name: getattr(result, name) for name in ("candidate_verdicts", "candidate_tests")}
    )
