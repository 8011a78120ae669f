"""What a reader needs beside the statistics: the holdout's state, what changed, and the pages."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from panelgrove.cache.build import Build, Check
from panelgrove.cache.code import function_digest, package_digest
from panelgrove.cache.entry import StoredTables
from panelgrove.cache.runner import Runner
from panelgrove.cache.stage import Stage, stage
from panelgrove.ledger_changes import ledger_changes as compare
from panelgrove.records.events import present_event
from panelgrove.records.history import History, read_kept
from panelgrove.records.holdout import HoldoutRecord
from panelgrove.study import Study
from panelgrove.tables.evaluation import LEDGER_CHANGES
from panelgrove.tables.holdout import HOLDOUT_STATUS
from panelgrove.tables.table import ChartOf, Table


def _history(runner: Runner) -> History:
    return History(runner.location.folder, runner.location.study_file.stem)


def _previous_ledger(runner: Runner) -> Path | None:
    digest = runner.require("triage_ledger").tables["triage_ledger"].digest
    return _history(runner).ledger_before(digest)


@stage(group="publishing", state=_previous_ledger, exports=LEDGER_CHANGES, audited=False)
def ledger_changes(triage_ledger: pl.DataFrame, build: Build) -> pl.DataFrame:
    """How the ledger differs from the last different one that this folder published."""
    before = triage_ledger if build.state is None else read_kept(build.state)
    changes = compare(before, triage_ledger)
    build.show({"decisions changed": changes.filter(change="decision").height})
    return changes


def _holdout_state(runner: Runner) -> dict[str, Any]:
    scores, location = _history(runner).last_opening(), runner.location
    record = HoldoutRecord(location.study_file, location.folder)
    return {
        "tables": record.summary(present_event(runner)),
        "scores": scores,
        "study": runner.identity() if scores else None,
    }


def holdout_status(build: Build) -> dict[str, pl.DataFrame]:
    """Whether the holdout has been opened, and any scores from then. It reads no sealed row."""
    tables = {name: pl.DataFrame(rows) for name, rows in build.state["tables"].items() if rows}
    for name, path in build.state["scores"].items():
        same = pl.all_horizontal(pl.col(k) == v for k, v in build.state["study"].items())
        tables[name] = read_kept(path).with_columns(matches_study=same)
    build.show(tables["holdout_status"].select("openings").row(0, named=True))
    if "holdout_scores" in tables:
        scores = tables["holdout_scores"].select("model", "ic_mean").iter_rows()
        build.show({f"{model} holdout IC": ic for model, ic in scores})
    return tables


def holdout_status_of(stages: list[Stage]) -> Stage:
    """It publishes the holdout's counterpart of each table that asks for one."""
    scored = [table.in_holdout() for each in stages for table in each.tables if table.holdout]
    return stage(
        group="publishing",
        needs="folds",
        state=_holdout_state,
        exports=(*HOLDOUT_STATUS, *scored),
        audited=False,
    )(holdout_status)


@dataclass(frozen=True, repr=False)
class _Declared:
    """A user's declaration in a page's state, which is digested through its text."""

    table: Table

    def __repr__(self) -> str:
        table = self.table
        words = table.name, table.description, [*table.columns.items()], table.holdout
        return repr([words, [chart_digest(chart) for chart in table.charts]])


def chart_digest(chart: ChartOf) -> str:
    """Changes with the code of a user's chart."""
    return chart if isinstance(chart, str) else function_digest(chart)


def _page_state(page: str, runner: Runner) -> dict[str, Any]:
    """Which stage holds each of a page's tables, and the declarations of the user's own."""
    stages = [runner.graph[name] for name in runner.graph.needs[page]]
    holders = {
        table: each
        for each in stages
        for table in each.exports or each.exported(runner.require(each.name).tables)
    }
    own = [_Declared(each.table(table)) for table, each in holders.items() if not each.built_in]
    return {"holders": {table: each.name for table, each in holders.items()}, "own": own}


def _page_tables(build: Build) -> tuple[StoredTables, list[Table]]:
    holders = {table: build.inputs[name] for table, name in build.state["holders"].items()}
    return StoredTables(holders), [each.table for each in build.state["own"]]


def _page_stage(function: Callable[..., None], stages: list[Stage], **options: Any) -> Stage:
    return stage(
        needs=[each.name for each in stages if each.exports or not each.built_in],
        settings=[key for key in Study.model_fields if key not in ("schedule", "compute")],
        exports=(),
        audited=False,
        **options,
    )(function)


def _times_judged(runner: Runner, name: str, check: Check) -> int:
    """In how many of a stage's results the check had something to judge."""
    results = (runner.require(name, [fold]) for fold in runner.folds_of(name))
    return sum(check.idle_key not in result.metrics for result in results)


def _report_state(runner: Runner) -> dict[str, Any]:
    """What the page shows beside the tables: its files, its digests and the checks that passed."""
    stages = [runner.graph[name] for name in runner.graph.upstream("report")]
    checks = [
        (each.name, check.name, check.description, _times_judged(runner, each.name, check))
        for each in stages
        for check in each.checks
        if check.blocking
    ]
    return {
        "provenance": {**runner.identity(), "code_digest": package_digest(), "checks": checks},
        "files": [path.name for path in runner.study.paths()],
        **_page_state("report", runner),
    }


def report(settings: Study, build: Build) -> None:
    """report.html: the findings and every chart, in one page that opens offline."""
    from panelgrove.report import Provenance, render_report

    tables, own = _page_tables(build)
    provenance = Provenance(**build.state["provenance"], table_digests=tables.digests())
    page = render_report(tables, settings, provenance, own)
    build.draft.write_file("report.html", page.encode())
    build.show({"megabytes": round(len(page) / 1e6, 1)})


def report_of(stages: list[Stage]) -> Stage:
    return _page_stage(report, stages, group="publishing", state=_report_state, pages="report.html")


def live_report(settings: Study, build: Build) -> None:
    """live.html: the traded model, its orders, and how earlier scores have done."""
    from panelgrove.report.live_page import render_live_page

    tables, own = _page_tables(build)
    validated = not build.inputs["score_history"].read("validation").is_empty()
    page = render_live_page(tables, settings, validated=validated, own=own)
    build.draft.write_file("live.html", page.encode())


def live_report_of(stages: list[Stage]) -> Stage:
    state = partial(_page_state, "live_report")
    return _page_stage(
        live_report, stages, group="live", state=state, pages="live.html", keep_published=True
    )
