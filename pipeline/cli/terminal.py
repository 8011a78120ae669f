"""What the terminal shows after a run. Cells are `Text`, so users' names are never markup."""

import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from panelgrove.cache.manifest import read_manifest, table_file
from panelgrove.report.findings import by_topic, first_screen
from panelgrove.report.findings.features import has_costs, verdicts
from panelgrove.report.findings.finding import Finding
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import MISSING, cell

TOP_FEATURES = 10
TOP_BESIDE_A_REPORT = 5

LEDGER = {
    "feature": ("feature", ""),
    "ic_mean": ("mean IC", "+.4f"),
    "t": ("t", "+.2f"),
    "fdr_p": ("FDR p", "p"),
    "annual_net_spread": ("net spread/yr", "+.1%"),
    "verdict": ("verdict", ""),
}
SCORES = {
    "model": ("model", ""),
    "ic_mean": ("mean IC", "+.4f"),
    "t": ("t", "+.2f"),
    "p_holm": ("Holm p", "p"),
    "baseline": ("baseline", ""),
    "ic_vs_baseline": ("IC over it", "+.4f"),
    "vs_baseline_p_holm": ("Holm p", "p"),
}
HOLDOUT = SCORES | {"validation_ic_mean": ("validation IC", "+.4f")}
UNADJUSTED = {"p_value": ("p", "p"), "ic_vs_ridge": ("IC over ridge", "+.4f")}
PORTFOLIOS = {
    "model": ("model", ""),
    "annual_gross": ("gross/yr", "+.1%"),
    "annual_net": ("net/yr", "+.1%"),
    "sharpe_net": ("net Sharpe", "+.2f"),
    "t": ("t", "+.2f"),
    "p_holm": ("Holm p", "p"),
    "max_drawdown": ("drawdown", ".0%"),
    "break_even_cost": ("break-even", "bp"),
}
FUNDS = {
    "model": ("model", ""),
    "annual_gross": ("gross/yr", "+.1%"),
    "annual_net": ("net/yr", "+.1%"),
    "sharpe_net": ("net Sharpe", "+.2f"),
    "p_holm": ("Holm p", "p"),
    "max_drawdown": ("drawdown", ".0%"),
    "capacity": ("capacity", "amount"),
}
LONG_ONLY = {
    "model": ("model", ""),
    "annual_net": ("net/yr", "+.1%"),
    "annual_active": ("over benchmark", "+.1%"),
    "information_ratio": ("info. ratio", "+.2f"),
    "p_holm": ("Holm p", "p"),
    "capacity": ("capacity", "amount"),
}
AT_EACH_END = 3
LIVE_SCORES = {
    "rank": ("rank", ","),
    "symbol": ("firm", ""),
    "score": ("score", "+.3f"),
    "reasons": ("reasons", ""),
}
MODEL_TABLES = {
    "fund_scores": ("Funds, on validation periods", FUNDS),
    "portfolio_scores": ("Paper portfolios, on validation periods", PORTFOLIOS),
    "model_scores": ("Models, on validation periods", SCORES),
    "holdout_fund_scores": ("Funds, on the holdout", FUNDS),
    "holdout_portfolio_scores": ("Paper portfolios, on the holdout", PORTFOLIOS),
    "holdout_scores": ("Models, on the holdout", HOLDOUT),
}
Columns = dict[str, tuple[str, str]]


def model_tables(
    tables: TableSource, every: bool = True
) -> list[tuple[str, pl.DataFrame, Columns]]:
    """The tables of models that have rows: all, or the first of validation and of the holdout."""
    found: dict[object, tuple[str, pl.DataFrame, Columns]] = {}
    for name, (title, columns) in MODEL_TABLES.items():
        if name in tables and (frame := tables[name]).height:
            if "basis" in frame and frame["basis"][0] == "active":
                columns = LONG_ONLY
            columns = columns if "p_holm" in frame else columns | UNADJUSTED
            found.setdefault(name if every else name.startswith("holdout"), (title, frame, columns))
    return list(found.values())


def _command_line(*arguments: str | Path) -> str:
    """A command that the user can paste into their shell."""
    quoted = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return quoted(["panelgrove", *map(str, arguments)])


def show_next_step(*arguments: str | Path) -> None:
    say(f"Next:    {_command_line(*arguments)}")


def show_demo_steps(study: Path, out: Path) -> None:
    place = study, "--out", out
    steps = {
        "Check for look-ahead": _command_line("audit", *place),
        "Open the holdout": _command_line("holdout", *place, "--reason", "final test"),
        "See it in Dagster": _command_line("ui", *place),
        "Use your own prices": _command_line("init", "prices.csv"),
    }
    say("", "Next, open the report in a browser. Then:")
    say(*(f"  {purpose:<22}{command}" for purpose, command in steps.items()))


def show_planted_verdicts(folder: Path, planted: Iterable[str]) -> None:
    found = verdicts(_published(folder)[1])
    if shown := [f"{name} ({found[name]})" for name in planted if name in found]:
        say("", f"The planted signals: {', '.join(shown)}.")


def _published(folder: Path) -> tuple[list[str], TableSource]:
    files = list(read_manifest(folder)["files"])
    tables = {Path(f).stem: pl.scan_parquet(folder / f, glob=False) for f in files if "/" in f}
    return files, TableSource(tables)


def show_results(folder: Path) -> None:
    files, tables = _published(folder)
    found, has_report = by_topic(tables), "report.html" in files
    if has_report:
        _key_figures(found)
    else:
        say("", *(sentence for finding in found for sentence in finding.sentences))
    for table in model_tables(tables, every=not has_report):
        show_table(*table)
    if "triage_ledger" in tables:
        _ledger(tables, TOP_BESIDE_A_REPORT if has_report else TOP_FEATURES)
    say("", f"Tables:  {folder / 'tables'}")
    if has_report:
        say(f"Report:  {folder / 'report.html'}")


def _key_figures(found: list[Finding]) -> None:
    """The report's first screen. Lines are not wrapped, so that they can be searched."""
    lead, notices = first_screen(found)
    say("", *([f"{lead.headline}."] if lead else []))
    for notice in notices:
        say(f"{notice.headline}. {notice.sentences[0]}")
    say("", *(f"{k.label:<22}{k.value:>10}  {k.sentence}" for f in found for k in f.figures))


def show_scores(folder: Path) -> None:
    """What `panelgrove score` prints."""
    scores, fits, book = _read(folder, "scores", "live_models", "live_book")
    ranked = scores.filter(model=book["model"][0]).drop_nulls("rank").sort("rank", "symbol")
    place, firms = pl.int_range(pl.len()), pl.len()
    ends = ranked.filter((place < AT_EACH_END) | (place >= firms - AT_EACH_END))
    title = (
        f"The highest and lowest of {scores['symbol'].n_unique():,} firms on "
        f"{scores['timestamp'][0]}, fitted to {fits['train_end'][0]}"
    )
    show_table(title, ends, LIVE_SCORES)
    notes = fits.select("model", "note").drop_nulls().iter_rows()
    say(*(f"{model}: {note}" for model, note in notes))
    show_orders(folder)


def show_orders(folder: Path) -> None:
    books, orders = _read(folder, "live_book", "orders")
    book = books.row(0, named=True)
    verdict = "earns" if book["beyond_chance"] else "is not shown to earn"
    say("", f"The traded model is {book['model']}. In validation it {verdict} beyond chance.")
    units = "shares" if orders["price"].count() else "weights, since shares need a price and a fund"
    say(f"Orders:  {folder / 'orders.csv'}" + f" (in {units})" * (len(orders) > 0))
    say(f"Scores:  {folder / 'scores.csv'}", f"Page:    {folder / 'live.html'}")


def _read(folder: Path, *names: str) -> list[pl.DataFrame]:
    return [pl.read_parquet(folder / table_file(name), glob=False) for name in names]


def _ledger(tables: TableSource, most: int) -> None:
    """Print the ledger's top rows. A stopped feature is no discovery, so it comes last."""
    ledger = tables["triage_ledger"].with_columns(
        verdict=pl.Series(list(verdicts(tables).values()))
    )
    if has_costs(tables):
        net = tables["tradability"].select("feature", "annual_net_spread")
        ledger = ledger.join(net, on="feature", how="left")
    stopped = pl.col("decision") == "STOP"
    top = ledger.sort(stopped, "p_value", "feature", nulls_last=True).head(most)
    title = f"Ledger: the {top.height} most significant of {ledger.height} features"
    show_table(title, top, LEDGER)


def show_table(title: str, frame: pl.DataFrame, columns: Columns) -> None:
    """Print those of `columns` that the frame has, since an old opening may lack some."""
    columns = {name: shown for name, shown in columns.items() if name in frame.columns}
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, form in columns.values():
        table.add_column(heading, justify="right" if form else "left", overflow="fold")
    for row in frame.iter_rows(named=True):
        table.add_row(*(_cell(row[name], form) for name, (_, form) in columns.items()))
    say("", title)
    Console().print(table)


def _cell(value: Any, form: str) -> Text:
    return Text(_printable(cell(value, form)))


def say(*lines: str) -> None:
    print("\n".join(map(_printable, lines)), flush=True)


def _printable(text: str) -> str:
    """A terminal would obey the control characters in a name, and may lack some of its letters."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text.replace(MISSING, "-"))
    return text.encode(encoding, "backslashreplace").decode(encoding)
