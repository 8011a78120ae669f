"""What an asset does in a run: bring its stage up to date, say so, and publish if that is due."""

import logging
import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import dagster as dg

from panelgrove.assets.check_events import check_events, unplan_checks
from panelgrove.assets.metadata import data_version, describe, draw_charts, publication_events
from panelgrove.assets.names import Names
from panelgrove.cache.runner import Outcome, Runner
from panelgrove.errors import InputError
from panelgrove.report.wording import count
from panelgrove.resources.study import StudyRun

log = logging.getLogger(__name__)


class Step:
    def __init__(self, context: dg.AssetExecutionContext, names: Names, stage: str) -> None:
        self.context, self.names, self.stage = context, names, stage
        self.run: StudyRun = getattr(context.resources, names.resource("study"))

    @property
    def runner(self) -> Runner:
        return self.run.runner

    def materialize(self, supplied: Mapping[str, object]) -> Iterator[Any]:
        context, name, start = self.context, self.stage, time.perf_counter()
        outcomes: list[Outcome] = []
        self.run.attempted = True
        try:
            if name not in self.runner.graph or not {*self._folds} <= {*self.runner.folds}:
                raise InputError("The study's folds or assets changed. Reload the definitions.")
            for table in supplied.values():
                self.run.supply(name, table)
            if self._waits(name):
                context.log.warning(f"{name} needs every fold, so it waits for the others.")
                log.info("%-22s waits for the other folds", name)
                yield from self._publish_if_due()
                return
            self.run.before_reading(*self.runner.graph.needs[name], planned=self._selected)
            result = self.runner.build(name, self._folds)
            outcomes = result.outcomes
            if result.error is not None:
                raise result.error
            charts = draw_charts(self.runner, name, [outcome.fold for outcome in outcomes])
            log.info("%-22s %s", name, _summary(outcomes, time.perf_counter() - start))
            for warning in (w for outcome in outcomes for w in outcome.checks.values() if w):
                log.warning("Warning: %s", warning)
            yield from self._publish_if_due()
        except Exception:
            yield from check_events(context, outcomes, materialized=False)
            unplan_checks(context)
            raise
        for outcome, chart in zip(outcomes, charts, strict=True):
            assert outcome.entry is not None
            metadata = describe(self.runner, name, outcome.entry) | {"computed": outcome.computed}
            context.add_asset_metadata(metadata | chart, partition_key=outcome.partition)
        yield dg.MaterializeResult(data_version=dg.DataVersion(data_version(self.runner, name)))
        yield from check_events(context, outcomes, materialized=True)

    def show_tables(self) -> Iterator[Any]:
        """A view computes nothing. It reports the table that its stage holds."""
        if self._lacks_folds(self.stage):
            self.context.log.warning(f"These tables wait for the other folds of {self.stage}.")
            return
        entry = self.runner.require(self.stage)
        for key in sorted(self.context.selected_asset_keys):
            table = entry.tables.get(key.path[-1])
            yield dg.MaterializeResult(
                asset_key=key,
                metadata={"dagster/row_count": table.rows if table else 0},
                data_version=dg.DataVersion(table.digest if table else "absent"),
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
        layer, steps = self.context.job_def.asset_layer, self.context.run.step_keys_to_execute
        keys = {name: self.names.key(name) for name in self.runner.graph}
        return [
            name
            for name, key in keys.items()
            if key in layer.executable_asset_keys
            and (steps is None or key.to_python_identifier() in steps)
        ]

    def _lacks_folds(self, name: str) -> bool:
        """Whether this run, or its backfill, was asked for only some folds of a stage."""
        runner = self.runner
        if not runner.graph[name].per_fold:
            return self._waits(name)
        if name in self._selected:
            return not runner.is_current(name, [f for f in runner.folds if f not in self._folds])
        in_backfill = "dagster/backfill" in self.context.run.tags
        return in_backfill and bool(runner.current_folds(name)) and not runner.is_current(name)

    def _waits(self, name: str) -> bool:
        """Whether a stage needs every fold of another, and so must be left for a later run."""
        graph = self.runner.graph
        joins = [stage for stage in graph.upstream(name) if not graph[stage].per_fold]
        needs = {need for stage in joins for need in graph.needs[stage] if graph[need].per_fold}
        return any(map(self._lacks_folds, needs))

    def _publish_if_due(self) -> Iterator[Any]:
        """Publish once all that this run asks of the study is current.

        That is read from the store, so it holds however the work was cut into runs and processes,
        and whatever else is in them. After a stage fails it never holds, and the files stay.
        """
        runner, folds = self.runner, self._folds
        due = [name for name in self._selected if not self._waits(name)]
        later = set(runner.graph.downstream(self.stage)) - {self.stage}
        if later.isdisjoint(due) and all(runner.is_current(name, folds) for name in due):
            yield from publication_events(self.run, self.names, self.context.log)


def _summary(outcomes: list[Outcome], seconds: float) -> str:
    computed = sum(outcome.computed for outcome in outcomes)
    checks = sum(problem is None for outcome in outcomes for problem in outcome.checks.values())
    if not computed:
        return "unchanged"
    folds = "" if outcomes[0].fold is None else f", {computed} of {len(outcomes)} folds"
    passed = f", {count(checks, 'check')} passed" if checks else ""
    return f"computed in {seconds:.1f} s{folds}{passed}"
