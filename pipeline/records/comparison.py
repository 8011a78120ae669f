"""Two finished studies side by side. No table of the holdout is read."""

import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from panelgrove.ledger_changes import ledger_changes
from panelgrove.models.paired import SCHEMA, SERIES, paired_tests
from panelgrove.records.finished import SETTINGS_FILE, FinishedStudy

_LEDGER = {"feature": str, "decision": str, "note": str, "ic_mean": float, "n_periods": int}
_COLUMNS = {
    "triage_ledger": list(_LEDGER),
    "predictions": ["model", "timestamp", "symbol", "label", "prediction"],
    **{table: ["model", "timestamp", column] for table, column in SERIES.values()},
}
_LACKING = {
    "triage_ledger": "decisions are",
    "model_ic": "the models' IC is",
    "portfolio_returns": "net returns are",
    "predictions": "single firms are",
}


@dataclass(frozen=True)
class Comparison:
    """How a second study differs from a first."""

    settings: pl.DataFrame
    """setting, first and second, of those that differ. A value is JSON, or null if it is absent."""
    decisions: pl.DataFrame
    """As `ledger_changes`: `_before` is the first study, and `_after` the second."""
    tests: pl.DataFrame
    """A paired test of the second less the first, for each pair of models and each measure."""
    same_data: bool
    """Whether the two studies read files with the same content."""
    notes: list[str]
    """What could not be compared, and why."""


def compare_studies(first: str | Path, second: str | Path) -> Comparison:
    """Which settings differ, which decisions changed, and paired tests of the models.

    Args:
        first: One study's results folder.
        second: The other's.
    """
    studies = FinishedStudy(first), FinishedStudy(second)
    settings = [study.settings() for study in studies]
    notes: list[str] = []
    tables = [_usable_tables(study, notes) for study in studies]
    funded = [study for study, held in zip(studies, tables, strict=True) if "fund_returns" in held]
    if len(funded) == 1:
        notes.append(f"Only {funded[0].folder} has a fund, so returns are compared on paper.")
    keys = list(settings[0] | settings[1]) if all(settings) else []
    for study, held in zip(studies, settings, strict=True):
        if not held:
            notes.append(
                f"{study.folder} does not say its settings, which the tests need too. Run that "
                "study again, whole."
            )
        elif SETTINGS_FILE not in study.files:
            keys = [key for key in keys if key in held]
            notes.append(
                f"{study.folder} was written by an earlier version, so settings that it lacks are "
                "not listed, and results may differ because the methods do."
            )
    rows = [(key, *(held.get(key) for held in settings)) for key in keys]
    differing = pl.DataFrame(
        [row for row in rows if json.loads(row[1] or "null") != json.loads(row[2] or "null")],
        dict.fromkeys(("setting", "first", "second"), pl.String),
        orient="row",
    )
    ledgers = [held["triage_ledger"] for held in tables if "triage_ledger" in held]
    before, after = ledgers if len(ledgers) == 2 else [pl.DataFrame(schema=_LEDGER)] * 2
    tests = _tests(tables, settings, notes) if all(settings) else pl.DataFrame(schema=SCHEMA)
    same_data = studies[0].data_digest == studies[1].data_digest
    return Comparison(differing, ledger_changes(before, after), tests, same_data, notes)


def _usable_tables(study: FinishedStudy, notes: list[str]) -> dict[str, pl.DataFrame]:
    """The tables that have every column that is compared. A note explains each of the others."""
    fund = study.table("fund_returns")
    usable = {"fund_returns": fund} if fund is not None and fund.height else {}
    for name, what in _LACKING.items():
        if (table := study.table(name)) is None:
            lacks = name
        elif missing := [column for column in _COLUMNS[name] if column not in table.columns]:
            lacks = f"column {missing[0]} in {name}"
        else:
            usable[name] = table
            continue
        # Without the models' IC, predictions would have served for nothing.
        if name != "predictions" or "model_ic" in usable:
            notes.append(
                f"{study.folder} has no {lacks}, so {what} not compared. Run that study again, "
                "whole."
            )
    return usable


def _models(tables: dict[str, pl.DataFrame]) -> list[str]:
    series = [tables[name] for name, _ in SERIES.values() if name in tables]
    return series[0]["model"].unique(maintain_order=True).to_list() if series else []


def _tests(
    tables: list[dict[str, pl.DataFrame]], settings: list[dict[str, str]], notes: list[str]
) -> pl.DataFrame:
    """The paired test of each model against its namesake, or else the other study's baseline."""

    def both(key: str, default: str = "null") -> list[str]:
        return [json.loads(held.get(key, default)) for held in settings]

    lagged = [timing == "features_lagged" for timing in both("label.timing")]
    spans = both("panel.frequency"), both("label.horizon"), both("label.delay", "0"), lagged
    if any(one != other for one, other in spans):
        notes.append(
            "The models are not tested: the studies differ in frequency, horizon, delay or timing, "
            "so one date does not stand for the same returns in both."
        )
        return pl.DataFrame(schema=SCHEMA)
    ones, others = map(_models, tables)
    baselines = both("baseline", '"ridge"')
    pairs = [(model, model if model in others else baselines[1]) for model in ones]
    pairs += [(baselines[0], model) for model in others if model not in ones]
    horizon, firms = int(both("label.horizon")[0]), all(both("panel.entity"))
    return paired_tests(tables[0], tables[1], list(dict.fromkeys(pairs)), horizon, firms)
