"""Decides what is current and computes what is not.

A stage's fingerprint covers the code, its settings and the content of its inputs. Results are
looked up by fingerprint alone, so a stale table cannot be read and unchanged work is not repeated.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from panelgrove.cache.digest import code_digest, value_digest
from panelgrove.cache.entry import Entry, StoredTables
from panelgrove.cache.pool import Pool
from panelgrove.cache.sources import Sources, all_files
from panelgrove.cache.stage import Build, Stage, upstream
from panelgrove.cache.store import Store
from panelgrove.errors import InputError
from panelgrove.numerics.parallel import as_worker
from panelgrove.records.history import History
from panelgrove.records.holdout import HoldoutRecord
from panelgrove.study import Study


class StaleError(InputError):
    """A stage was asked to read a table that has not been computed for the study as it is now."""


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


class Runner:
    def __init__(
        self, study: Study, stages: Iterable[Stage], folder: Path, record: HoldoutRecord
    ) -> None:
        self.study = study
        self.stages = {stage.name: stage for stage in stages}
        self.folder = folder
        self.record = record
        self.history = History(folder, record.study_name)
        self.store = Store(folder / "store")
        self.pool = Pool(study.compute)
        self.sources = Sources()
        self.folds: Sequence[int] = study.fold_numbers()
        self.entries: dict[str, Entry] = {}

    def __enter__(self) -> "Runner":
        self.store.clear_drafts()
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()
        self.store.clear_drafts()

    def identity(self) -> dict[str, str]:
        return study_identity(self.study, self.sources)

    def folds_of(self, name: str, folds: Sequence[int] | None = None) -> Sequence[int | None]:
        if not self.stages[name].per_fold:
            return [None]
        return self.folds if folds is None else folds

    def upstream(self, *names: str) -> list[str]:
        return upstream(self.stages, names)

    def downstream(self, name: str) -> list[str]:
        """The named stage and all that need it."""
        return [other for other in self.stages if name in self.upstream(other)]

    def current(self, name: str, fold: int | None = None) -> Entry | None:
        """The stored result for the study and the data as they are now, if there is one."""
        key = slot(name, fold)
        if key not in self.entries:
            try:
                inputs = self._digests(self.stages[name], self._inputs(name, fold))
            except StaleError:
                return None
            entry = self.store.open(key, value_digest(inputs))
            if entry is None:
                return None
            self.entries[key] = entry
        return self.entries[key]

    def tables(self, names: Iterable[str], folds: Sequence[int] | None = None) -> StoredTables:
        """The exported tables of the named stages, from the folds that are current."""
        holders: dict[str, list[Entry]] = {}
        for name in names:
            found = (self.current(name, fold) for fold in self.folds_of(name, folds))
            if entries := [entry for entry in found if entry is not None]:
                holders |= dict.fromkeys(self.stages[name].exports, entries)
        return StoredTables(holders)

    def require(self, name: str, fold: int | None = None) -> Entry:
        entry = self.current(name, fold)
        if entry is None:
            which = name if fold is None else f"{name} (fold {fold})"
            raise StaleError(
                f"{which} has not been computed for the current data and settings, so nothing may "
                "read it. Materialize it as well; `panelgrove run` brings in what an asset needs."
            )
        return entry

    def build(self, name: str, folds: Sequence[int] | None = None) -> StageResult:
        """Bring a stage up to date. A failure is returned, beside the checks that had run."""
        stage, wanted = self.stages[name], self.folds_of(name, folds)
        builds = {f: self._start(stage, f) for f in wanted if self.current(name, f) is None}
        error = None
        if builds:
            try:
                self.pool.connect()
                with as_worker(self.pool.threads):
                    stage.compute(list(builds.values()), self.pool)
                self.sources.require_unchanged()
                for fold, build in builds.items():
                    self._publish(stage, fold, build)
            except Exception as failure:
                error = failure
        outcomes = []
        for fold in wanted:
            entry = self.entries.get(slot(name, fold))
            checks = builds[fold].outcomes if entry is None else dict.fromkeys(entry.checks)
            outcomes.append(Outcome(fold, entry, fold in builds, checks))
        return StageResult(outcomes, error)

    def build_all(self, *names: str, folds: Sequence[int] | None = None) -> None:
        """Build the named stages and all that they need, raising the first failure."""
        for name in self.upstream(*names):
            if error := self.build(name, folds).error:
                raise error

    def _start(self, stage: Stage, fold: int | None) -> Build:
        inputs = self._inputs(stage.name, fold)
        draft = Entry(folder=self.store.scratch(), inputs=self._digests(stage, inputs))
        return Build(self.study, inputs, draft, self.store.scratch(), fold, stage.state(self))

    def _publish(self, stage: Stage, fold: int | None, build: Build) -> None:
        build.draft.checks = [check.name for check in stage.checks]
        if build.outcomes != dict.fromkeys(build.draft.checks):
            raise RuntimeError(f"{stage.name} did not pass all of its checks: {build.outcomes}")
        key = slot(stage.name, fold)
        self.entries[key] = self.store.publish(key, value_digest(build.draft.inputs), build.draft)

    def _inputs(self, name: str, fold: int | None) -> dict[str, list[Entry]]:
        folds = None if fold is None else [fold]
        return {
            need: [self.require(need, f) for f in self.folds_of(need, folds)]
            for need in self.stages[name].needs
        }

    def _digests(self, stage: Stage, inputs: Mapping[str, list[Entry]]) -> dict[str, str]:
        return {
            "code": code_digest(),
            "settings": settings_digest(self.study, stage.settings),
            "files": self.sources.digest(stage.files(self.study)),
            "state": value_digest(stage.state(self)),
            **{name: value_digest([e.digest for e in entries]) for name, entries in inputs.items()},
        }


def slot(name: str, piece: int | str | None) -> str:
    """Where the store keeps a stage, one of its folds, or its chart."""
    return name if piece is None else f"{name}.{piece}"


def study_identity(study: Study, sources: Sources) -> dict[str, str]:
    """Digests of the settings that can change a result, and of the input files."""
    keys = [key for key in Study.model_fields if key not in ("name", "schedule", "compute")]
    return {
        "settings_digest": settings_digest(study, keys),
        "data_digest": sources.digest(all_files(study)),
    }


def settings_digest(study: Study, keys: Iterable[str]) -> str:
    """Paths count only as set or unset, since files are known by their content."""

    def canonical(value: object) -> object:
        if isinstance(value, dict):
            return [(key, canonical(item)) for key, item in value.items()]
        return "a file" if isinstance(value, Path) else value

    dump = study.model_dump()
    values = [reduce(lambda at, part: at and at[part], key.split("."), dump) for key in keys]
    return value_digest([canonical(value) for value in values])
