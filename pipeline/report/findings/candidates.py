"""Whether the candidates add anything."""

from dataclasses import dataclass
from typing import Any

from panelgrove.report.findings.finding import Finding
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed

_MOST_TOLD = 3


@dataclass(frozen=True)
class CandidateFinding(Finding):
    """A finding that leads to a page for each candidate."""

    tables: TableSource

    def pages(self) -> list[Any]:
        from panelgrove.report.candidates import page_parts

        return page_parts(self.tables)


def about_candidates(tables: TableSource) -> Finding:
    rows = sorted(tables.rows("candidate_verdicts"), key=lambda row: not row["adds"])
    adding = [row["feature"] for row in rows if row["adds"]]
    sentences = [row["verdict"] for row in rows[:_MOST_TOLD]]
    if len(rows) > _MOST_TOLD:
        sentences.append(f"Of {count(len(rows), 'candidate')}, these add: {listed(adding)}.")
    if not adding:
        headline = "No candidate is shown to add anything"
        return CandidateFinding("Candidates", headline, "nothing", sentences, tables)
    verb = "adds" if len(adding) == 1 else "add"
    headline = f"{len(adding)} of {count(len(rows), 'candidate')} {verb} something"
    return CandidateFinding("Candidates", headline, "found", sentences, tables)
