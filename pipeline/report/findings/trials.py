"""What the whole search allows one to conclude."""

import json

import polars as pl

from panelgrove.best import LEVEL, wins
from panelgrove.report.findings.finding import Finding, KeyFigure, Tone
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count, listed, model_name, number, p_value


def about_trials(tables: TableSource) -> Finding | None:
    """Nothing is said of a single trial."""
    rows = tables.rows("trials")
    if (total := len({row["trial"] for row in rows})) < 2:
        return None
    tested = [row for row in rows if row["p_search"] is not None]
    earning = [row for row in tested if wins(row["annual_return"], row["p_search"])]
    winners = sorted({row["trial"] for row in earning})
    headline = f"{len(winners) or 'None'} of {total} trials earn{'s' * (len(winners) < 2)}"
    headline += " beyond chance"
    sentences = [f"{headline}, allowing for all of them and for each of their models."]
    if tested:
        best = max(earning or tested, key=lambda row: row["sharpe"] or 0)
        sentences.append(
            f"The best is {model_name(best['model'])} in trial {best['trial']}, with "
            f"{number(best['annual_return'], '+.1%')} a year and a Sharpe ratio of "
            f"{number(best['sharpe'], '.2f')} ({p_value(best['p_value'])} taken alone, and "
            f"{p_value(best['p_search'])} for the search)."
        )
        close = {row["trial"] for row in tested if (row["p_best"] or 0) >= LEVEL} - {best["trial"]}
        if close:
            which = f"trial{'s' * (len(close) > 1)} {listed(sorted(close), 10)}"
            sentences.append(f"The data cannot tell it from {which}.")
        elif best["p_best"] is not None:
            sentences.append("Every other trial is shown to be worse.")
    tone: Tone = "found" if earning else "nothing"
    about = sentences[0]
    if doubts := _doubts(tables):
        headline, tone, about = "Earlier trials count too", "warning", doubts[0]
    figure = KeyFigure("Trials that earn", f"{len(winners)} of {total}", about, tone)
    return Finding("Trials", headline, tone, [*doubts, *sentences], [figure])


def _doubts(tables: TableSource) -> list[str]:
    """The discoveries of this run that do not stand beside all that was tried before."""
    sentences = []
    for test, table, flag, noun in (
        ("ic", "triage_ledger", "confirmed", "features"),
        ("candidate", "candidate_verdicts", "adds", "candidates"),
    ):
        found = {row["feature"] for row in tables.rows(table) if row[flag]}
        rows = [row for row in tables.rows("trial_features") if row["test"] == test]
        lost = [
            row["feature"]
            for row in rows
            if row["current"] and row["feature"] in found and row["p_search"] > row["level"]
        ]
        if lost:
            sentences.append(
                f"Allowing for all {count(len(rows), 'test')} of {noun} on these data, "
                f"{listed(lost)} could be chance."
            )
    return sentences


def listing(tables: TableSource) -> pl.DataFrame:
    """The rows of `trials`, with their settings and their standing in words."""
    trials = tables["trials"]
    words = [
        ", ".join(f"{key}={json.dumps(v, ensure_ascii=False)}" for key, v in json.loads(s).items())
        for s in trials["settings"]
    ]
    text = pl.Series(words, dtype=pl.String) + trials["current"].replace_strict(
        {True: " (current)", False: ""}
    )
    return trials.with_columns(
        settings=pl.when(pl.col("trial").is_first_distinct()).then(text).otherwise(pl.lit("")),
        like_best=(pl.col("p_best") >= LEVEL).replace_strict(
            {True: "yes", False: "no"}, default=None
        ),
    )
