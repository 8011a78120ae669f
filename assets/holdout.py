"""The holdout job. It is made of an op, not assets, so no schedule or "materialize all" reaches it.

It runs the study's own stages once more in a scratch store, on a single fold whose validation
window is the holdout.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import date, timedelta
from typing import Any

import dagster as dg
import polars as pl

from panelgrove.assets import development, evaluation
from panelgrove.assets.metadata import publication_events, stage_events
from panelgrove.assets.names import Names
from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.graph import Graph
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Outcome, Runner
from panelgrove.errors import InputError
from panelgrove.report.wording import listed
from panelgrove.resources.study import StudyRun
from panelgrove.study import Study
from panelgrove.tables import Table


class Opening(dg.Config):
    reason: str
    """Why the holdout is being opened. It goes into the record for good."""


def holdout_job(names: Names) -> dg.JobDefinition:
    @dg.op(
        name=names.of("open_holdout"),
        description="Record an opening, then score the holdout.",
        required_resource_keys={names.resource("study")},
        out=dg.Out(dg.Nothing),
    )
    def open_holdout(context: dg.OpExecutionContext, config: Opening) -> Iterator[Any]:
        run: StudyRun = getattr(context.resources, names.resource("study"))
        failures = _open(run, config.reason)
        runner = run.runner
        runner.build_all("report")
        yield from publication_events(run, names, context.log)
        for name in ("holdout_status", "report"):
            outcome = Outcome(None, runner.require(name), computed=True, checks={})
            yield from stage_events(runner, names, context.instance, name, [outcome])
        if failures:
            raise InputError(
                f"The holdout was opened and its scores are published, but for {listed(failures)}. "
                "Making those takes another opening."
            )
        yield dg.Output(None)

    @dg.job(
        name=names.of("holdout"),
        description="Opens the holdout. Each run of this job is recorded beside the study file.",
        executor_def=dg.in_process_executor,
    )
    def holdout() -> None:
        open_holdout()

    return holdout


def _open(run: StudyRun, reason: str) -> list[str]:
    """Record an opening and store its scores. Returns the failures of the user's own stages."""
    runner = run.runner
    if not reason.strip():
        raise InputError("Give the reason for opening the holdout. It goes into the record.")
    for name in runner.graph.needs["report"]:
        if runner.graph[name].audited:
            runner.require(name)
    _require_scorable(runner)
    _require_comparable(runner)
    number = run.open_holdout(reason)

    scores, failures = _score(runner)
    stamp = {"opening": number, **runner.identity()}
    tables = {
        name: table.with_columns(**{key: pl.lit(value) for key, value in stamp.items()})
        for name, table in scores.items()
    }
    run.history.add_opening(number, tables, runner.store.scratch())
    runner.forget()
    return failures


def _require_scorable(runner: Runner) -> None:
    """A holdout that cannot be scored is refused from the dates alone, and stays sealed."""
    from panelgrove.panel import holdout_fold
    from panelgrove.regimes.alignment import refuse_holes

    study = runner.study
    fold = holdout_fold(runner.require("folds").read("calendar"), study)
    if study.market is not None:
        days = runner.require("market").read("market", ["timestamp"]).to_series()
        refuse_holes(days, fold.fit_from, fold.score_to, study.regimes.max_stale_days)


def _require_comparable(runner: Runner) -> None:
    """A mistake in `compared` shows in the development tables, before it can cost an opening."""
    for name, table in _asked_for(runner.graph):
        if table.compared and table.name in (entry := runner.require(name)).tables:
            rows, needed = entry.read(table.name), ["model", *table.validation_names]
            if not set(needed) <= set(rows.columns) or rows["model"].is_duplicated().any():
                raise InputError(
                    f"To be compared in the holdout, '{table.name}' needs the columns "
                    f"{', '.join(needed)}, and one row for each model. Correct its `compared`."
                )


def _asked_for(graph: Graph) -> list[tuple[str, Table]]:
    """Each table that is declared for the holdout, with its stage's name."""
    return [(name, table) for name in graph for table in graph[name].tables if table.holdout]


def _score(runner: Runner) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """The holdout's tables, and the user's stages that failed, which cost no other table."""
    from panelgrove.models.scoring import unstopped

    opened, tables, failures = _opened(runner), {}, []
    for name, table in _asked_for(opened.graph):
        stage, held = opened.graph[name], table.in_holdout().name
        try:
            opened.build_all(name)
            if table.name in (entry := opened.require(name)).tables:
                rows = entry.read(table.name)
                rows = rows.drop("fold") if stage.per_fold else rows
                if stage.built_in and "model" in rows.columns:
                    # A model that validation stopped is not cleared by a short holdout.
                    rows = unstopped(rows, runner.require("model_scores").read("model_scores"))
                tables[held] = _beside_validation(rows, table, runner)
        except Exception as error:
            if stage.built_in:
                raise
            failures.append(f"{held} ({type(error).__name__}: {error})")
    return tables, failures


def _opened(runner: Runner) -> Runner:
    """A runner with one fold, whose validation window is the holdout."""
    whole = runner.graph
    needed = whole.upstream("triage_ledger", *(name for name, _ in _asked_for(whole)))
    graph = Graph([*map(whole.__getitem__, needed), *evaluation.HOLDOUT_STAGES], whole.fold_source)
    graph = graph.replacing(
        replace(graph["labeled_panel"], function=_all_rows, checks=(development.ONE_TO_ONE,)),
        replace(graph["folds"], function=_holdout_fold),
    )
    opened = runner.aside(runner.study, graph)
    opened.folds = [0]
    inputs = [name for name in graph if graph[name].sealed]
    # The holdout tests the ledger's decisions, so it must have no part in them.
    opened.entries = {name: runner.require(name) for name in (*inputs, "triage_ledger")}
    if "fund_warmup" in graph:
        # In the holdout, the fund begins with the record that validation left it.
        opened.entries["fund_warmup"] = runner.require("fund_scores")
    return opened


def _beside_validation(rows: pl.DataFrame, table: Table, runner: Runner) -> pl.DataFrame:
    if not table.compared:
        return rows
    before = runner.require(runner.graph.makers[table.name]).read(table.name)
    before = before.select("model", *table.validation_names).rename(table.validation_names)
    return rows.join(before, on="model", how="left", maintain_order="left")


def _all_rows(build: Build, pool: Pool) -> None:
    timeline = development.checked_timeline(build)
    development.write_ranked_blocks(build, pool, timeline.rows)
    build.draft.write(calendar=timeline.calendar)
    development.write_returns(build.draft, timeline, before=date.max)


def _holdout_fold(labeled_panel: Entry, settings: Study, build: Build) -> dict[str, pl.DataFrame]:
    from panelgrove.panel import checks, holdout_fold

    calendar = labeled_panel.read("calendar")
    fold = replace(holdout_fold(calendar, settings), fold=0)
    build.check(development.GAP, checks.fold_gap([fold], calendar, settings))
    seal = pl.DataFrame({"seal": [fold.score_to + timedelta(days=1)]})
    return {"folds": pl.DataFrame([asdict(fold)]), "calendar": calendar, "seal": seal}
