"""What an asset does in a run: bring its stage up to date, say so, and publish if that is due."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

import dagster as dg

from panelgrove.assets import metadata
from panelgrove.assets.names import Names
from panelgrove.cache.graph import Graph
from panelgrove.cache.manifest import read_manifest
from panelgrove.cache.runner import Outcome, Runner, StageResult, StaleError
from panelgrove.errors import GuardError, InputError
from panelgrove.report.wording import count
from panelgrove.resources import dagster_internals as internals
from panelgrove.resources.study import StudyRun

INPUTS = "inputs"
"""The group of the stages that take in data, which is done only when a run asks for it."""
REPORT = "report"

log = logging.getLogger(__name__)


class Step:
    """One asset's step in a Dagster run. Its public methods yield that step's events."""

    def __init__(self, context: dg.AssetExecutionContext, names: Names, stage: str) -> None:
        self.context, self.names, self.stage = context, names, stage
        self.run: StudyRun = getattr(context.resources, names.resource("study"))

    @property
    def runner(self) -> Runner:
        return self.run.runner

    def materialize(self, supplied: Mapping[str, object]) -> Iterator[Any]:
        context, name = self.context, self.stage
        self.run.attempted = True
        if name not in self.runner.graph or not {*self._folds} <= {*self.runner.folds}:
            raise InputError("The study's folds or assets changed. Reload the definitions.")
        outcomes: list[Outcome] = []
        try:
            for table in supplied.values():
                self.run.supply(name, table)
            if self._waits(name):
                context.log.warning(f"{name} needs every fold, so it waits for the others.")
                log.info("%-22s waits for the other folds", name)
                yield from self._publish_if_due()
                return
            yield from self._update(*self.runner.graph.needs[name])
            result = self._build(name, self._folds)
            outcomes = result.outcomes
            if result.error is not None:
                raise result.error
            described = metadata.outcome_metadata(self.runner, name, outcomes)
            yield from self._publish_if_due()
        except Exception:
            yield from self._checks(name, outcomes, materialized=False)
            if REPORT in self._selected:
                yield dg.AssetObservation(self.names.key(REPORT), self._not_published([name]))
            raise
        if name == REPORT:
            self._require_published()
        for partition, shown in described.items():
            context.add_asset_metadata(shown, partition_key=partition)
        version = metadata.data_version(self.runner, name)
        yield dg.MaterializeResult(data_version=dg.DataVersion(version))
        yield from self._checks(name, outcomes, materialized=True)
        # Downstream steps wait on an output per check.
        for output in context.assets_def.check_specs_by_output_name:
            yield dg.Output(None, output)
        yield from self._finish_backfill()

    def show_tables(self) -> Iterator[Any]:
        """A view computes nothing of its own. It reports the table that its stage holds."""
        if self._lacks_folds(self.stage):
            self.context.log.warning(f"These tables wait for the other folds of {self.stage}.")
            return
        if not self.runner.is_current(self.stage):
            yield from self._update(self.stage, every_fold=True)
            yield from self._publish_if_due()
        for key in sorted(self.context.selected_asset_keys):
            shown, version = metadata.describe_view(self.runner, key.path[-1])
            yield dg.MaterializeResult(
                asset_key=key, metadata=shown, data_version=dg.DataVersion(version)
            )

    def _build(
        self, name: str, folds: Sequence[int] | None, coming: Sequence[str] = ()
    ) -> StageResult:
        """`coming` are stages beyond the run's own that this step will build for every fold."""
        self.run.before_reading(*self.runner.graph.needs[name], planned=self._selected)
        self.run.plan(self._selected, self._folds)
        self.run.plan(coming, self.runner.folds)
        result = self.run.build(name, folds)
        if result.error is None:
            log.info("%-22s %s", name, _summary(result.outcomes, result.seconds))
            for warning in (w for outcome in result.outcomes for w in outcome.checks.values() if w):
                log.warning("Warning: %s", warning)
        return result

    def _update(self, *needs: str, every_fold: bool = False) -> Iterator[Any]:
        """Compute what is stale among these stages and those above them, and record that.

        Dagster shows a partitioned asset as fresh whatever its folds are, and judges any other by
        its parents alone, so a selection of the unsynced assets leaves stale ones out.
        """
        runner, graph = self.runner, self.runner.graph
        joins = [name for name in graph.upstream(self.stage) if not graph[name].per_fold]
        whole = graph.upstream(*needs if every_fold else joins)
        for name in _in_order(graph, graph.upstream(*needs)):
            self.run.before_reading(*graph.needs[name], planned=self._selected)
            folds = runner.folds if name in whole else self._folds
            if runner.is_current(name, folds):
                continue
            try:
                if graph[name].group == INPUTS:
                    runner.require(name)
                result = self._build(name, [f for f in folds if not runner.is_current(name, [f])])
                if result.error is not None:
                    yield from self._checks(name, result.outcomes, materialized=False)
                    raise result.error
            except (InputError, GuardError) as error:
                stale = ", ".join(need for need in needs if name in graph.upstream(need))
                raise StaleError(f"{self.stage} needs {stale} to be current. {error}") from error
            yield from self._record(name, result.outcomes)
            internals.forget_input_version(self.context, self.names.key(name))

    def _finish_backfill(self) -> Iterator[Any]:
        """After the last step of a backfill's first run, do what it asks of the rest of the study.

        Dagster would cut that into a chain of runs, each a new process that starts at the daemon's
        next look. It starts none for what is recorded here, and does take up a stage that fails.
        """
        runner, graph = self.runner, self.runner.graph
        stages = [name for name in graph if name in self._backfilled]
        roots = [name for name in stages if {*graph.upstream(name)} & {*stages} == {name}]
        first = [name for name in stages if graph[name].group == INPUTS] or roots
        # Only a stage that joins the folds tells which of them are wanted: all.
        wanted = graph.upstream(*(name for name in stages if not graph[name].per_fold))
        rest = [name for name in wanted if name not in self._selected and name in stages]
        if not rest or not {*first} <= {*self._selected} or not all(map(self._ran, self._selected)):
            return
        done = {}
        try:
            for name in _in_order(graph, rest):
                self.context.log.info(f"Bringing {name} up to date for the backfill.")
                if (result := self._build(name, None, rest)).error is not None:
                    raise result.error
                done[name] = result.outcomes
            yield from metadata.publication_events(self.run, self.names, self.context.log)
        except Exception as error:
            done.pop(REPORT, None)
            self.context.log.warning(f"The backfill's next runs take over from here. {error}")
        for name, outcomes in done.items():
            yield from self._record(name, outcomes)
        for table in self._backfilled:
            if table not in graph and graph.makers[table] in done:
                yield metadata.view_event(runner, self.names, table)

    def _ran(self, name: str) -> bool:
        latest = self.context.instance.get_latest_materialization_event(self.names.key(name))
        return latest is not None and latest.run_id == self.context.run.run_id

    def _record(self, name: str, outcomes: list[Outcome]) -> Iterator[Any]:
        return metadata.stage_events(self.runner, self.names, self.context.instance, name, outcomes)

    def _checks(self, name: str, outcomes: list[Outcome], materialized: bool) -> list[Any]:
        stage, instance = self.runner.graph[name], self.context.instance if materialized else None
        return metadata.check_evaluations(stage, self.names.key(name), outcomes, instance)

    def _require_published(self) -> None:
        """A report that the failure of another stage keeps from its readers is no success."""
        listed = read_manifest(self.runner.location.folder).get("files", {})
        pages = self.runner.require(REPORT).files.items()
        if any(listed.get(page, {}).get("digest") != digest for page, digest in pages):
            steps, key = internals.failed_steps(self.context), self.names.key
            if failed := [n for n in self.runner.graph if key(n).to_python_identifier() in steps]:
                raise dg.Failure(self._not_published(failed))

    def _not_published(self, failed: list[str]) -> str:
        return (
            f"The report was not published, since {' and '.join(failed)} failed. Any report.html "
            f"in {self.runner.location.folder} is from an earlier run."
        )

    @cached_property
    def _folds(self) -> list[int]:
        """The folds of this run: its partition or its range, or else all."""
        tags = self.context.run.tags
        first = tags.get("dagster/partition", tags.get("dagster/asset_partition_range_start", ""))
        last = tags.get("dagster/asset_partition_range_end", first)
        if not any(self.runner.graph[name].per_fold for name in self._selected) or not first:
            return list(self.runner.folds)
        return list(range(int(first), int(last) + 1))

    @cached_property
    def _selected(self) -> list[str]:
        """This study's stages in this run."""
        context, key = self.context, self.names.key
        return [name for name in self.runner.graph if internals.run_holds(context, key(name))]

    @cached_property
    def _backfilled(self) -> list[str]:
        """This study's stages and tables in the run's backfill, if it is part of one."""
        selection = internals.backfill_selection(self.context)
        return [name for name in self.runner.graph.makers if self.names.key(name) in selection]

    def _lacks_folds(self, name: str) -> bool:
        """Whether this run was asked for only some folds of a stage, and others are stale."""
        runner = self.runner
        if not runner.graph[name].per_fold:
            return self._waits(name)
        others = [fold for fold in runner.folds if fold not in self._folds]
        return name in self._selected and not runner.is_current(name, others)

    def _waits(self, name: str) -> bool:
        """Whether a stage needs every fold of another, and so must be left for a later run."""
        graph = self.runner.graph
        joins = [stage for stage in graph.upstream(name) if not graph[stage].per_fold]
        needs = {need for stage in joins for need in graph.needs[stage] if graph[need].per_fold}
        return any(map(self._lacks_folds, needs))

    def _publish_if_due(self) -> Iterator[Any]:
        """Publish once all that this run, or its backfill, asks of the study is current.

        That is read from the store, so it holds however the work was cut into runs and processes,
        and whatever else is in them. After a stage fails it never holds, and the files stay.
        """
        runner, folds = self.runner, self._folds
        others = [n for n, s in runner.graph.items() if n in self._backfilled and not s.per_fold]
        due = [name for name in {*self._selected, *others} if not self._waits(name)]
        later = set(runner.graph.downstream(self.stage)) - {self.stage}
        if later.isdisjoint(due) and all(runner.is_current(name, folds) for name in due):
            yield from metadata.publication_events(self.run, self.names, self.context.log)


def _in_order(graph: Graph, names: list[str]) -> list[str]:
    """These stages as a run takes them: each after those that it waits for, the report last."""
    order = TopologicalSorter({name: (*graph.needs[name], *graph[name].after) for name in graph})
    ordered, last = filter(names.__contains__, order.static_order()), graph.downstream(REPORT)
    return sorted(ordered, key=last.__contains__)


def _summary(outcomes: list[Outcome], seconds: float) -> str:
    computed = sum(outcome.computed for outcome in outcomes)
    checks = sum(problem is None for outcome in outcomes for problem in outcome.checks.values())
    if not computed:
        return "unchanged"
    folds = "" if outcomes[0].fold is None else f", {computed} of {len(outcomes)} folds"
    passed = f", {count(checks, 'check')} passed" if checks else ""
    return f"computed in {seconds:.1f} s{folds}{passed}"
