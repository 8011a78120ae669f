"""Which model is the best: the one that the findings lead with, and that is traded live."""

from collections.abc import Sequence
from typing import Any

LEVEL = 0.05
"""The level at which an IC, a gap or a return is said to be beyond chance."""

Row = dict[str, Any]


def best_model(funds: Sequence[Row], portfolios: Sequence[Row] = ()) -> Row | None:
    """The best model's row: of its fund where there are funds, and else of its paper portfolio.

    It has the highest Sharpe ratio of the tested return, among those that earn beyond chance if
    any does. A fund that held nothing counts as zero, so it is better than one that loses, and
    paper portfolios settle a tie. Without funds, and with no portfolio tested, there is none.

    Args:
        funds: The rows of `fund_scores`.
        portfolios: The rows of `portfolio_scores`.

    Example:
        >>> idle = {"model": "a", "basis": "net", "annual_net": 0, "p_holm": None}
        >>> funds = [idle | {"information_ratio": None}, idle | {"information_ratio": -0.3}]
        >>> best_model(funds) is funds[0]
        True
    """
    tested = [row for row in portfolios if row["p_holm"] is not None]
    paper = {row["model"]: _merit(row) for row in tested}
    last = False, float("-inf")
    return max(
        funds or tested, key=lambda row: (_merit(row), paper.get(row["model"], last)), default=None
    )


def _merit(row: Row) -> tuple[bool, float]:
    # Other trials must not change which model is traded.
    return wins(annual_return(row), row["p_holm"]), sharpe_ratio(row) or 0


def wins(size: float | None, p: float | None) -> bool:
    """Whether something that should be positive is so beyond chance."""
    return size is not None and p is not None and size > 0 and p < LEVEL


def annual_return(row: Row) -> float | None:
    """The return that is tested: net, over a benchmark, or gross where costs are unknown."""
    return row[f"annual_{row['basis']}"]


def sharpe_ratio(row: Row) -> float | None:
    """The Sharpe ratio of that return."""
    return row["information_ratio" if "information_ratio" in row else f"sharpe_{row['basis']}"]


def earns(row: Row) -> bool:
    """Whether the return is beyond chance, allowing for all trials if the row counts several."""
    return wins(annual_return(row), row.get("p_search", row["p_holm"]))
