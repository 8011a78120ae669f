"""Decides what is current and computes what is not.

A stage's fingerprint covers its code, its settings and the content of its inputs. Results are
looked up by fingerprint alone, so a stale table cannot be read and unchanged work is not repeated.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from panelgrove.cache.build import Build
from panelgrove.cache.calling import Attempt, call_each
from panelgrove.cache.digest import value_digest
from panelgrove.cache.entry import Entry, StoredTables
from panelgrove.cache.estimators import EstimatorInputs
from panelgrove.cache.graph import Graph
from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool
from panelgrove.cache.progress import PROGRESS
from panelgrove.cache.settings import restrict, settings_digest, settings_values
from panelgrove.cache.sources import Sources, file_names, results_digest, study_identity
from panelgrove.cache.stage import Stage
from panelgrove.cache.store import Store, slot
from panelgrove.errors import GuardError, InputError, refusing_exit
from panelgrove.inputs.files import MissingFile
from panelgrove.panel.fold import Fold
from panelgrove.study import Study

Builds = dict[int | None, Build]
"""By fold."""


class StaleError(InputError):
    """A table was asked for that has not been computed for the study as it is now."""


@dataclass(frozen=True)
class Outcome:
    fold: int | None
    entry: Entry | None
    """None if the stage failed."""
    computed: bool
    checks: Mapping[str, str | None]
    """Each check that ran, with its problem or None."""

    @property
    def partition(self) -> str | None:
        return None if self.fold is None else str(self.fold)


@dataclass(frozen=True)
class StageResult:
    outcomes: list[Outcome]
    error: Exception | None
    seconds: float


def _refuse_opening(why: str) -> None:
    raise GuardError(f"{why} This run cannot record that opening. {GuardError.REMEDY}")


class Runner:
    """Works on one folder's store. Whoever makes one holds that folder's lock."""

    def __init__(self, study: Study, graph: Graph, location: Location, pool: Pool) -> None:
        self.study = study
        self.graph = graph
        self.location = location
        self.pool = pool
        self.store = Store(location.store)
        self.sources = Sources()
        self.estimators = EstimatorInputs(location)
        self.folds: Sequence[int] = study.fold_numbers()
        self.entries: dict[str, Entry] = {}
        self.code = {name: stage.code_digest() for name, stage in graph.items()}
        self.record_opening: Callable[[str], None] = _refuse_opening

    def __enter__(self) -> "Runner":
        self.store.clear_drafts()
        return self

    def __exit__(self, *_: object) -> None:
        self.store.clear_drafts()
        self.estimators.close()
        for name, stage in self.graph.items():
            stage.keep_digest(self.code[name])

    def aside(self, study: Study, graph: Graph) -> "Runner":
        """A runner with an empty store of its own, which is cleared with this one's drafts."""
        location = Location(self.location.study_file, self.store.scratch())
        other = Runner(study, graph, location, self.pool)
        other.sources, other.estimators = self.sources, self.estimators
        return other

    def identity(self) -> dict[str, str]:
        """Stages may run before an upstream asset that they do not need has given its table."""
        if self.location.awaited():
            return {"settings_digest": results_digest(self.study), "data_digest": "incomplete"}
        return study_identity(self.study, self.sources)

    def forget(self) -> None:
        """Judge afresh what is current, since a file or some stage's state was changed."""
        self.entries.clear()

    def folds_of(self, name: str, folds: Sequence[int] | None = None) -> Sequence[int | None]:
        if not self.graph[name].per_fold:
            return [None]
        return self.folds if folds is None else folds

    def current(self, name: str, fold: int | None = None) -> Entry | None:
        """The stored result for the study and the data as they are now, if there is one."""
        key = slot(name, fold)
        if key not in self.entries:
            try:
                inputs = self._digests(self.graph[name], self._inputs(name, fold))
            except StaleError:
                return None
            entry = self.store.open(key, value_digest(inputs))
            if entry is None:
                return None
            self.entries[key] = entry
        return self.entries[key]

    def current_folds(self, name: str, folds: Sequence[int] | None = None) -> list[int | None]:
        return [fold for fold in self.folds_of(name, folds) if self.current(name, fold)]

    def is_current(self, name: str, folds: Sequence[int] | None = None) -> bool:
        return all(self.current(name, fold) for fold in self.folds_of(name, folds))

    def require(self, name: str, folds: Sequence[int | None] | None = None) -> Entry:
        """A stage's current result. For a per-fold stage: these folds, or else all, joined."""
        wanted = folds if folds is not None and self.graph[name].per_fold else self.folds_of(name)
        entries = []
        for fold in wanted:
            if (entry := self.current(name, fold)) is None:
                which = name if fold is None else f"{name} (fold {fold})"
                raise StaleError(
                    f"{which} has not been computed for the current data and settings, so nothing "
                    f"may read it. {self.location.remedy()}"
                )
            entries.append(entry)
        return Entry.joined(entries)

    def tables(self, names: Iterable[str], folds: Sequence[int] | None = None) -> StoredTables:
        """The exported tables of the named stages, from the folds that are current."""
        holders: dict[str, Entry] = {}
        for name in names:
            if found := self.current_folds(name, folds):
                entry = self.require(name, found)
                holders |= dict.fromkeys(self.graph[name].exported(entry.tables), entry)
        return StoredTables(holders)

    @refusing_exit()
    def build(self, name: str, folds: Sequence[int] | None = None) -> StageResult:
        """Bring a stage up to date. A failure is returned, beside the checks that had run."""
        stage, builds = self.graph[name], self.begin(name, folds)
        attempts: list[Attempt] = []

        def attempt() -> None:
            if attempts:
                builds.update({fold: self._start(stage, fold) for fold in builds})
            attempts[:] = self.work(name, builds)(self.pool)
            _adopt(attempts, builds)

        def compute() -> list[Attempt]:
            with PROGRESS.working_on(name):
                self.estimators.watch(attempt)
            return attempts

        return self.finish(name, folds, builds, compute)

    def begin(self, name: str, folds: Sequence[int] | None) -> Builds:
        """A build for each of these folds that is not current."""
        stage, wanted = self.graph[name], self.folds_of(name, folds)
        if stage.opens_holdout:
            self.record_opening(stage.opens_holdout)
        if stage.before:
            stage.before(self)
        return {f: self._start(stage, f) for f in wanted if self.current(name, f) is None}

    def work(self, name: str, builds: Builds) -> Callable[[Pool], list[Attempt]]:
        """What computes these builds, here or in another process."""
        arguments = [(a, self.graph[a.stage]) for a in self.graph.arguments[name]]
        return partial(call_each, self.graph[name], arguments, list(builds.values()))

    def finish(
        self,
        name: str,
        folds: Sequence[int] | None,
        builds: Builds,
        compute: Callable[[], list[Attempt]],
    ) -> StageResult:
        """Store the builds, if what `compute` gives for them passed every check."""
        stage, start, error = self.graph[name], time.perf_counter(), None
        if builds:
            try:
                _adopt(compute(), builds)
                self.sources.require_unchanged()
                for fold, build in builds.items():
                    self._publish(stage, fold, build)
            except Exception as failure:
                error = failure
        outcomes = []
        for fold in self.folds_of(name, folds):
            entry = (
                self.entries.get(slot(name, fold)) if fold in builds else self.current(name, fold)
            )
            checks = builds[fold].outcomes if entry is None else _stored_checks(stage, entry)
            idle = [c.name for c in stage.checks if entry and c.idle_key in entry.metrics]
            checks = {check: problem for check, problem in checks.items() if check not in idle}
            outcomes.append(Outcome(fold, entry, fold in builds, checks))
        return StageResult(outcomes, error, time.perf_counter() - start)

    def build_all(self, *names: str, folds: Sequence[int] | None = None) -> None:
        """Build the named stages and all that they need, raising the first failure."""
        for name in self.graph.upstream(*names):
            if error := self.build(name, folds).error:
                raise error

    def _start(self, stage: Stage, number: int | None) -> Build:
        inputs, source = self._inputs(stage.name, number), self.graph.fold_source
        fold = None
        if number is not None:
            fold = Fold(**inputs[source].read(source).row(number, named=True))
        return Build(
            settings=restrict(self.study, stage.settings),
            inputs=inputs,
            draft=Entry(folder=self.store.scratch(), inputs=self._digests(stage, inputs)),
            scratch=self.store.scratch(),
            fold=fold,
            files=self._files(stage),
            state=stage.state and stage.state(self),
            _whole_study=self.study,
        )

    def _publish(self, stage: Stage, fold: int | None, build: Build) -> None:
        build.draft.checks = [check.name for check in stage.checks]
        if build.outcomes != _stored_checks(stage, build.draft):
            raise RuntimeError(f"{stage.name} did not pass all of its checks: {build.outcomes}")
        for table in stage.exported(build.draft.tables):
            if (maker := self.graph.makers.get(table, stage.name)) != stage.name:
                raise InputError(
                    f"{stage.name} gave a table '{table}', as {maker} does. Rename it."
                )
        key = slot(stage.name, fold)
        self.entries[key] = self.store.publish(key, value_digest(build.draft.inputs), build.draft)

    def _inputs(self, name: str, fold: int | None) -> dict[str, Entry]:
        folds = None if fold is None else [fold]
        return {need: self.require(need, folds) for need in self.graph.needs[name]}

    def _files(self, stage: Stage) -> list[Path]:
        try:
            return stage.files(self.study)
        except MissingFile as error:
            if error.path not in map(self.location.snapshot, self.location.supplied):
                raise
            raise StaleError(
                f"{stage.name} reads an upstream asset's table, which the study has not received. "
                f"{self.location.remedy()}"
            ) from error

    def files_digest(self, stage: Stage) -> str:
        """Of the files that a stage reads, and of the estimators that its settings name."""
        files = self._files(stage)
        estimators = self.estimators.digest(settings_values(self.study, stage.settings))
        return value_digest([self.sources.digest(files), file_names(self.study, files), estimators])

    @refusing_exit()
    def _digests(self, stage: Stage, inputs: Mapping[str, Entry]) -> dict[str, str]:
        return {
            **{name: entry.digest for name, entry in inputs.items()},
            "its code": self.code[stage.name],
            "its declaration": value_digest([stage.exports, [c.name for c in stage.checks]]),
            "its settings": settings_digest(self.study, stage.settings),
            "its files": self.files_digest(stage),
            "its state": value_digest(stage.state and stage.state(self)),
        }


def _adopt(attempts: list[Attempt], builds: Builds) -> None:
    """Take over what each build recorded, and raise the first failure."""
    for build, (draft, outcomes, _) in zip(builds.values(), attempts, strict=True):
        build.draft, build.outcomes = draft, outcomes
    for *_, error in attempts:
        if error is not None:
            raise error


def _stored_checks(stage: Stage, entry: Entry) -> dict[str, str | None]:
    """A stored result passed every blocking check, and holds the warnings of the others."""
    warnings = {check.name: entry.metrics.get(check.warning_key) for check in stage.checks}
    return {name: None if text is None else str(text) for name, text in warnings.items()}
