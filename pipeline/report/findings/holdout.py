"""The state of the holdout, and how its opening went."""

from panelgrove.best import Row, annual_return, best_model, earns, wins
from panelgrove.report.findings import returns
from panelgrove.report.findings.finding import (
    Finding,
    KeyFigure,
    Tone,
    fell_short,
    model_scores,
    predicts,
)
from panelgrove.report.fund_figures import held_nothing
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, number, p_value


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
    value = "Partly seen" if partly_seen else "Opened" if opened else "Sealed"
    scores = model_scores(tables, "holdout_scores")
    if scores:
        best, held = _chosen(tables)
        headline, tone = _returned(best, held) if best and held else _predicted(tables, scores)
        if best and held:
            value = number(annual_return(held), "+.1%")
        if best and held and returns.is_fund(best):
            said = returns.holdout_sentence(best, held, len(tables.rows("holdout_fund_scores")))
            sentences.append(f"{returns.owner(best)} was the best in validation. {said}")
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
    about = f"{headline}." if scores else sentences[int(partly_seen)]
    return Finding("Holdout", headline, tone, sentences, [KeyFigure("Holdout", value, about, tone)])


def _chosen(tables: TableSource) -> tuple[Row | None, Row | None]:
    """The best model's rows in validation and on the holdout: its fund's, if that was scored, and
    else its paper portfolio's, if that earned in validation."""
    paper = tables.rows("portfolio_scores")
    best = best_model(tables.rows("fund_scores"), paper)
    if best and not returns.on_holdout(tables, best):
        best = next((row for row in paper if row["model"] == best["model"]), None)
    held = best and (returns.is_fund(best) or earns(best)) and returns.on_holdout(tables, best)
    return best, held if held and annual_return(held) is not None else None


def _returned(best: Row, held: Row) -> tuple[str, Tone]:
    who, earned, gained = returns.owner(held), returns.yearly(held), (annual_return(held) or 0) > 0
    if held_nothing(held):
        return f"{who} held nothing there", "warning" if earns(best) else "nothing"
    if not earns(best):
        return f"{who} returned {earned}, having shown nothing in validation", "nothing"
    if earns(held):
        return f"{who} held up: {earned}", "found"
    if returns.too_short(best, held):
        return f"Too short to tell. {who} returned {earned}", "nothing" if gained else "warning"
    went = "returned" if not held["matches_study"] else "fell short" if gained else "failed"
    return f"{who} {went}: {earned}", "warning"


def _predicted(tables: TableSource, scores: list[Row]) -> tuple[str, Tone]:
    if all(row["p_holm"] is None for row in scores):
        return "No model could be tested there", "nothing"
    if predicting := [row["model"] for row in scores if predicts(row)]:
        return f"The IC is beyond chance there for {listed(predicting)}", "found"
    earlier = {row["model"] for row in model_scores(tables) if predicts(row)}
    expected = [row for row in scores if row["model"] in earlier and row["p_holm"] is not None]
    if not all(fell_short(r["ic_mean"], r.get("t"), r["validation_ic_mean"]) for r in expected):
        return "Too short to tell whether a model predicts there", "nothing"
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
