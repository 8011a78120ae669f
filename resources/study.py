"""The study as Dagster resources: its results folder and its compute pool, held during a run."""

import json
import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import dagster as dg
import polars as pl

from panelgrove.cache.ahead import Ahead
from panelgrove.cache.durable import write_durably
from panelgrove.cache.entry import Entry, parquet_bytes
from panelgrove.cache.export import Changes, export
from panelgrove.cache.graph import Graph
from panelgrove.cache.location import Location
from panelgrove.cache.manifest import published_files, read_manifest, require_room, table_file
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Runner, StageResult
from panelgrove.cache.sources import results_digest
from panelgrove.cache.workers import WORKERS
from panelgrove.errors import InputError
from panelgrove.panel.frames import to_polars
from panelgrove.records.events import present_event
from panelgrove.records.history import History
from panelgrove.records.holdout import HoldoutRecord
from panelgrove.records.scores import keep_scores
from panelgrove.records.trials import keep_trial
from panelgrove.records.validation import keep_validation
from panelgrove.resources.dagster_internals import default_to_every_fold
from panelgrove.study import Study

REASON = "panelgrove/reason"
"""The tag of a run that says why it opens the holdout."""
_UNATTENDED = {"dagster/schedule_name", "dagster/sensor_name", "dagster/auto_materialize"}

log = logging.getLogger(__name__)


class StudyRun:
    """What the steps of one run share. The study file is read when the run starts."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self.location = runner, runner.location
        self.record = HoldoutRecord(self.location.study_file, self.location.folder)
        self.history = History(self.location.folder, self.record.study_name)
        self.tags: Mapping[str, str] = {}
        self.attempted = self._noted = False
        self.ahead: Ahead | None = None
        runner.record_opening = self._open_once

    @cached_property
    def runner(self) -> Runner:
        """The first use refuses a folder in which the run would touch the user's files."""
        require_room(self.location, self._runner.study, self._runner.graph)
        return self._runner

    @property
    def reason(self) -> str:
        return self.tags.get(REASON, "").strip()

    def supply(self, section: str, table: object) -> None:
        """Keep an upstream asset's table where the study reads it."""
        table = table.collect() if isinstance(table, pl.LazyFrame) else table
        rows = to_polars(table, f"The table of the asset behind `{section}`")
        path, runner = self.location.snapshot(section), self.runner
        write_durably(path, parquet_bytes(rows.rechunk(), compressed=False))
        runner.sources.forget(path)
        runner.forget()

    def before_reading(self, *stages: str, planned: Collection[str] = ()) -> None:
        """Tell the holdout record of this run, before anything is made of development rows.

        An opening that a `planned` stage needs is recorded now, so that the report shows it.
        """
        if not self._noted and "labeled_panel" in self.runner.graph.upstream(*stages):
            event = present_event(self.runner, reason=self.reason or None)
            self.record.note_run(event, self._before_moving_the_seal)
            self.runner.forget()
            self._noted = True
            for why in filter(None, (self.runner.graph[name].opens_holdout for name in planned)):
                self._open_once(why)

    def plan(self, stages: Collection[str], folds: Sequence[int]) -> None:
        """Let the workers start on these, but on no development row before the record knows."""
        if self.ahead is not None:
            graph = self.runner.graph
            readers = [] if self._noted else graph.downstream("labeled_panel")[1:]
            self.ahead.plan(stages, folds, free=set(stages).difference(readers))

    def build(self, stage: str, folds: Sequence[int] | None) -> StageResult:
        return (self.ahead or self.runner).build(stage, folds)

    def open_holdout(self, reason: str, *, standing: bool = False) -> int:
        """Record an opening, and return its number."""
        self.tags = {REASON: reason, **self.tags}
        self.before_reading("labeled_panel")
        self._withdraw_the_seals_status()
        try:
            event = present_event(self.runner, "opened", reason)
            return self.record.open(event.model_copy(update={"standing": standing}))
        except InputError:
            with suppress(OSError):
                self.publish()
            raise
        finally:
            self.runner.forget()

    def _open_once(self, why: str) -> None:
        if not self.record.stands_open(results_digest(self.runner.study)):
            self._require_reason(f"{why} No earlier run did so with these settings.")
            self.open_holdout(f"{why} {self.reason}", standing=True)

    def _before_moving_the_seal(self, how: str) -> None:
        self._require_reason(f"These settings take sealed dates into development. {how}")
        self._withdraw_the_seals_status()

    def _require_reason(self, what: str) -> None:
        """Every opening that a setting makes passes here, whatever started the run."""
        command = f"panelgrove run {self.location.study_file.name} --reason TEXT"
        if self.tags.keys() & _UNATTENDED:
            raise InputError(
                f"{what} That counts as opening the holdout, which no schedule or sensor does. "
                f"Undo the change, or run it once by hand: {command}"
            )
        if not self.reason:
            raise InputError(
                f"{what} That counts as opening the holdout, which is recorded for good and needs "
                f"a reason. Undo the change, or give the reason once: {command}. In Dagster, give "
                f"it as the run's tag {REASON}."
            )
        log.warning("%s This opens the holdout, and goes into %s.", what, self.record.path)

    def _withdraw_the_seals_status(self) -> None:
        """Done before an opening is recorded, so that no kill leaves a page that says "sealed"."""
        published = published_files(self.location.folder)
        for name in ("report.html", table_file("holdout_status")):
            if published.get(name):
                (self.location.folder / name).unlink()

    def read(self, stage: str, folds: list[int] | None) -> Entry:
        entry = self.runner.require(stage, folds)
        self.before_reading(stage)
        return entry

    def publish(self) -> Changes:
        """Update `tables/` and the report, keep the ledger and the trial, and tidy the store."""
        runner = self.runner
        keep_trial(runner)
        self._count_later_trials()
        keep_scores(runner)
        changes = export(runner)
        if ledger := runner.current("triage_ledger"):
            digest = ledger.tables["triage_ledger"].digest
            self.history.add_ledger(ledger.read("triage_ledger"), digest)
        keep_validation(runner)
        runner.store.prune(runner.folds)
        return changes

    def _count_later_trials(self) -> None:
        """A report that lacks only the trials made since, as by a sweep, is not withdrawn."""
        runner, later = self.runner, ("trials", "report")
        if "report" in runner.graph and (self.location.folder / "report.html").exists():
            others = (name for name in runner.graph.upstream("report") if name not in later)
            if not runner.is_current("report") and all(map(runner.is_current, others)):
                listed = read_manifest(self.location.folder)
                if runner.identity().items() <= listed.items():
                    runner.build_all("report")


def last_attempt(location: Location) -> dict[str, str] | None:
    """The identity of the study at its last run, failed or not. None if there was no run."""
    with suppress(OSError, ValueError):
        return dict(json.loads(_attempt_file(location).read_bytes()))
    return None


def _attempt_file(location: Location) -> Path:
    return location.store / ".last-run.json"


@contextmanager
def open_run(
    location: Location, graph_of: Callable[[Study], Graph], pool: Pool, *, workers: bool = False
) -> Iterator[StudyRun]:
    """A study that limits its threads, or names a cluster, takes no `workers`."""
    with location.locked():
        study = location.load()
        with Runner(study, graph_of(study), location, pool) as runner:
            run, identity = StudyRun(runner), {}
            if workers and study.compute.threads is None and study.compute.scheduler is None:
                run.ahead = Ahead(runner, WORKERS)
            elif workers:
                WORKERS.stop()
            try:
                yield run
            finally:
                if workers:
                    # Nothing may write drafts once the run has let go of its folder.
                    WORKERS.stop()
                if run.attempted:
                    with suppress(InputError):
                        identity = runner.identity()
                    # Only the sensor reads this, so a full disk here must not hide a run's error.
                    with suppress(OSError):
                        write_durably(_attempt_file(location), json.dumps(identity).encode())


def study_resource(
    location: Location,
    graph_of: Callable[[Study], Graph],
    pool_key: str,
    fold_steps: Collection[str],
    every_fold: Mapping[str, str],
    workers: bool,
) -> dg.ResourceDefinition:
    @dg.resource(description="The study and its results folder.", required_resource_keys={pool_key})
    @contextmanager
    def study(context: dg.InitResourceContext) -> Iterator[StudyRun]:
        default_to_every_fold(context, fold_steps, every_fold)
        pool = getattr(context.resources, pool_key)
        with open_run(location, graph_of, pool, workers=workers) as run:
            run.tags = context.run.tags if context.run else {}
            yield run

    return study


def pool_resource(location: Location) -> dg.ResourceDefinition:
    """The compute pool as a resource of its own."""

    @dg.resource(description="The study's threads, or its Dask cluster.")
    @contextmanager
    def pool() -> Iterator[Pool]:
        with closing(Pool(location.load().compute)) as opened:
            yield opened

    return pool
