"""What a study found, in plain sentences. It imports little, since every run prints them."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from panelgrove.report.findings.features import about_candidates, about_features
from panelgrove.report.findings.finding import Finding
from panelgrove.report.findings.fund import about_fund, about_limits
from panelgrove.report.findings.holdout import about_holdout
from panelgrove.report.findings.models import about_models
from panelgrove.report.findings.portfolios import about_portfolios
from panelgrove.report.findings.regimes import about_regimes
from panelgrove.report.findings.trials import about_trials
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed

_SURVIVORS_BELOW = 0.01
"""The share of firms that leave in a year. Failures and takeovers usually remove 4% to 10%."""
_FEWEST_FIRM_YEARS = 200
"""In fewer, even a panel that keeps its failures may happen to lose none."""


def findings(tables: Mapping[str, pl.DataFrame | pl.LazyFrame]) -> list[str]:
    """The findings of whichever tables are present.

    Args:
        tables: A study's tables, by name. A lazy one is read only if it is needed.

    Example:
        >>> status = pl.DataFrame({"seal": ["2020"], "furthest_seal": ["2020"], "openings": [0]})
        >>> findings({"holdout_status": status})
        ['The holdout, from 2020, is sealed and has never been opened.']
    """
    return [sentence for found in by_topic(TableSource(tables)) for sentence in found.sentences]


def by_topic(tables: TableSource) -> list[Finding]:
    topics = {
        "fund_scores": about_fund,
        "portfolio_scores": about_portfolios,
        "candidate_verdicts": about_candidates,
        "triage_ledger": about_features,
        "regime_diagnostics": about_regimes,
        "model_scores": about_models,
        "trials": about_trials,
        "holdout_status": about_holdout,
        "fund_returns": about_limits,
        "firm_exits": about_data,
        "price_faults": about_prices,
    }
    found = (finding(tables) for table, finding in topics.items() if table in tables)
    return [finding for finding in found if finding is not None]


def about_prices(tables: TableSource) -> Finding | None:
    """How many jumps in the daily prices were taken for faults, and what was done with them."""
    if not (actions := Counter(row["action"] for row in tables.rows("price_faults"))):
        return None
    done = {
        "mended": "mended",
        "left out": "left out of signals and labels",
        "kept": "kept as real",
    }
    parts = [f"{actions[action]:,} {words}" for action, words in done.items() if actions[action]]
    sentence = (
        f"The daily prices have {count(actions.total(), 'false or doubtful jump')} before the "
        f"holdout, with {listed(parts)}. The table price_faults names each firm and day."
    )
    return Finding("Data", "Faults in the prices", "warning", [sentence])


def first_screen(found: list[Finding]) -> tuple[Finding | None, list[Finding]]:
    """The finding that gives the study's headline, and the warnings that have no key figure."""
    notices = [each for each in found if each.tone == "warning" and not each.figures]
    return next((each for each in found if each not in notices), None), notices


def about_data(tables: TableSource) -> Finding | None:
    """A warning if almost no firm leaves the panel."""
    years = tables.rows("firm_exits")
    # Near the end, a firm that only pauses looks like one that left.
    years = years[: len(years) - len(years) // 3]
    left, firm_years = (sum(year[key] for year in years) for key in ("left", "firm_years"))
    if firm_years < _FEWEST_FIRM_YEARS or left >= _SURVIVORS_BELOW * firm_years:
        return None
    leaving = f"only {count(left, 'firm')} ({left / firm_years:.1%} a year)" if left else "no firm"
    sentences = [
        f"The panel seems to hold survivors only: {leaving} left it from "
        f"{years[0]['year']} to {years[-1]['year']}.",
        "Without the firms that failed, a feature such as a low price or a small size can seem to "
        "predict when it does not. Add the delisted firms before you rely on these findings.",
    ]
    return Finding("Data", "Survivors only", "warning", sentences)
