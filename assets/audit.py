"""The audit: replace everything that was not yet known at a cut, rerun, and see what moves."""

import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import dagster as dg

from panelgrove.assets.graph import study_graph
from panelgrove.assets.inputs import without_notes
from panelgrove.assets.names import Names
from panelgrove.audit.comparison import Cut, View, first_difference
from panelgrove.audit.scrambling import write_scrambled
from panelgrove.cache.entry import Entry
from panelgrove.cache.graph import Graph
from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Runner
from panelgrove.cache.sources import Sources, files_of_predictions
from panelgrove.cache.stage import Stage
from panelgrove.cache.store import slot
from panelgrove.errors import GuardError, InputError
from panelgrove.panel.fold import read_folds
from panelgrove.report.wording import listed
from panelgrove.resources.study import open_run
from panelgrove.study import Study

log = logging.getLogger(__name__)

Comparison = tuple[str, int | None, str, View | None]
"""A stage, its fold, one of its tables, and the part of that table which must not move."""


@dataclass(frozen=True)
class Finding:
    """The outcome of one cut: how many tables were compared, and what moved, if anything."""

    cut: str
    tables: int
    problem: str | None

    @property
    def passed(self) -> bool:
        return self.problem is None

    def __str__(self) -> str:
        return f"{self.cut}: {self.problem or f'all {self.tables} tables are the same'}."


class Audit(dg.Config):
    fold: int | None = None
    """The fold to cut. Unset, the oldest and the newest."""


def audit_study(
    study: str | Path,
    out: str | Path | None = None,
    fold: int | None = None,
    extra: Iterable[Stage] = (),
) -> list[Finding]:
    """Audit a study, with any stages of your own. It passed if every finding did."""
    location = Location.of(study, out)
    graph_of = partial(study_graph, extra=tuple(extra))
    with closing(Pool(location.load().compute)) as pool, open_run(location, graph_of, pool) as run:
        return _audit(run.runner, fold)


def blind_spot(study: Study) -> str:
    """What the audit of this study cannot show, in words."""
    dated_early = "such as a figure dated before it was public"
    timing = "a wrong label.timing that the data do not betray"
    if study.prices is None:
        return (
            "It cannot see a leak that is already inside your features or a file of predictions, "
            f"{dated_early}, nor {timing}."
        )
    unseen = ["a fault in the prices themselves, such as tickers that were chosen by survival"]
    if study.panel.join or files_of_predictions(study):
        unseen.append(f"a leak that is already inside a further file, {dated_early}")
    if study.label.path is not None:
        unseen.append(timing)
    return f"It covered the signals from the prices too. It cannot see {', nor '.join(unseen)}."


def audit_job(names: Names) -> dg.JobDefinition:
    @dg.op(
        name=names.of("run_audit"),
        required_resource_keys={names.resource("study")},
        out=dg.Out(dg.Nothing),
    )
    def run_audit(context: dg.OpExecutionContext, config: Audit) -> None:
        runner = getattr(context.resources, names.resource("study")).runner
        findings = _audit(runner, config.fold)
        own = [name for name in _audited(runner.graph) if not runner.graph[name].built_in]
        covered = [f"Your own stages were among them: {', '.join(own)}."] if own else []
        verdict = "\n".join([*map(str, findings), *covered, blind_spot(runner.study)])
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


def _audit(runner: Runner, fold: int | None) -> list[Finding]:
    """Run the stages in scratch stores, as they are and for each cut. Nothing is kept."""
    folds = runner.study.fold_numbers(fold)
    if runner.location.awaited():
        raise InputError(
            "The audit reads the tables that the study last received from upstream assets. "
            f"{runner.location.remedy()}"
        )
    stages, real = _audited(runner.graph), runner.aside(runner.study, runner.graph)
    log.info("Running the study as it is.")
    real.build_all(*stages)
    calendar = real.require("folds").read("calendar")
    findings = [_cut_at_seal(real, stages)]
    for window in read_folds(real.require("folds").read("folds")):
        if window.fold in (folds[0], folds[-1]):
            cuts = Cut.in_fold(window, calendar)
            findings += [_cut_in_fold(real, stages, cut) for cut in cuts]
    return findings


def _audited(graph: Graph) -> list[str]:
    exempt = graph.downstream(*(name for name, stage in graph.items() if not stage.audited))
    return [name for name, stage in graph.items() if not stage.sealed and name not in exempt]


def _cut_at_seal(real: Runner, stages: list[str]) -> Finding:
    seal = real.require("folds").read("seal").item()
    tables = [
        (stage, fold, table, real.graph[stage].table(table).unsealed)
        for stage in stages
        for fold in real.folds_of(stage)
        for table in real.require(stage, [fold]).tables
    ]
    with _scrambled(real, seal - timedelta(days=1)) as other:
        problem = _rerun(other, stages) or _first_moved(real, other, tables)
    return Finding(f"Cut at the seal, {seal}", len(tables), problem)


def _cut_in_fold(real: Runner, stages: list[str], cut: Cut) -> Finding:
    """Only this fold is fitted again. A stage that joins folds gets earlier ones unchanged."""
    tables = list(_comparisons(real, stages, cut))
    with _scrambled(real, cut.day) as other:
        other.folds = range(cut.fold + 1)
        for name in filter(lambda name: real.graph[name].per_fold, stages):
            other.entries |= {slot(name, f): real.require(name, [f]) for f in range(cut.fold)}
        problem = _rerun(other, [name for name, *_ in tables])
        problem = problem or _first_moved(real, other, tables)
        later = [("panel_trees", cut.fold, "predictions", None)]
        if not (problem or _first_moved(real, other, later)):
            problem = "nothing after the cut changed either, so this audit shows nothing"
    return Finding(str(cut), len(tables), problem)


def _comparisons(real: Runner, stages: list[str], cut: Cut) -> Iterator[Comparison]:
    """Every exported table that has a part which the cut cannot change."""
    graph = real.graph
    # What is made of a fold's predictions describes its validation window.
    scorers = graph.downstream(graph.makers["predictions"])[1:]
    for name in stages:
        stage = graph[name]
        fold = cut.fold if stage.per_fold else None
        entry = real.require(name, [fold])
        timed = {table.name for table in stage.tables if table.timing == "point_in_time"}
        if stage.exports is None and (missing := timed - set(entry.tables)):
            raise InputError(f"{name} gave no table '{min(missing)}'. Correct its point_in_time.")
        in_fold = stage.per_fold and name not in scorers
        for table in stage.exported(entry.tables):
            if view := cut.view(stage.table(table), entry.tables[table].columns, in_fold):
                yield name, fold, table, view


def _rerun(runner: Runner, stages: list[str]) -> str | None:
    try:
        runner.build_all(*stages)
    except GuardError as error:
        return f"a check failed. {error}"
    return None


def _first_moved(real: Runner, other: Runner, tables: Sequence[Comparison]) -> str | None:
    """The first table that moved, and how. The others that did are only named."""
    moved = []
    for stage, fold, table, view in tables:
        entries = real.require(stage, [fold]), other.require(stage, [fold])
        if difference := _difference(*entries, table, view):
            moved.append((table, f"{'' if fold is None else f' of fold {fold}'}, {difference}"))
    if not moved:
        return None
    others = dict.fromkeys(table for table, _ in moved[1:] if table != moved[0][0])
    return f"table {''.join(moved[0])}" + (f". Also moved: {listed(others)}" if others else "")


def _difference(real: Entry, other: Entry, table: str, view: View | None) -> str | None:
    if table not in other.tables:
        return "which is gone"
    if real.tables[table].digest == other.tables[table].digest:
        return None
    frames = real.read(table), other.read(table)
    return first_difference(*(frames if view is None else map(view, frames)))


@contextmanager
def _scrambled(real: Runner, cut: date) -> Iterator[Runner]:
    log.info("Running it again, with everything not known by %s replaced.", cut)
    inputs = real.store.scratch()
    other = real.aside(write_scrambled(real.study, cut, inputs, 0), real.graph)
    other.sources = Sources()
    with without_notes():
        yield other
    for folder in (inputs, other.location.folder):
        shutil.rmtree(folder)
