"""A stage of the study, and what its function is handed. Each stage is one Dagster asset."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from panelgrove.cache.entry import Entry
from panelgrove.cache.pool import Pool
from panelgrove.errors import GuardError, InputError
from panelgrove.panel.fold import Fold
from panelgrove.study import Study

if TYPE_CHECKING:
    from panelgrove.cache.runner import Runner


@dataclass(frozen=True)
class Check:
    name: str
    description: str
    error: type[Exception] = InputError
    """What a failure raises, which says whether the input or the program is at fault."""


@dataclass
class Build:
    """One stage's work on one fold, or on the whole study. It can be sent to a worker."""

    study: Study
    inputs: Mapping[str, list[Entry]]
    """Only the stages that this one declared, so it cannot read what its fingerprint omits."""
    draft: Entry
    scratch: Path
    fold_number: int | None
    state: Any
    """What the stage's `state` function returned."""
    outcomes: dict[str, str | None] = field(default_factory=dict)

    def entry(self, stage: str) -> Entry:
        (entry,) = self.inputs[stage]
        return entry

    def read(self, stage: str, table: str | None = None) -> pl.DataFrame:
        """A table of an input. For a per-fold input: this build's fold, or else every fold."""
        return pl.concat(entry.read(table or stage) for entry in self.inputs[stage])

    @cached_property
    def fold(self) -> Fold:
        return self.folds[self.fold_number or 0]

    @cached_property
    def folds(self) -> list[Fold]:
        return [Fold(**row) for row in self.read("folds").iter_rows(named=True)]

    def check(self, check: Check, problem: str | None) -> None:
        """Record a check's outcome. A problem ends the build, and its draft is never published."""
        self.outcomes[check.name] = problem
        if problem is not None:
            raise check.error(problem)


@dataclass(frozen=True)
class Stage:
    name: str
    group: str
    description: str
    compute: Callable[[list[Build], Pool], None]
    """Fills each build's draft. It gets one build, or one per fold that is not current."""
    needs: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """The study's keys that the result depends on, such as `trees` or `label.horizon`."""
    files: Callable[[Study], list[Path]] = lambda study: []
    state: Callable[["Runner"], object] = lambda runner: None
    """Anything else that the result depends on. It is hashed into the fingerprint."""
    per_fold: bool = False
    checks: tuple[Check, ...] = ()
    exports: tuple[str, ...] = ()
    """The tables that go to `tables/`. The first is previewed in the UI."""
    chart: str | None = None
    """The name of the report's chart that the UI shows with this asset."""


def upstream(stages: Mapping[str, Stage], names: Iterable[str]) -> list[str]:
    """The named stages and all that they need, in an order in which they can be built."""
    needed = set(names)
    for stage in reversed(list(stages.values())):
        if stage.name in needed:
            needed.update(stage.needs)
    return [name for name in stages if name in needed]


def once(function: Callable[[Build, Pool], None]) -> Callable[[list[Build], Pool], None]:
    """Adapt the function of a stage that has no folds."""
    return lambda builds, pool: function(builds[0], pool)


def each_fold(function: Callable[[Build], None]) -> Callable[[list[Build], Pool], None]:
    """Adapt a function of one fold, so that the pool works on the folds side by side."""

    def compute(builds: list[Build], pool: Pool) -> None:
        results = pool.map(partial(_attempt, function), builds)
        for build, (draft, outcomes, _) in zip(builds, results, strict=True):
            build.draft, build.outcomes = draft, outcomes
        for *_, error in results:
            if error is not None:
                raise error

    return compute


def _attempt(
    function: Callable[[Build], None], build: Build
) -> tuple[Entry, dict[str, str | None], Exception | None]:
    """A worker fills a copy of the build, so what it recorded has to be sent back."""
    try:
        function(build)
    except (InputError, GuardError) as error:
        return build.draft, build.outcomes, error
    return build.draft, build.outcomes, None
