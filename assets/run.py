"""The Dagster resource that every asset of one run shares."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import dagster as dg

from panelgrove.assets.graph import study_stages
from panelgrove.cache.runner import Runner
from panelgrove.resources.results import open_results, publish, record_event
from panelgrove.study import load_study


@dataclass
class StudyRun:
    """`tables/` changes only when the run's last step is done, so a failed run leaves it alone."""

    runner: Runner
    steps: frozenset[str]
    finished: set[str] = field(default_factory=set)
    noted: bool = False

    def note_settings(self) -> None:
        """Tell the holdout record of this run, before any result of it can be seen."""
        if not self.noted:
            self.runner.record.note_run(record_event(self.runner, "run"))
            self.noted = True

    def done(self, steps: Iterable[str]) -> None:
        self.finished.update(steps)
        if self.finished >= self.steps:
            publish(self.runner)


def study_resource(study_file: Path, folder: Path) -> dg.ResourceDefinition:
    @dg.resource(description="The study, its store and its compute pool.")
    @contextmanager
    def study_run(context: dg.InitResourceContext) -> Iterator[StudyRun]:
        run, study = context.run, load_study(study_file)
        assert run is not None
        with open_results(study, study_stages(study), study_file, folder) as runner:
            yield StudyRun(runner, frozenset(run.step_keys_to_execute or runner.stages))

    return study_run
