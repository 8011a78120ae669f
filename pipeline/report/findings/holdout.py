"""The state of the holdout, and how its opening went."""

from panelgrove.report.findings.finding import (
    FAILED,
    HELD_UP,
    UNTESTED,
    WITHIN_CHANCE,
    Finding,
    Row,
    Tone,
    annual_return,
    best_portfolio,
    costs_of,
    earns,
    model_scores,
    outcome,
    portfolio_on_holdout,
    predicts,
    wins,
)
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, model_subject, number, p_value

_WENT = {
    HELD_UP: "held up",
    WITHIN_CHANCE: "is not borne out",
    FAILED: "failed",
    UNTESTED: "could not be tested",
}


def about_holdout(tables: TableSource) -> Finding:
    status, openings = tables.rows("holdout_status")[0], tables.rows("holdout_openings")
    seal, opened = status["seal"], status["openings"]
    times = "once" if opened == 1 else f"{opened} times"
    moves = [row["kind"] for row in openings].count("seal_moved")
    tone: Tone
    if opened:
        moved = (", " if opened == 1 else f", {moves} ") + "by moving the seal" if moves else ""
        sentences = [f"The holdout, from {seal}, has been opened {times}{moved}."]
        headline, tone = f"Opened {times}, with no scores here", "warning"
    else:
        sentences = [f"The holdout, from {seal}, is sealed and has never been opened."]
        headline, tone = "Sealed", "found"
    if partly_seen := status["furthest_seal"] > seal:
        sentences.append(
            f"It is not untouched: its dates before {status['furthest_seal']} were once "
            "development data."
        )
        headline, tone = "Partly seen", "warning"
    scores = model_scores(tables, "holdout_scores")
    if scores:
        headline, tone = _result(tables, scores)
        doubts = {
            f"opened {times}": opened > 1,
            "partly seen": partly_seen,
            "stale scores": not scores[0]["matches_study"],
        }
        if named := [doubt for doubt, holds in doubts.items() if holds]:
            headline, tone = f"{headline} ({', '.join(named)})", "warning"
        sentences += _models(scores, opened)
    sentences += _features(tables)
    if opened > (scores[0]["opening"] if scores else 0):
        sentences.append(_unscored(openings))
    return Finding("Holdout", headline, tone, sentences)


def _result(tables: TableSource, scores: list[Row]) -> tuple[str, Tone]:
    """The portfolio that validation chose, if it earned there, and otherwise the models' IC."""
    best = best_portfolio(tables)
    held = portfolio_on_holdout(tables, best["model"]) if best and earns(best) else None
    if held and (annual := annual_return(held)) is not None:
        went = outcome(annual, held["p_holm"])
        earned = f"{number(annual, '+.1%')} a year {costs_of(held)}"
        headline = f"{model_subject(held['model'])} {_WENT[went]}: {earned}"
        return headline, "found" if earns(held) else "warning"
    if all(row["p_holm"] is None for row in scores):
        return "No model could be tested there", "nothing"
    if predicting := [row["model"] for row in scores if predicts(row)]:
        return f"The IC is beyond chance there for {listed(predicting)}", "found"
    expected = any(map(predicts, model_scores(tables)))
    return "No model predicts there", "warning" if expected else "nothing"


def _models(scores: list[Row], opened: int) -> list[str]:
    models = (
        f"{row['model']} {number(row['ic_mean'])} "
        f"({p_value(row['p_holm'])}; validation {number(row['validation_ic_mean'])})"
        for row in scores
    )
    periods = max(row.get("n_periods") or 0 for row in scores)
    over = f", over {count(periods, 'period')}" * (periods > 0)
    which = f" at opening {scores[0]['opening']}" * (opened > 1)
    sentences = [f"The models' IC there{which}{over}: {listed(models)}."]
    if not scores[0]["matches_study"]:
        sentences.append("The settings or data have changed since, so those scores are stale.")
    return sentences


def _features(tables: TableSource) -> list[str]:
    rows = tables.rows("holdout_features")
    scored = [row for row in rows if row["confirmed"] and row["ic_mean"] is not None]
    if not scored:
        return []
    kept = sum(row["ic_mean"] > 0 for row in scored)
    clear = sum(wins(row["ic_mean"], row["p_value"]) for row in scored)
    sentence = f"{kept} of {count(len(scored), 'confirmed feature')} kept the same sign there"
    sentence += f", {clear or 'none'} of them beyond chance." if kept else "."
    if failed := [row["feature"] for row in scored if row["ic_mean"] <= 0]:
        sentence += f" The sign reversed for {listed(failed, 4)}."
    return [sentence]


def _unscored(openings: list[Row]) -> str:
    if openings and openings[-1]["kind"] == "seal_moved":
        return "Moving the seal takes sealed dates into development, and scores nothing."
    return (
        "This results folder has no scores of the latest opening. It was made with another "
        "folder or study file, or was cut short."
    )
