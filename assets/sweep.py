"""A sweep: variants of a study, each built as far as its trial in the study's own store.

No Dagster run is made and nothing is published, so a variant costs only the stages that it changes.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import product
from math import prod
from typing import Any

from panelgrove.assets.graph import study_graph
from panelgrove.cache.entry import Entry
from panelgrove.cache.graph import Graph
from panelgrove.cache.location import Location
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Runner
from panelgrove.cache.settings import settings_digest
from panelgrove.cache.sources import RESULT_KEYS, all_files
from panelgrove.cache.store import Store
from panelgrove.errors import InputError
from panelgrove.records.trials import TrialRecord, present_trial, trial_inputs
from panelgrove.resources.study import StudyRun, open_run
from panelgrove.study import Study, load_study

MOST_VARIANTS = 1000
AT_ONCE = 8
"""How many variants hand work to a cluster at a time. Without one, each has all the threads."""

log = logging.getLogger(__name__)


def variants(location: Location, values: Mapping[str, Sequence[Any]]) -> dict[str, Study]:
    """The study under every combination, by its description. Any bad one refuses them all."""
    for key in values:
        section = key.partition(".")[0]
        if section == "holdout":
            raise InputError(
                f"A sweep never moves the holdout's seal, so it cannot vary {key}. Change that in "
                "the study file, and use `panelgrove run`."
            )
        if section == "live" or section in Study.model_fields.keys() - RESULT_KEYS:
            raise InputError(f"{key} changes no validation result, so there is nothing to sweep.")
    if (size := prod(map(len, values.values()))) > MOST_VARIANTS:
        raise InputError(f"That makes {size:,} variants. Sweep at most {MOST_VARIANTS:,} at once.")
    found = {}
    for combination in product(*values.values()):
        changes = dict(zip(values, combination, strict=True))
        words = ", ".join(f"{key}={value}" for key, value in changes.items())
        try:
            found[words] = load_study(location.study_file, changes=changes)
            all_files(found[words])
        except InputError as error:
            raise InputError(f"With {words}: {error}") from error
    return found


def sweep(location: Location, studies: Mapping[str, Study]) -> list[str]:
    """Record a trial of each study that has none yet. Returns those that the data refused."""
    with (
        closing(Pool(location.load().compute)) as pool,
        open_run(location, study_graph, pool) as run,
    ):
        return _Sweep(run).of(studies)


class _SharedStore(Store):
    """Two variants may reach the same result at once, and a third may be reading it."""

    _publishing = threading.Lock()

    def publish(self, slot: str, fingerprint: str, draft: Entry) -> Entry:
        with self._publishing:
            return self.open(slot, fingerprint) or super().publish(slot, fingerprint, draft)


class _Sweep:
    def __init__(self, run: StudyRun) -> None:
        self.run, self.base = run, run.runner
        self.base.store = _SharedStore(run.location.store)
        self.record = TrialRecord(run.location)
        self._guard = threading.RLock()
        self._locks: dict[object, threading.Lock] = defaultdict(threading.Lock)

    def of(self, studies: Mapping[str, Study]) -> list[str]:
        base, done = self.base, {trial.inputs for trial in self.record.own() if trial.whole}
        base.build_all("labeled_panel")
        self.run.before_reading("labeled_panel")
        runners = {words: self._runner(study) for words, study in studies.items()}
        waiting = [words for words, runner in runners.items() if trial_inputs(runner) not in done]
        if finished := len(runners) - len(waiting):
            log.info("%d of %d variants are in the record already.", finished, len(runners))
        base.pool.connect()
        refused, tasks = [], [runners[words] for words in waiting]
        with ThreadPoolExecutor(AT_ONCE) as threads:
            problems = (threads.map if base.pool.scheduler else map)(self._attempt, tasks)
            for number, (words, problem) in enumerate(zip(waiting, problems, strict=True), 1):
                outcome = f"Refused: {problem}" if problem else "Done."
                log.info("%d of %d: %s. %s", finished + number, len(runners), words, outcome)
                refused += [words] if problem else []
        # The store keeps what was used last, which must be the study's own results.
        base.forget()
        for name in base.graph:
            base.current_folds(name)
        base.store.prune(base.folds)
        return refused

    def _runner(self, study: Study) -> Runner:
        base, graph = self.base, study_graph(study)
        needed = graph.upstream(*(n for n in graph.needs["trials"] if n != "candidate_verdicts"))
        graph = Graph(map(graph.__getitem__, needed), graph.fold_source)
        runner = Runner(study, graph, base.location, base.pool)
        runner.store, runner.sources, runner.estimators = base.store, base.sources, base.estimators
        return runner

    def _attempt(self, runner: Runner) -> InputError | None:
        try:
            self._build(runner, "labeled_panel")
            self._keep_sealed(runner)
            self._build(runner, "triage_ledger", "model_scores")
            funded = self._fund(runner)
            if funded is None or not funded.require("fund_scores").tables["fund_scores"].rows:
                self._build(runner, "portfolio_scores")
            trial = present_trial(runner, funded)
            assert trial is not None
            self.record.add(trial)
        except InputError as error:
            return error
        return None

    def _fund(self, runner: Runner) -> Runner | None:
        """A runner that holds the variant's fund. A trial needs no capacity curve."""
        study = runner.study
        if study.fund is None or not study.has_fund:
            return None
        if not runner.is_current("fund_scores"):
            fund = study.fund.model_copy(update={"capacity": []})
            runner = self._runner(study.model_copy(update={"fund": fund}))
            self._build(runner, "fund_scores")
        return runner

    def _keep_sealed(self, runner: Runner) -> None:
        """A variant's run has no reason, so the holdout record refuses one that would open it."""
        own, seal = (r.require("labeled_panel").read("seal").item() for r in (self.base, runner))
        if seal > own:
            raise InputError(
                f"It would move the holdout's seal from {own} to {seal}, which a sweep never does. "
                "Fix the seal with holdout.start."
            )
        with self._guard:
            # The record judges the next run by its last line, which must be the study's own.
            for each in (runner, self.base):
                StudyRun(each).before_reading("labeled_panel")

    def _build(self, runner: Runner, *names: str) -> None:
        for name in runner.graph.upstream(*names):
            with self._alone(runner, name):
                if error := runner.build(name).error:
                    raise error

    @contextmanager
    def _alone(self, runner: Runner, name: str) -> Iterator[None]:
        """Of the variants that share a stage, one computes it and the others wait."""
        inputs = (runner.require(need).digest for need in runner.graph.needs[name])
        key = name, settings_digest(runner.study, runner.graph[name].settings), *inputs
        with self._guard:
            lock = self._locks[key]
        with lock:
            yield
