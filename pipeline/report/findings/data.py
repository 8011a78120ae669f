"""What the panel itself does to the findings."""

from panelgrove.report.findings.finding import Finding
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count

_SURVIVORS_BELOW = 0.01
"""The share of firms that leave in a year. Failures and takeovers usually remove 4% to 10%."""
_FEWEST_FIRM_YEARS = 200
"""In fewer, even a panel that keeps its failures may happen to lose none."""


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
