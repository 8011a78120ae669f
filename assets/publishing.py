"""What a reader needs beside the statistics: the holdout's state, what changed, and the report."""

from pathlib import Path
from typing import Any

import polars as pl

from panelgrove.cache.digest import code_digest
from panelgrove.cache.entry import StoredTables
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Runner
from panelgrove.cache.sources import all_files
from panelgrove.cache.stage import Build, Stage, once
from panelgrove.evaluation.ledger.changes import ledger_changes
from panelgrove.records.history import read_kept


def _previous_ledger(runner: Runner) -> Path | None:
    digest = runner.require("triage_ledger").tables["triage_ledger"].digest
    return runner.history.ledger_before(digest)


def _ledger_changes(build: Build, pool: Pool) -> None:
    ledger = build.read("triage_ledger")
    before = ledger if build.state is None else read_kept(build.state)
    changes = ledger_changes(before, ledger)
    build.draft.write(ledger_changes=changes)
    build.draft.figures = {"decisions changed": changes.filter(change="decision").height}


def _holdout_state(runner: Runner) -> dict[str, Any]:
    scores = runner.history.last_opening()
    seal = runner.require("folds").read("seal").item()
    return {
        "tables": runner.record.summary(seal),
        "scores": scores,
        "study": runner.identity() if scores else None,
    }


def _holdout_status(build: Build, pool: Pool) -> None:
    tables = {name: pl.DataFrame(rows) for name, rows in build.state["tables"].items() if rows}
    for name, path in build.state["scores"].items():
        scores = read_kept(path)
        same = pl.all_horizontal(pl.col(k) == v for k, v in build.state["study"].items())
        tables[name] = scores.with_columns(matches_study=same)
    build.draft.write(**tables)
    build.draft.figures = tables["holdout_status"].select("openings").row(0, named=True)


def _report_state(runner: Runner) -> dict[str, Any]:
    """What the page shows beside the tables: its files, its digests and the checks that passed."""
    stages = runner.stages.values()
    checks = [
        (stage.name, check.name, check.description, len(runner.folds_of(stage.name)))
        for stage in stages
        for check in stage.checks
    ]
    return {
        "provenance": {**runner.identity(), "code_digest": code_digest(), "checks": checks},
        "files": [path.name for path in all_files(runner.study)],
        "exports": {stage.name: stage.exports for stage in stages if stage.exports},
    }


def _report(build: Build, pool: Pool) -> None:
    from panelgrove.report import Provenance, render_report

    exports = build.state["exports"]
    tables = StoredTables({t: build.inputs[stage] for stage in exports for t in exports[stage]})
    digests = {table: tables.stored(table).digest for table in tables}
    provenance = Provenance(**build.state["provenance"], table_digests=digests)
    page = render_report(tables, build.study, provenance)
    build.draft.write_file("report.html", page.encode())
    build.draft.figures = {"megabytes": round(len(page) / 1e6, 1)}


LEDGER_CHANGES = Stage(
    "ledger_changes",
    "publishing",
    "How the ledger differs from the last different one that this folder published.",
    once(_ledger_changes),
    needs=("triage_ledger",),
    state=_previous_ledger,
    exports=("ledger_changes",),
)
HOLDOUT_STATUS = Stage(
    "holdout_status",
    "publishing",
    "Whether the holdout has been opened, and any scores from then. It reads no sealed row.",
    once(_holdout_status),
    needs=("folds",),
    state=_holdout_state,
    exports=(
        "holdout_status",
        "holdout_openings",
        "seal_advances",
        "holdout_scores",
        "holdout_features",
    ),
)


def report_stage(stages: list[Stage]) -> Stage:
    return Stage(
        "report",
        "publishing",
        "report.html: the findings and every chart, in one page that opens offline.",
        once(_report),
        needs=tuple(stage.name for stage in stages if stage.exports),
        settings=("name",),
        state=_report_state,
    )
