"""The audit: replace everything that was not yet known at a cut, rerun, and see what moves."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import dagster as dg
import polars as pl

from panelgrove.assets import audit_runs as runs
from panelgrove.assets.graph import study_graph
from panelgrove.assets.names import Names
from panelgrove.audit.comparison import Cut, View, first_difference, up_to
from panelgrove.cache.graph import Graph
from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Runner
from panelgrove.cache.sources import files_of_predictions
from panelgrove.cache.stage import Stage
from panelgrove.errors import GuardError, InputError
from panelgrove.panel.fold import read_folds
from panelgrove.panel.periods import CLOSED_DAYS, period_end
from panelgrove.records import validation
from panelgrove.report.wording import listed
from panelgrove.resources.study import open_run
from panelgrove.study import Study

log = logging.getLogger(__name__)

_TRADES = ("weight", "trade", "leg")

Comparison = tuple[str, int | None, str, Sequence[View]]
"""A stage, its fold, one of its tables, and the parts that must not move. With none, all of it."""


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
    """The fold to cut. Unset, every fold."""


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
    rest = (
        "Nor can it see what your own code reads by itself, a return that misuses the label of its "
        "own date, or a leak outside the folds' fits that spares the dates of the cuts."
    )
    if study.live is None:
        rest += " Live scores are audited only in a study with a `live` section."
    if study.prices is None:
        return (
            "It cannot see a leak that is already inside your features or a file of predictions, "
            f"{dated_early}, nor firms that your files lack because they failed, nor {timing}. "
            f"{rest}"
        )
    unseen = ["a fault in the prices themselves, such as tickers that were chosen by survival"]
    if study.panel.join or files_of_predictions(study):
        unseen.append(f"a leak that is already inside a further file, {dated_early}")
    if study.label.path is not None:
        unseen.append(timing)
    covered = "It covered the signals from the prices too."
    return f"{covered} It cannot see {', nor '.join(unseen)}. {rest}"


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
    log.info("Running the study as it is.")
    real = runner.aside(runner.study, runner.graph)
    return list(findings_of(real, _audited(runner.graph), folds))


def findings_of(real: Runner, stages: list[str], folds: Sequence[int]) -> Iterator[Finding]:
    """The audit of these stages. What needs no cut gives a finding only if it fails."""
    real.build_all(*stages)
    if problem := runs.wrong_dates(real):
        yield Finding("By the audit's own calendar", 0, problem)
    for model, reason in _stopped(real).items():
        yield Finding(f"The model {model}", 0, reason)
    yield from cuts_at_seal(real, stages)
    yield from cuts_in_folds(real, stages, folds)


def _audited(graph: Graph) -> list[str]:
    exempt = graph.downstream(*(name for name, stage in graph.items() if not stage.audited))
    return [name for name, stage in graph.items() if not stage.sealed and name not in exempt]


def _stopped(runner: Runner) -> dict[str, str]:
    if (entry := runner.entries.get("model_scores")) is None:
        return {}
    return dict(entry.read("model_scores").filter("stopped").select("model", "reason").rows())


def cuts_at_seal(real: Runner, stages: list[str]) -> Iterator[Finding]:
    """The cut at the seal, and that of live scores, which starts from the same copy."""
    seal = real.require("folds").read("seal").item()
    tables: list[Comparison] = [
        (stage, fold, table, [view] if (view := real.graph[stage].table(table).unsealed) else [])
        for stage in stages
        for fold in real.folds_of(stage)
        for table in real.require(stage, [fold]).tables
    ]
    with runs.scrambled(real, seal - timedelta(days=1)) as other:
        problem = _rerun(other, stages, like=real) or _first_moved(real, other, tables)
        yield Finding(f"Cut at the seal, {seal}", len(tables), problem)
        if real.study.live is not None and "labeled_panel" in other.entries:
            yield _cut_of_live_scores(real, other)


def _cut_of_live_scores(real: Runner, noise: Runner) -> Finding:
    """Scores are made twice from a holdout that is `noise`, so the audit opens nothing."""
    day = real.require("folds").read("calendar")["decision_time"][-1]
    end = period_end(pl.Series([day]), real.study.panel.frequency).item()
    # A return up to the period's last close is dated by the period's last day.
    day = end if (end - day).days <= CLOSED_DAYS else day
    title, graph = f"Cut of live scores at the newest decision, {day}", real.graph
    # From prices, trades rightly heed the halts up to the last bar, which nothing follows.
    stages = ["scores"] if real.study.prices else ["scores", "orders"]
    views: list[View] = [lambda rows: rows.drop(_TRADES, strict=False)] if real.study.prices else []
    try:
        with runs.scrambled(noise, day, seed=1) as other:
            validated = [name for name in validation.STAGES if name in graph]
            noise.build_all(*validated)
            other.entries |= {name: noise.require(name) for name in validated}
            for runner in (noise, other):
                runner.record_opening = lambda why: None
                runs.score_unchecked(runner, stages)
            tables: list[Comparison] = [
                (name, None, table, views)
                for name in stages
                for table in graph[name].exported(noise.require(name).tables)
                if not (views and table == "score_trades")
            ]
            problem = _first_moved(noise, other, tables)
        if not (problem or any(graph[name].opens_holdout for name in graph.upstream("scores"))):
            runs.score_unchecked(real, ["scores"])
            moved = _first_moved(real, noise, [("scores", None, "live_models", [])])
            problem = moved and f"they are fitted on sealed rows: {moved}"
    except (GuardError, InputError) as error:
        return Finding(title, 0, f"they could not be made, so they were not audited. {error}")
    return Finding(title, len(tables), problem)


def cuts_in_folds(real: Runner, stages: list[str], folds: Sequence[int]) -> Iterator[Finding]:
    """Every fold's first decision, and the middle of the oldest and the newest fold.

    The oldest fold's first cut and the middles start from the files. The others fit their fold
    alone, on stored rows whose later part is taken from that first cut.
    """
    made, horizon = real.require("folds"), real.study.label.horizon
    windows = [window for window in read_folds(made.read("folds")) if window.fold in folds]
    cuts = [Cut.in_fold(window, made.read("calendar"), horizon) for window in windows]
    fitted = [name for name in stages if real.graph[name].per_fold]
    whole = [*cuts[0][1:], *(cuts[-1][1:] if len(cuts) > 1 else ())]
    with runs.scrambled(real, cuts[0][0].day) as donor:
        yield _cut_in_fold(real, donor, stages, cuts[0][0])
        for cut, *_ in cuts[1:]:
            if runs.can_splice(donor, fitted):
                with runs.spliced(real, donor, cut) as other:
                    yield _cut_in_fold(real, other, fitted, cut)
            else:
                whole.append(cut)
    for cut in whole:
        with runs.scrambled(real, cut.day) as other:
            yield _cut_in_fold(real, other, stages, cut)


def _cut_in_fold(real: Runner, other: Runner, stages: list[str], cut: Cut) -> Finding:
    """Only this fold is fitted again. A stage that joins folds gets earlier ones unchanged."""
    tables = list(_comparisons(real, stages, cut))
    runs.from_fold(other, real, stages, cut.fold)
    problem = _rerun(other, ["labeled_panel", *(name for name, *_ in tables)])
    problem = problem or _first_moved(real, other, tables) or _rows_moved(real, other, cut)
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
            columns = entry.tables[table].columns
            if views := cut.views(stage.table(table), columns, in_fold, stage.built_in):
                yield name, fold, table, views


def _rows_moved(real: Runner, other: Runner, cut: Cut) -> str | None:
    """The ranked rows next to the cut, where a feature may leak that no model has used."""
    name = "labeled_panel"
    dates = name, cut.labelled_to, cut.decided_to
    before, after = (runner.require(name).read_dates(*dates) for runner in (real, other))
    known = real.graph[name].table(name).without_outcomes(before.drop("^label.*$").columns)
    for view in up_to("timestamp", date.max, known), up_to("known_time", cut.day, before.columns):
        if difference := first_difference(view(before), view(after)):
            return f"table {name}, {difference}"
    old, new = (rows.filter(timestamp=cut.decided_to)["label"] for rows in (before, after))
    if old.count() and old.equals(new):
        return (
            f"the labels of {cut.decided_to} did not change either, so they were earned before "
            "their decision, or this audit shows nothing"
        )
    return None


def _rerun(runner: Runner, stages: list[str], like: Runner | None = None) -> str | None:
    """Build the stages, taking from `like` each result that has all the same inputs."""
    try:
        for name in runner.graph.upstream(*stages):
            if like is not None:
                runs.adopt(runner, like, name)
            if error := runner.build(name).error:
                raise error
    except GuardError as failure:
        return f"a check failed. {failure}"
    return None


def _first_moved(real: Runner, other: Runner, tables: Sequence[Comparison]) -> str | None:
    """The first table that moved, and how. The others that did are only named."""
    moved = []
    for comparison in tables:
        if difference := _difference(real, other, *comparison):
            _, fold, table, _ = comparison
            moved.append((table, f"{'' if fold is None else f' of fold {fold}'}, {difference}"))
    if not moved:
        return None
    others = dict.fromkeys(table for table, _ in moved[1:] if table != moved[0][0])
    return f"table {''.join(moved[0])}" + (f". Also moved: {listed(others)}" if others else "")


def _difference(
    real: Runner, other: Runner, stage: str, fold: int | None, table: str, views: Sequence[View]
) -> str | None:
    before, after = real.require(stage, [fold]), other.require(stage, [fold])
    if table not in after.tables:
        return "which is gone"
    if before.tables[table].digest == after.tables[table].digest:
        return None
    frames = [before.read(table), after.read(table)]
    if (
        stage in real.graph.downstream("model_scores")
        and frames[0].schema.get("model") == pl.String
    ):
        # Whether a model is stopped rests on all its dates, and is a finding of its own.
        stopped = list(_stopped(real).keys() ^ _stopped(other).keys())
        frames = [rows.remove(pl.col("model").is_in(stopped)) for rows in frames]
    found = (first_difference(*map(view, frames)) for view in views or [pl.DataFrame.clone])
    return next(filter(None, found), None)
