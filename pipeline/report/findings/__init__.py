"""What a study found, in plain sentences. It imports little, since every run prints them."""

from collections.abc import Mapping

import polars as pl

from panelgrove.report.findings.candidates import about_candidates
from panelgrove.report.findings.data import about_data
from panelgrove.report.findings.features import about_features
from panelgrove.report.findings.finding import Finding
from panelgrove.report.findings.holdout import about_holdout
from panelgrove.report.findings.models import about_models
from panelgrove.report.findings.portfolios import about_portfolios
from panelgrove.report.findings.regimes import about_regimes
from panelgrove.report.table_source import TableSource


def findings(tables: Mapping[str, pl.DataFrame | pl.LazyFrame]) -> list[str]:
    """The findings of whichever tables are present.

    Args:
        tables: A study's tables, by name. A lazy one is read only if it is needed.
    """
    return [sentence for found in by_topic(TableSource(tables)) for sentence in found.sentences]


def by_topic(tables: TableSource) -> list[Finding]:
    topics = {
        "portfolio_scores": about_portfolios,
        "candidate_verdicts": about_candidates,
        "triage_ledger": about_features,
        "regime_diagnostics": about_regimes,
        "model_scores": about_models,
        "holdout_status": about_holdout,
        "firm_exits": about_data,
    }
    found = (finding(tables) for table, finding in topics.items() if table in tables)
    return [finding for finding in found if finding is not None]
