"""What a reader needs beside the statistics: the holdout's state, what changed, and the report."""

from pathlib import Path
from typing import Any

import polars as pl

from panelgrove.cache.build import Build
from panelgrove.cache.code import package_digest
from panelgrove.cache.entry import StoredTables
from panelgrove.cache.runner import Runner
from panelgrove.cache.stage import Stage, stage
from panelgrove.records.events import present_event
from panelgrove.records.history import History, read_kept
from panelgrove.records.holdout import HoldoutRecord
from panelgrove.study import Study
from panelgrove.tables.evaluation import LEDGER_CHANGES
from panelgrove.tables.holdout import HOLDOUT_STATUS


def _history(runner: Runner) -> History:
    return History(runner.location.folder, runner.location.study_file.stem)


def _previous_ledger(runner: Runner) -> Path | None:
    digest = runner.require("triage_ledger").tables["triage_ledger"].digest
    return _history(runner).ledger_before(digest)


@stage(group="publishing", state=_previous_ledger, exports=LEDGER_CHANGES, audited=False)
def ledger_changes(triage_ledger: pl.DataFrame, build: Build) -> pl.DataFrame:
    """How the ledger differs from the last different one that this folder published."""
    from panelgrove.evaluation import ledger_changes as compare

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


def _report_state(runner: Runner) -> dict[str, Any]:
    """What the page shows beside the tables: its files, its digests and the checks that passed."""
    stages = [runner.graph[name] for name in runner.graph.upstream("report")]
    checks = [
        (each.name, check.name, check.description, len(runner.folds_of(each.name)))
        for each in stages
        for check in each.checks
    ]
    return {
        "provenance": {**runner.identity(), "code_digest": package_digest(), "checks": checks},
        "files": [path.name for path in runner.study.paths()],
        "exports": {each.name: each.exports for each in stages if each.exports},
    }


def report(settings: Study, build: Build) -> None:
    """report.html: the findings and every chart, in one page that opens offline."""
    from panelgrove.report import Provenance, render_report

    exports = build.state["exports"]
    tables = StoredTables({t: build.inputs[name] for name in exports for t in exports[name]})
    provenance = Provenance(**build.state["provenance"], table_digests=tables.digests())
    page = render_report(tables, settings, provenance)
    build.draft.write_file("report.html", page.encode())
    build.show({"megabytes": round(len(page) / 1e6, 1)})


def report_of(stages: list[Stage]) -> Stage:
    return stage(
        group="publishing",
        needs=[each.name for each in stages if each.exports],
        settings=[key for key in Study.model_fields if key not in ("schedule", "compute")],
        state=_report_state,
        exports=(),
        pages="report.html",
        audited=False,
    )(report)


def _live_report_state(runner: Runner) -> dict[str, Any]:
    stages = [runner.graph[name] for name in runner.graph.needs["live_report"]]
    return {"exports": {each.name: each.exports for each in stages if each.exports}}


def live_report(settings: Study, build: Build) -> None:
    """live.html: the newest positions, and how earlier scores have done."""
    from panelgrove.report.live_page import render_live_page

    exports = build.state["exports"]
    tables = StoredTables({t: build.inputs[name] for name in exports for t in exports[name]})
    validated = not build.inputs["score_history"].read("validation").is_empty()
    page = render_live_page(tables, settings, validated=validated)
    build.draft.write_file("live.html", page.encode())


def live_report_of(stages: list[Stage]) -> Stage:
    return stage(
        group="live",
        needs=[each.name for each in stages if each.exports],
        settings=[key for key in Study.model_fields if key not in ("schedule", "compute")],
        state=_live_report_state,
        exports=(),
        pages="live.html",
        audited=False,
        keep_published=True,
    )(live_report)
