"""What `panelgrove compare` prints."""

from pathlib import Path

import polars as pl

from panelgrove.best import LEVEL
from panelgrove.cli.terminal import say, show_table
from panelgrove.notes import STATUS
from panelgrove.records.comparison import Comparison, compare_studies
from panelgrove.records.finished import FinishedStudy
from panelgrove.report.findings import by_topic, first_screen
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import count

SETTINGS = {name: (name, "") for name in ("setting", "first", "second")}
DECISIONS = {
    "feature": ("feature", ""),
    "note_before": ("first", ""),
    "note_after": ("second", ""),
    "ic_mean_before": ("first IC", "+.4f"),
    "ic_mean_after": ("second IC", "+.4f"),
}
MEASURES = {
    "fund": ("fund's tested return per period", "+.2%"),
    "ic": ("IC", "+.4f"),
    "net": ("paper net return per period", "+.2%"),
}


def show_comparison(first: Path, second: Path) -> None:
    found = compare_studies(first, second)
    say(f"First:   {first}", *_headline(first), f"Second:  {second}", *_headline(second))
    say(f"They read {'the same' if found.same_data else 'different'} data files.")
    if len(found.settings):
        show_table("Settings that differ", found.settings, SETTINGS)
    elif not found.notes:
        say("", "No setting differs.")
    _decisions(found)
    _tests(found.tests)
    if found.notes:
        say("", *(f"Note: {note}" for note in found.notes))


def _headline(folder: Path) -> list[str]:
    """What a study's best model earns on validation periods."""
    study, names = FinishedStudy(folder), ("fund_scores", "portfolio_scores")
    tables = {name: table for name in names if (table := study.table(name)) is not None}
    lead, _ = first_screen(by_topic(TableSource(tables)))
    return [f"         {lead.headline}."] if lead else []


def _decisions(found: Comparison) -> None:
    changed = found.decisions.filter(pl.col("change") != "evidence").with_columns(
        pl.col("note_before", "note_after").replace(STATUS)
    )
    if len(changed):
        show_table("Decisions that changed", changed, DECISIONS)
    elif len(found.decisions) or not found.notes:
        say("", "No decision changed.")
    if moved := len(found.decisions) - len(changed):
        say(f"The evidence moved for {count(moved, 'feature')} with the same decision.")


def _tests(tests: pl.DataFrame) -> None:
    one, other = pl.col("first_model"), pl.col("second_model")
    name = pl.when(one == other).then(one).otherwise(pl.format("{} / {}", one, other))
    tests, verdicts = tests.with_columns(models=name), []
    for measure, (words, form) in MEASURES.items():
        rows = tests.filter(measure=measure)
        columns = {"models": ("model", ""), "n_periods": ("dates", ",")}
        columns |= {name: (name, form) for name in ("first", "second", "difference")}
        columns |= {"t": ("t", "+.2f"), "p_holm": ("Holm p", "p")}
        columns |= {"reason": ("no test, as", "")} if rows["reason"].count() else {}
        if len(rows):
            show_table(f"Mean {words}, on common validation dates", rows, columns)
        for row in rows.filter(pl.col("p_holm") < LEVEL).iter_rows(named=True):
            side = "second" if row["difference"] > 0 else "first"
            verdicts.append(f"The {words} of {row['models']} is higher in the {side} study.")
    if tests["p_holm"].count():
        say("", *verdicts or [f"No difference is significant at {LEVEL:.0%}, after adjustment."])
