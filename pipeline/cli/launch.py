"""Runs Dagster jobs in this process, on the results folder's own instance."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dagster as dg

from panelgrove.assets import live, study_definitions
from panelgrove.assets.automation import fold_range
from panelgrove.assets.graph import study_graph
from panelgrove.cache.location import Location
from panelgrove.cache.manifest import require_room
from panelgrove.cache.stage import Stage
from panelgrove.cache.workers import WORKERS
from panelgrove.cli.instance import end_unfinished_runs, open_instance, owner_tag
from panelgrove.cli.progress import on_interrupt
from panelgrove.errors import InputError, suggestion
from panelgrove.resources.dagster_internals import CODE_LOCATION
from panelgrove.resources.study import REASON

FROM_COMMAND_LINE = {"panelgrove/started_by": "command line"}
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_study(
    location: Location,
    select: Sequence[str] = (),
    fold: int | None = None,
    reason: str | None = None,
    extra: Sequence[Stage] = (),
) -> None:
    study = location.load()
    graph = study_graph(study, extra)
    for name in select:
        if name not in graph.makers:
            hint = suggestion(name, graph.makers, f"Use: {', '.join(graph)}.")
            raise InputError(f"This study has no asset called '{name}'. {hint}")
    folds = study.fold_numbers(fold)
    needed = graph.upstream(*(graph.makers[name] for name in select))
    selection = [dg.AssetKey(name) for name in needed] or None
    tags = fold_range(folds[0], folds[-1]) | ({REASON: reason} if reason else {})
    _execute(location, "study", {}, tags, selection, extra)


def run_scores(location: Location, reason: str | None) -> None:
    """Only the live assets and what they need, which leaves out the walk-forward folds."""
    study = location.load()
    extra = live.live_stages(study) if study.live is None else []
    run_study(location, ["live_report"], reason=reason, extra=extra)


def run_holdout(location: Location, reason: str) -> None:
    """The study is brought up to date first, since its figures stand beside the holdout's."""
    with location.locked():
        run_study(location, reason=reason)
        _execute(location, "holdout", {"ops": {"open_holdout": {"config": {"reason": reason}}}}, {})


def checked_definitions(location: Location, extra: Sequence[Stage] = ()) -> dg.Definitions:
    """Refuse here what would otherwise fail inside Dagster."""
    study = location.load()
    require_room(location, study, study_graph(study, extra))
    return study_definitions(
        location.study_file, location.folder, extra=extra, workers=WORKERS.started
    )


def _execute(
    location: Location,
    job: str,
    config: dict[str, Any],
    tags: dict[str, str],
    selection: list[dg.AssetKey] | None = None,
    extra: Sequence[Stage] = (),
) -> None:
    definition = checked_definitions(location, extra).resolve_job_def(job)
    with open_instance(location) as instance:
        # With the folder held, any other of its runs from the command line was killed.
        end_runs = partial(end_unfinished_runs, instance, location, FROM_COMMAND_LINE)
        end_runs()
        with on_interrupt(end_runs):
            definition.execute_in_process(
                run_config=config | QUIET,
                instance=instance,
                tags=tags | FROM_COMMAND_LINE | owner_tag(location) | CODE_LOCATION,
                asset_selection=selection,
            )
