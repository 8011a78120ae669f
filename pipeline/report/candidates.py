"""Each candidate's page, as a part of the report and as a file of its own."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from panelgrove.report.charts.chart import Chart, with_narrow
from panelgrove.report.charts.features import candidate_t
from panelgrove.report.exports import to_csv, to_latex
from panelgrove.report.rows import side
from panelgrove.report.table_source import TableSource
from panelgrove.report.templating import render

_Column = tuple[str, str, str]
"""A column's key, heading and format."""

_TESTED = [("t", "t", "+.2f"), ("p_value", "p", "p"), ("n_periods", "Periods", ",")]
_ESTIMATE, _SPREAD = ("estimate", "Estimate", "+.4f"), ("estimate", "Spread", "+.2%")
_PARTS: dict[str, tuple[str, list[_Column], str]] = {
    "fama_macbeth": (
        "Fama-MacBeth",
        [("case", "Slope", ""), ("term", "Control", ""), _ESTIMATE],
        "The return from the lowest rank to the highest. The last row counts in the verdict.",
    ),
    "spanning": (
        "Spanning",
        [("term", "Term", ""), _ESTIMATE],
        "The candidate's spread, regressed on its controls'. The alpha counts in the verdict.",
    ),
    "sort": (
        "Other sorts",
        [("case", "Sort", ""), ("weights", "Weights", ""), _SPREAD],
        "Only the rows that say so are net of costs.",
    ),
    "alpha": (
        "Alphas and loadings",
        [("case", "Factors", ""), ("weights", "Weights", ""), ("term", "Term", ""), _ESTIMATE],
        "The spread, regressed on the factors of the periods in which it was earned.",
    ),
    "size_sort": (
        "Within groups of size",
        [("term", "Group", ""), _SPREAD],
        "Group 1 has the smallest firms.",
    ),
    "double_sort": (
        "Within groups of each control",
        [("case", "Control", ""), ("term", "Group", ""), _SPREAD],
        "Firms are sorted on the control, and then on the candidate within each group.",
    ),
}
_IN_MODEL = [
    ("model", "Model", ""),
    ("ic_with", "IC with", "+.4f"),
    ("ic_without", "IC without", "+.4f"),
    ("difference", "Difference", "+.4f"),
]


@dataclass(frozen=True)
class _Table:
    """A table on a candidate's page."""

    name: str
    title: str
    columns: list[_Column]
    caption: str
    rows: pl.DataFrame

    def links(self) -> Iterator[tuple[str, str, str]]:
        """The label, suffix and address of each download."""
        table = self.rows.select(key for key, *_ in self.columns)
        for label, suffix, text in (("CSV", "csv", to_csv), ("LaTeX", "tex", to_latex)):
            content = b64encode(text(table).encode()).decode()
            yield label, suffix, f"data:application/octet-stream;base64,{content}"


def candidate_parts(tables: TableSource) -> list[tuple[dict[str, Any], Chart, list[_Table]]]:
    """Each candidate's verdict, chart and tables, which the template `candidates.html` shows."""
    parts = []
    for row in tables.rows("candidate_verdicts"):
        draw = partial(candidate_t, tables, row["feature"])
        parts.append((row, with_narrow(draw(), draw), list(_tables_of(tables, row))))
    return parts


def candidates_page(tables: Mapping[str, pl.DataFrame], study: str = "") -> str:
    """A page that needs nothing else, from `candidate_verdicts` and `candidate_tests`.

    Args:
        tables: A study's tables by name, or the result of `triage`.
        study: The name and dates of the study, if the page stands beside its report.
    """
    parts = candidate_parts(TableSource(tables))
    return render("candidates_page.html", candidates=parts, study=study)


def _tables_of(tables: TableSource, verdict: dict[str, Any]) -> Iterator[_Table]:
    feature, direction = verdict["feature"], -1 if (verdict["ic_mean"] or 0) < 0 else 1
    own = tables.of_feature("candidate_tests", feature)
    if "candidate_models" in tables:
        caption = "The baseline on the validation windows, refitted with the candidate and without."
        rows = tables.of_feature("candidate_models", feature)
        yield _Table("in_model", "In the model", _IN_MODEL + _TESTED, caption, rows)
    for test, (title, columns, caption) in _PARTS.items():
        rows = own.filter(test=test)
        if _SPREAD in columns:
            # As top less bottom, the costs of buying low would look like a gain.
            rows = rows.with_columns(pl.col("estimate", "t") * direction)
            caption = f"Each buys the {side(direction)} end, which the IC favours. {caption}"
        if not rows.is_empty():
            yield _Table(test, title, columns + _TESTED, caption, rows)
