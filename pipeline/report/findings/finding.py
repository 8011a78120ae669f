"""What a finding is, and how scores are read on validation periods and on the holdout."""

from dataclasses import dataclass
from typing import Any, Literal

from panelgrove.report.table_source import TableSource

LEVEL = 0.05
"""The level at which an IC, a gap or a return is said to be beyond chance."""

HELD_UP, WITHIN_CHANCE, FAILED, UNTESTED = "held up", "within chance", "failed", "not tested"

Row = dict[str, Any]


def wins(size: float | None, p: float | None) -> bool:
    """Whether something that should be positive is so beyond chance."""
    return size is not None and p is not None and size > 0 and p < LEVEL


def outcome(size: float | None, p: float | None) -> str:
    """How something that should be positive went on the holdout."""
    if size is not None and size <= 0:
        return FAILED
    if size is None or p is None:
        return UNTESTED
    return HELD_UP if wins(size, p) else WITHIN_CHANCE


def model_scores(tables: TableSource, name: str = "model_scores") -> list[Row]:
    """The models' rows, filled in where a stored one has no baseline or adjusted p-value."""
    return [
        {
            "baseline": "ridge",
            "coverage": 1.0,
            "p_holm": row.get("p_value"),
            "ic_vs_baseline": row.get("ic_vs_ridge"),
            "vs_baseline_p_holm": row.get("vs_ridge_p"),
            **row,
        }
        for row in tables.rows(name)
    ]


def predicts(row: Row) -> bool:
    return wins(row["ic_mean"], row["p_holm"])


def annual_return(row: Row) -> float | None:
    """The return that is tested: net, or gross where costs are unknown."""
    return row[f"annual_{row['basis']}"]


def sharpe_ratio(row: Row) -> float:
    """The Sharpe ratio of that return, for a portfolio that could be tested."""
    return row[f"sharpe_{row['basis']}"]


def earns(row: Row) -> bool:
    return wins(annual_return(row), row["p_holm"])


def costs_of(row: Row) -> str:
    return "after costs" if row["basis"] == "net" else "before costs"


def best_portfolio(tables: TableSource) -> Row | None:
    """The highest Sharpe ratio on validation periods, among those that earn if any does."""
    tested = (row for row in tables.rows("portfolio_scores") if row["p_holm"] is not None)
    return max(tested, key=lambda row: (earns(row), sharpe_ratio(row)), default=None)


def portfolio_on_holdout(tables: TableSource, model: str) -> Row | None:
    rows = tables.rows("holdout_portfolio_scores")
    return next((row for row in rows if row["model"] == model), None)


Tone = Literal["found", "nothing", "warning"]


@dataclass(frozen=True)
class Finding:
    """A topic's headline and sentences. The tone colours its card on the page."""

    topic: str
    headline: str
    tone: Tone
    sentences: list[str]
