"""Runs Dagster jobs in this process, on the results folder's own instance."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
from sqlalchemy.exc import DatabaseError

from panelgrove.assets.automation import JOB, fold_range
from panelgrove.assets.graph import study_stages
from panelgrove.assets.jobs import study_definitions
from panelgrove.cache.stage import upstream
from panelgrove.errors import InputError, suggestion
from panelgrove.resources.instance import open_instance
from panelgrove.resources.results import locked
from panelgrove.study import load_study

FROM_COMMAND_LINE = {"panelgrove/started_by": "command line"}
# The UI lists a run under its job only if the run names the code location.
LOCATION = {".dagster/repository": "__repository__@panelgrove.definitions"}
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_study(
    study_file: Path, folder: Path, select: Sequence[str] = (), fold: int | None = None
) -> None:
    study = load_study(study_file)
    stages = {stage.name: stage for stage in study_stages(study)}
    for name in select:
        if name not in stages:
            makers = [stage.name for stage in stages.values() if name in stage.exports]
            hint = suggestion(makers[0] if makers else name, stages, f"Use: {', '.join(stages)}.")
            raise InputError(f"This study has no asset called '{name}'. {hint}")
    folds = study.fold_numbers(fold)
    selection = [dg.AssetKey(name) for name in upstream(stages, select)] or None
    tags = fold_range(folds[0], folds[-1])
    _execute(study_file, folder, JOB, {}, tags, asset_selection=selection)


def run_holdout(study_file: Path, folder: Path, reason: str) -> None:
    """The study is brought up to date first, since its figures stand beside the holdout's."""
    with locked(folder):
        run_study(study_file, folder)
        config = {"ops": {"open_holdout": {"config": {"reason": reason}}}}
        _execute(study_file, folder, "holdout", config, {})


def _execute(
    study_file: Path,
    folder: Path,
    job: str,
    config: dict[str, Any],
    tags: dict[str, str],
    asset_selection: list[dg.AssetKey] | None = None,
) -> None:
    definition = study_definitions(study_file, folder).resolve_job_def(job)
    try:
        with _instance(folder) as instance:
            definition.execute_in_process(
                run_config=config | QUIET,
                instance=instance,
                tags=tags | FROM_COMMAND_LINE | LOCATION,
                asset_selection=asset_selection,
            )
    except DatabaseError as error:
        raise OSError(
            f"Dagster cannot keep its log in {folder / 'dagster'}: {error.orig}. Make room on that "
            "disk and run again. If there is room, delete that folder; no result is in it."
        ) from error


@contextmanager
def _instance(folder: Path) -> Iterator[dg.DagsterInstance]:
    with locked(folder), open_instance(folder) as instance:
        # With the lock held, any such run was killed. Left open, it would clog the UI's queue.
        open_statuses = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
        for run in instance.get_runs(dg.RunsFilter(statuses=open_statuses, tags=FROM_COMMAND_LINE)):
            instance.report_run_failed(run, "The process ended before the run did.")
        yield instance
