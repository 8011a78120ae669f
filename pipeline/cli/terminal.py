"""What the terminal shows after a run. Cells are `Text`, so users' names are never markup."""

import shlex
from pathlib import Path
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from panelgrove.cache.manifest import read_manifest
from panelgrove.report.findings import findings
from panelgrove.report.wording import number, probability

TOP_FEATURES = 10

LEDGER = {
    "feature": ("feature", ""),
    "ic_mean": ("mean IC", "+.4f"),
    "hac_t": ("t", "+.2f"),
    "fdr_p": ("FDR p", "p"),
    "decision": ("decision", ""),
    "note": ("note", ""),
}
SCORES = {
    "model": ("model", ""),
    "ic_mean": ("mean IC", "+.4f"),
    "hac_t": ("t", "+.2f"),
    "ic_vs_ridge": ("IC over ridge", "+.4f"),
    "vs_ridge_p": ("p", "p"),
}
HOLDOUT = SCORES | {"validation_ic_mean": ("validation IC", "+.4f")}


def show_planted() -> None:
    from panelgrove.simulation import PLANTED

    _say("This data is simulated. What was planted:", *(f"  - {line}" for line in PLANTED), "")


def show_next_steps(study_file: Path, folder: Path) -> None:
    arguments = shlex.join([str(study_file), "--out", str(folder)])
    _say(f"Next:    panelgrove ui {arguments}")


def show_results(folder: Path) -> None:
    files = read_manifest(folder)["files"]
    tables = {Path(f).stem: pl.scan_parquet(folder / f, glob=False) for f in files if "/" in f}
    if "triage_ledger" in tables:
        ledger = tables["triage_ledger"].collect()
        strongest = ledger.sort(pl.col("hac_t").abs(), descending=True, nulls_last=True)
        top = strongest.head(TOP_FEATURES)
        _table(f"Ledger: the {top.height} strongest of {ledger.height} features", top, LEDGER)
    if "model_scores" in tables:
        _table("Models, on validation periods", tables["model_scores"].collect(), SCORES)
    if "holdout_scores" in tables:
        _table("Models, on the holdout", tables["holdout_scores"].collect(), HOLDOUT)
    _say("", *findings(tables), "", f"Tables:  {folder / 'tables'}")
    if "report.html" in files:
        _say(f"Report:  {folder / 'report.html'}")


def _table(title: str, frame: pl.DataFrame, columns: dict[str, tuple[str, str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, form in columns.values():
        table.add_column(heading, justify="right" if form else "left", overflow="fold")
    for row in frame.iter_rows(named=True):
        table.add_row(*(_cell(row[name], form) for name, (_, form) in columns.items()))
    _say("", title)
    Console().print(table)


def _cell(value: Any, form: str) -> Text:
    return Text(_printable(probability(value) if form == "p" else number(value, form)))


def _say(*lines: str) -> None:
    print("\n".join(map(_printable, lines)), flush=True)


def _printable(text: str) -> str:
    """A terminal would obey the control characters in a name."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
