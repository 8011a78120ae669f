"""Computes a run's stages in the workers, each as soon as all that it needs is stored.

Dagster takes one step at a time. A step then only collects its stage's result or its failure, so
the log, the checks and the files are those of a run without workers.
"""

import pickle
import time
import traceback
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

from panelgrove.cache.calling import Attempt
from panelgrove.cache.estimators import names_code
from panelgrove.cache.pool import Pool
from panelgrove.cache.progress import PROGRESS
from panelgrove.cache.runner import Builds, Runner, StageResult
from panelgrove.cache.settings import settings_values
from panelgrove.cache.workers import Job, Workers
from panelgrove.errors import GuardError, InputError
from panelgrove.study.operations import ComputeSettings

Key = tuple[str, tuple[int | None, ...]]
"""A stage, and the folds that are asked of it."""


@dataclass(frozen=True)
class _Running:
    folds: Sequence[int] | None
    builds: Builds
    job: Job


class Ahead:
    """Stands in for a runner's `build`."""

    def __init__(self, runner: Runner, workers: Workers) -> None:
        self.runner, self.workers, graph = runner, workers, runner.graph
        self._urgency = {name: len(graph.downstream(name)) for name in graph}
        self._planned: dict[str, Sequence[int]] = {}
        """The run's stages that have not been built yet, with their folds."""
        self._seen: set[str] = set()
        self._early: set[str] = set()
        """Those of them that may start before their step."""
        self._running: dict[Key, _Running] = {}
        self._finished: dict[Key, StageResult] = {}

    def plan(self, names: Collection[str], folds: Sequence[int], free: Collection[str]) -> None:
        """Say which stages the run will ask for. Only the `free` ones may start before that."""
        self._planned |= dict.fromkeys(set(names) - self._seen, folds)
        self._seen.update(names)
        self._early.update(n for n in free if self._is_ours(n) and not self._is_stateful(n))

    def build(self, name: str, folds: Sequence[int] | None) -> StageResult:
        """As `Runner.build`. Other stages start and finish while this one is awaited."""
        key = self._key(name, folds)
        try:
            self._collect(block=False)
            # Such a stage is mostly small, and waiting for a worker would hold up the log.
            if not self._is_ours(name) or (self._is_stateful(name) and not self.workers.idle):
                self._start_ready()
                return self.runner.build(name, folds)
            with PROGRESS.working_on(name):
                while key not in self._finished:
                    if key not in self._running and self.workers.idle:
                        self._start(name, folds)
                    self._start_ready()
                    if key in self._running:
                        PROGRESS.show(*self._running[key].job.counted)
                    self._collect(block=key not in self._finished)
            return self._finished.pop(key)
        finally:
            self._planned.pop(name, None)
            self.advance()

    def advance(self) -> None:
        """Store what the workers have finished, and give them more. It waits for nothing."""
        self._collect(block=False)
        self._start_ready()

    def _key(self, name: str, folds: Sequence[int] | None) -> Key:
        return name, tuple(self.runner.folds_of(name, folds))

    def _is_ours(self, name: str) -> bool:
        """A user's code runs in the process that loaded it, when its step comes."""
        graph, study = self.runner.graph, self.runner.study
        built_in = all(graph[each].built_in for each in (name, *graph.needs[name]))
        return built_in and not names_code(settings_values(study, graph[name].settings))

    def _is_stateful(self, name: str) -> bool:
        """A stage that reads or writes anything outside the store waits for its step."""
        stage = self.runner.graph[name]
        return bool(stage.state or stage.before or stage.opens_holdout)

    def _start_ready(self) -> None:
        """Those on which most depends go first."""
        graph = self.runner.graph
        for name in sorted(self._early.intersection(self._planned), key=self._order):
            folds, waits_for = self._planned[name], (*graph.needs[name], *graph[name].after)
            if not self.workers.idle:
                return
            if self._planned.keys().isdisjoint(waits_for):
                # Whatever stops it from starting, its step will meet again, and report.
                with suppress(Exception):
                    if self._key(name, folds) not in self._running:
                        self._start(name, folds)
                self._early.discard(name)

    def _order(self, name: str) -> tuple[int, str]:
        return -self._urgency[name], name

    def _start(self, name: str, folds: Sequence[int] | None) -> None:
        key, builds = self._key(name, folds), self.runner.begin(name, folds)
        if builds:
            work = partial(_timed, self.runner.work(name, builds), self.runner.study.compute)
            self._running[key] = _Running(folds, builds, self.workers.submit(work))
        else:
            self._finish(key, self.runner.finish(name, folds, builds, list))

    def _collect(self, *, block: bool) -> None:
        self.workers.listen(block=block)
        for key, running in list(self._running.items()):
            if (outcome := running.job.outcome).done():
                del self._running[key]
                attempts = partial(lambda done: done.result()[0], outcome)
                result = self.runner.finish(key[0], running.folds, running.builds, attempts)
                seconds = 0.0 if outcome.exception() else outcome.result()[1]
                self._finish(key, replace(result, seconds=seconds))

    def _finish(self, key: Key, result: StageResult) -> None:
        self._finished[key] = result
        self._planned.pop(key[0], None)


def _timed(
    work: Callable[[Pool], list[Attempt]], settings: ComputeSettings
) -> tuple[list[Attempt], float]:
    start = time.perf_counter()
    with closing(Pool(settings)) as pool:
        attempts = [(*done, error and _sendable(error)) for *done, error in work(pool)]
    return attempts, time.perf_counter() - start  # type: ignore[return-value]


def _sendable(error: Exception) -> Exception:
    """Pickling drops the traceback, which matters for an error that has no remedy to offer."""
    text = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        # Each class that cannot be rebuilt from its arguments refuses in its own way.
        return RuntimeError(text)
    if not isinstance(error, InputError | GuardError | OSError):
        error.add_note(text)
    return error
