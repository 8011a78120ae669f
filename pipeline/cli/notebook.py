"""`panelgrove run` as one call, for notebooks and scripts."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import polars as pl

from panelgrove.best import best_model
from panelgrove.cache.location import Location
from panelgrove.cache.sources import all_files
from panelgrove.cli import launch
from panelgrove.cli.terminal import model_tables
from panelgrove.records.finished import FinishedStudy
from panelgrove.report.findings import findings
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import cell, count


@dataclass(frozen=True, repr=False)
class StudyResults:
    """What a run published. The tables are in memory, so a later run does not change them."""

    folder: Path
    tables: dict[str, pl.DataFrame]
    report: Path | None
    """The page, or None if the run built only a part of the study."""
    findings: list[str]
    """What the study found, in the report's sentences."""

    @property
    def best_model(self) -> str | None:
        """The model that the findings lead with: the best by its fund, where there is one."""
        best = best_model(*map(TableSource(self.tables).rows, ("fund_scores", "portfolio_scores")))
        return best["model"] if best else None

    def __getitem__(self, table: str) -> pl.DataFrame:
        return self.tables[table]

    def __repr__(self) -> str:
        return "\n".join([*self.findings, self._where()])

    def _repr_html_(self) -> str:
        parts = [_element("p", sentence) for sentence in self.findings]
        parts += [_table(*table) for table in model_tables(TableSource(self.tables))]
        # Jupyter would read the text between two dollar signs in names as mathematics.
        body = "".join([*parts, _element("p", self._where())])
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def _where(self) -> str:
        report = f" The report is {self.report}." if self.report else ""
        return f"{count(len(self.tables), 'table')} in `.tables`.{report}"


def run_study(
    study: str | Path,
    out: str | Path | None = None,
    *,
    select: str | Sequence[str] = (),
    fold: int | None = None,
    reason: str | None = None,
) -> StudyResults:
    """Run a study as the command does, and return its tables and report.

    Args:
        study: The study file.
        out: The results folder. Default: `results/` beside the study file.
        select: Build only these assets, and what they need.
        fold: Build one fold; 0 is the oldest.
        reason: Why a changed setting moves the seal, for the holdout record.
    """
    location = Location.of(study, out)
    all_files(location.load())
    with location.locked(), warnings.catch_warnings():
        # Inside a running event loop, Dagster cannot tidy a loop of its own that it never used.
        warnings.filterwarnings("ignore", "coroutine .*shutdown_asyncgens", RuntimeWarning)
        launch.run_study(location, [select] if isinstance(select, str) else select, fold, reason)
        done = FinishedStudy(location.folder)
        names = [Path(file).stem for file in done.files]
        tables = {name: table for name in names if (table := done.table(name)) is not None}
    report = location.folder / "report.html" if "report.html" in done.files else None
    return StudyResults(location.folder, tables, report, findings(tables))


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def _table(title: str, frame: pl.DataFrame, columns: dict[str, tuple[str, str]]) -> str:
    shown = {name: column for name, column in columns.items() if name in frame.columns}
    rows = ["".join(_element("th", heading) for heading, _ in shown.values())]
    for row in frame.iter_rows(named=True):
        rows.append("".join(_element("td", cell(row[n], form)) for n, (_, form) in shown.items()))
    return f"<table>{_element('caption', title)}{''.join(f'<tr>{r}</tr>' for r in rows)}</table>"
