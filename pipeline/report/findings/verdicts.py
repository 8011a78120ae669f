"""One verdict for each feature: the ledger's, and for a confirmed one whether it can be traded."""

from panelgrove.notes import CONFIRMED, STATUS
from panelgrove.report.findings.scores import Row, wins
from panelgrove.report.table_source import TableSource

SURVIVES = "survives"
RANKS_ONLY = "ranks only"
NOT_AFTER_COSTS = "not after costs"
NEEDS_SMALL_FIRMS = "needs small firms"

MEANINGS = {
    SURVIVES: "Its spread after costs is beyond chance, also without small firms where the panel "
    "gives sizes.",
    NEEDS_SMALL_FIRMS: "Its spread after costs is beyond chance, but not without small firms.",
    NOT_AFTER_COSTS: "Its spread after costs is a loss, or could be chance.",
    RANKS_ONLY: "Even before costs, its spread does not significantly agree with its IC.",
}
"""What may become of a confirmed feature, from the best to the worst."""


def verdicts(tables: TableSource) -> dict[str, str]:
    """Each feature's verdict, in the ledger's order."""
    trading = {row["feature"]: row for row in tables.rows("tradability")}
    sized = has_sizes(tables)
    return {
        row["feature"]: _verdict(row, trading.get(row["feature"], {}), sized)
        for row in tables.rows("triage_ledger")
    }


def has_costs(tables: TableSource) -> bool:
    return _measured(tables, "net_spread")


def has_sizes(tables: TableSource) -> bool:
    return _measured(tables, "spread_ex_small")


def _measured(tables: TableSource, column: str) -> bool:
    if "tradability" not in tables or column not in tables["tradability"]:
        return False
    return tables["tradability"][column].count() > 0


def _verdict(row: Row, trading: Row, sized: bool) -> str:
    if row["note"] != CONFIRMED:
        return STATUS[row["note"]]
    if row.get("ranks_only"):
        return RANKS_ONLY
    if trading.get("net_spread") is None:
        return STATUS[CONFIRMED]
    if not wins(trading["net_spread"], trading["net_spread_p"]):
        return NOT_AFTER_COSTS
    if sized and not wins(trading["net_spread_ex_small"], trading["net_spread_ex_small_p"]):
        return NEEDS_SMALL_FIRMS
    return SURVIVES
