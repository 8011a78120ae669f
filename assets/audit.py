"""The audit: replace everything that was not yet known at a cut, rerun, and see what moves."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import dagster as dg
import polars as pl

from panelgrove.assets.graph import study_graph
from panelgrove.assets.names import Names
from panelgrove.audit.comparison import first_difference
from panelgrove.audit.scrambling import write_scrambled
from panelgrove.cache.entry import Entry
from panelgrove.cache.graph import Graph
from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Runner
from panelgrove.cache.stage import Stage
from panelgrove.errors import GuardError, InputError
from panelgrove.resources.study import open_run

BLIND_SPOT = (
    "It cannot see a leak that is already inside your features, such as a figure dated before it "
    "was public, nor a wrong label.timing."
)

log = logging.getLogger(__name__)

View = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Finding:
    cut: str
    tables: int
    problem: str | None

    @property
    def passed(self) -> bool:
        return self.problem is None

    def __str__(self) -> str:
        return f"{self.cut}: {self.problem or f'all {self.tables} tables are the same'}."


class Audit(dg.Config):
    fold: int = 0
    """The fold to cut. The oldest replaces the most data."""


def audit_study(
    study: str | Path, out: str | Path | None = None, fold: int = 0, extra: Iterable[Stage] = ()
) -> list[Finding]:
    """Audit a study, with any stages of your own. It passed if every finding did."""
    location = Location.of(study, out)
    graph_of = partial(study_graph, extra=tuple(extra))
    with closing(Pool(location.load().compute)) as pool, open_run(location, graph_of, pool) as run:
        return _audit(run.runner, fold)


def audit_job(names: Names) -> dg.JobDefinition:
    @dg.op(
        name=names.of("run_audit"),
        required_resource_keys={names.resource("study")},
        out=dg.Out(dg.Nothing),
    )
    def run_audit(context: dg.OpExecutionContext, config: Audit) -> None:
        runner = getattr(context.resources, names.resource("study")).runner
        findings, built_in = _audit(runner, config.fold), study_graph(runner.study)
        own = [name for name in _audited(runner.graph) if name not in built_in]
        covered = [f"Your own stages were among them: {', '.join(own)}."] if own else []
        verdict = "\n".join([*map(str, findings), *covered, BLIND_SPOT])
        if not all(finding.passed for finding in findings):
            raise dg.Failure(f"The audit FAILED.\n{verdict}")
        context.log.info(f"The audit passed.\n{verdict}")

    @dg.job(
        name=names.of("audit"),
        description="Shows that no result depends on data from after its time.",
        executor_def=dg.in_process_executor,
    )
    def audit() -> None:
        run_audit()

    return audit


def _audit(runner: Runner, fold: int) -> list[Finding]:
    """Run the stages three times in scratch stores. No result is shown or kept."""
    runner.study.fold_numbers(fold)
    if runner.location.awaited():
        raise InputError(
            "The audit reads the tables that the study last received from upstream assets. "
            f"{runner.location.remedy()}"
        )
    stages, real = _audited(runner.graph), runner.aside(runner.study, runner.graph)
    log.info("Running the study as it is.")
    real.build_all(*stages)
    return [_cut_at_seal(real, stages), _cut_in_fold(real, stages, fold)]


def _audited(graph: Graph) -> list[str]:
    exempt = graph.downstream(*(name for name, stage in graph.items() if not stage.audited))
    return [name for name, stage in graph.items() if not stage.sealed and name not in exempt]


def _cut_at_seal(real: Runner, stages: list[str]) -> Finding:
    seal = real.require("folds").read("seal").item()
    tables = [
        (stage, fold, table, _development if table == "row_accounting" else None)
        for stage in stages
        for fold in real.folds_of(stage)
        for table in real.require(stage, [fold]).tables
    ]
    other = _scrambled(real, seal - timedelta(days=1))
    problem = _rerun(other, stages, None) or _first_moved(real, other, tables)
    return Finding(f"Cut at the seal, {seal}", len(tables), problem)


def _cut_in_fold(real: Runner, stages: list[str], fold: int) -> Finding:
    window = real.require("folds").read("folds").row(fold, named=True)
    inside = pl.col("timestamp").is_between(window["val_start"], window["val_end"])
    decisions = real.require("folds").read("calendar").filter(inside)["decision_time"]
    cut = decisions[(len(decisions) - 1) // 2]
    views: dict[tuple[str, str], View | None] = {
        ("fold_triage", "fold_triage"): None,
        ("regime_probabilities", "regime_models"): None,
        ("regime_probabilities", "regime_probabilities"): (
            lambda table: table.filter(pl.col("timestamp") <= cut)
        ),
        ("regime_designs", "regime_importances"): None,
        ("panel_trees", "fitted_models"): None,
        ("panel_trees", "predictions"): lambda table: _decided_by(cut, table).drop("label"),
    }
    for name in stages:
        for table in real.graph[name].point_in_time:
            _require_dated(real.require(name), name, table)
            views[name, table] = partial(_decided_by, cut)
    tables = [
        (name, fold if real.graph[name].per_fold else None, table, view)
        for (name, table), view in views.items()
        if name in real.graph
    ]
    other, compared = _scrambled(real, cut), [name for name, *_ in tables]
    joins = [name for name in real.graph.upstream(*compared) if not real.graph[name].per_fold]
    problem = _rerun(other, joins, None) or _rerun(other, compared, [fold])
    problem = problem or _first_moved(real, other, tables)
    if not (problem or _first_moved(real, other, [("panel_trees", fold, "predictions", None)])):
        problem = "nothing after the cut changed either, so this audit shows nothing"
    return Finding(f"Cut inside fold {fold}'s validation window, {cut}", len(tables), problem)


def _decided_by(cut: date, table: pl.DataFrame) -> pl.DataFrame:
    return table.filter(pl.col("decision_time") <= cut)


def _require_dated(entry: Entry, stage: str, table: str) -> None:
    if table not in entry.tables or "decision_time" not in entry.tables[table].columns:
        raise InputError(
            f"The stage {stage} calls '{table}' point-in-time, but gave no such table with a "
            "decision_time column. Add that column, or correct `point_in_time`."
        )


def _development(accounting: pl.DataFrame) -> pl.DataFrame:
    return accounting.filter(pl.col("reason").str.starts_with("development"))


def _rerun(runner: Runner, stages: list[str], folds: list[int] | None) -> str | None:
    try:
        runner.build_all(*stages, folds=folds)
    except GuardError as error:
        return f"a check failed. {error}"
    return None


def _first_moved(
    real: Runner, other: Runner, tables: Sequence[tuple[str, int | None, str, View | None]]
) -> str | None:
    for stage, fold, table, view in tables:
        entries = real.require(stage, [fold]), other.require(stage, [fold])
        difference = _difference(*entries, table, view)
        if difference is not None:
            return f"table {table}{'' if fold is None else f' of fold {fold}'}, {difference}"
    return None


def _difference(real: Entry, other: Entry, table: str, view: View | None) -> str | None:
    if real.tables[table].digest == other.tables[table].digest:
        return None
    frames = real.read(table), other.read(table)
    return first_difference(*(frames if view is None else map(view, frames)))


def _scrambled(real: Runner, cut: date) -> Runner:
    log.info("Running it again, with everything not known by %s replaced.", cut)
    return real.aside(write_scrambled(real.study, cut, real.store.scratch(), 0), real.graph)
