"""Writes reference/tables.md from the tables' declarations. Run it after a change."""

from pathlib import Path

from panelgrove.tables import SUBJECTS, built_in_tables
from panelgrove.tables.table import OPENING, listed

PAGE = Path(__file__).parent / "reference" / "tables.md"
FIRST_HEADING = "## Data and folds"
HEADINGS = {
    "data": ("Data and folds", "[Input rules](inputs.md) and [Price rules](prices.md) explain"),
    "evaluation": ("Features", "[Which features predict](../guide/features.md) explains"),
    "portfolios": ("Trading", "[Trading methods](trading.md) explains"),
    "fund": ("The fund", "[The fund](../guide/fund.md) explains"),
    "candidates": (
        "Alphas and candidates",
        "[Statistical methods](statistics.md#candidates) explains",
    ),
    "regimes": ("Regimes", "[Regimes](../guide/regimes.md) explains"),
    "models": ("Models", "[Models](../guide/models.md) explains"),
    "live": ("Live scores", "[Live orders](../guide/live.md) explains"),
    "trials": ("Trials", "[Trials and comparisons](../guide/trials.md) explains"),
    "holdout": ("The holdout", "[The holdout](../guide/audit.md#the-holdout) explains"),
}


def page():
    introduction = PAGE.read_text(encoding="utf-8").partition(FIRST_HEADING)[0]
    return introduction + "\n".join(line for subject in SUBJECTS for line in section(subject))


def section(subject):
    heading, explained = HEADINGS[subject]
    lines = [f"## {heading}", "", f"{explained} these tables.", ""]
    if subject == "holdout":
        lines += [
            "Every table of an opening's scores has these columns too.",
            "",
            *columns(OPENING),
        ]
    for table in built_in_tables(subject):
        lines += [f"### `{table.name}`", "", " ".join(about(table)), "", *columns(table.columns)]
    return lines


def about(table):
    yield table.description
    held = table.in_holdout().name
    if table.timing and held != table.name:
        yield f"Timing: `{table.timing}`."
    if charts := ", ".join(f"`{chart}`" for chart in table.charts):
        yield f"Drawn by {charts}."
    if table.holdout and held != table.name:
        gains = ", ".join(f"`{name}`" for name in table.validation_names.values())
        yield f"In the holdout it is `{held}`" + (f", which adds {gains}." if gains else ".")


def columns(meanings):
    names = (", ".join(f"`{name}`" for name in listed(key)) for key in meanings)
    rows = (f"| {name} | {words} |" for name, words in zip(names, meanings.values(), strict=True))
    return ["| column | meaning |", "|---|---|", *rows, ""]


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
