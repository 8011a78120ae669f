"""Writes the list of tables in tables.md from their declarations. Run it after a change."""

from pathlib import Path

from panelgrove.tables import SUBJECTS, built_in_tables
from panelgrove.tables.table import OPENING, listed

PAGE = Path(__file__).with_name("tables.md")
START, END = "### Data and folds", "## Formats"
HEADINGS = {
    "data": (
        "Data and folds",
        "[Your own data](data.md), [Daily prices](prices.md) and [Joined files](joining.md) "
        "explain",
    ),
    "evaluation": ("Features", "[Evaluation](evaluation.md) explains"),
    "portfolios": ("Trading", "[Portfolios](portfolios.md) explains"),
    "fund": ("The fund", "[The fund](fund.md) explains"),
    "candidates": ("Alphas and candidates", "[Candidates](candidates.md) explains"),
    "regimes": ("Regimes", "[Regimes](regimes.md) explains"),
    "models": ("Models", "[Models](models.md) explains"),
    "live": ("Live scores", "[Live scores](live.md) explains"),
    "trials": ("Trials", "[Trials](trials.md) explains"),
    "holdout": ("The holdout", "[The holdout](trust.md#the-holdout) explains"),
}


def page():
    text = PAGE.read_text(encoding="utf-8")
    lines = [line for subject in SUBJECTS for line in section(subject)]
    return text.partition(START)[0] + "\n".join([*lines, END]) + text.partition(END)[2]


def section(subject):
    heading, explained = HEADINGS[subject]
    lines = [f"### {heading}", "", f"{explained} these tables.", ""]
    if subject == "holdout":
        lines += [
            "Every table of an opening's scores has these columns too.",
            "",
            *columns(OPENING),
        ]
    for table in built_in_tables(subject):
        lines += [f"#### `{table.name}`", "", " ".join(about(table)), "", *columns(table.columns)]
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
