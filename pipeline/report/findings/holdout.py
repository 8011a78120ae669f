"""The state of the holdout, and how its opening went."""

from panelgrove.report.findings.finding import Finding, Tone
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import (
    count,
    listed,
    number,
)


def about_holdout(tables: TableSource) -> Finding:
    status = tables.rows("holdout_status")[0]
    seal, openings = status["seal"], status["openings"]
    headline: str
    tone: Tone
    if openings:
        kinds = [row["kind"] for row in tables.rows("holdout_openings")]
        moved = f", {kinds.count('seal_moved')} by moving the seal" * ("seal_moved" in kinds)
        times = "once" if openings == 1 else f"{openings} times"
        sentences = [f"The holdout, from {seal}, has been opened {times}{moved}."]
        headline, tone = f"Opened {times}", "warning" if openings > 1 or moved else "nothing"
    else:
        sentences = [f"The holdout, from {seal}, is sealed and has never been opened."]
        headline, tone = "Sealed", "found"
    if status["furthest_seal"] > seal:
        sentences.append(
            f"It is not untouched: its dates before {status['furthest_seal']} were once "
            "development data."
        )
        headline, tone = "Partly seen", "warning"
    if scores := tables.rows("holdout_scores"):
        models = (
            f"{row['model']} {number(row['ic_mean'])} "
            f"(validation {number(row['validation_ic_mean'])})"
            for row in scores
        )
        sentences.append(f"Holdout IC at opening {scores[0]['opening']}: {listed(models)}.")
        if not scores[0]["matches_study"]:
            sentences.append("The settings or data have changed since, so those scores are stale.")
            tone = "warning"
    held = [
        r for r in tables.rows("holdout_features") if r["confirmed"] and r["ic_mean"] is not None
    ]
    if held:
        kept = sum(row["ic_mean"] > 0 for row in held)
        sentences.append(
            f"{kept} of {count(len(held), 'confirmed feature')} kept their sign there."
        )
    return Finding("Holdout", headline, tone, sentences)
