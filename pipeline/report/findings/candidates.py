"""Whether the candidates add anything."""

from panelgrove.report.findings.finding import Finding
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed

_MOST_TOLD = 3


def about_candidates(tables: TableSource) -> Finding:
    rows = sorted(tables.rows("candidate_verdicts"), key=lambda row: not row["adds"])
    adding = [row["feature"] for row in rows if row["adds"]]
    sentences = [row["verdict"] for row in rows[:_MOST_TOLD]]
    if len(rows) > _MOST_TOLD:
        sentences.append(f"Of {count(len(rows), 'candidate')}, these add: {listed(adding)}.")
    if not adding:
        headline = "No candidate is shown to add anything"
        return Finding("Candidates", headline, "nothing", sentences)
    verb = "adds" if len(adding) == 1 else "add"
    headline = f"{len(adding)} of {count(len(rows), 'candidate')} {verb} something"
    return Finding("Candidates", headline, "found", sentences)
