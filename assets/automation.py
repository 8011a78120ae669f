"""Reruns that nobody starts by hand: the study's schedule, and a sensor on its files."""

import time

import dagster as dg
from filelock import Timeout
from pydantic import BaseModel

from panelgrove.assets.graph import study_graph
from panelgrove.assets.names import Names
from panelgrove.cache.digest import value_digest
from panelgrove.cache.location import Location
from panelgrove.cache.manifest import read_manifest
from panelgrove.cache.sources import Sources, all_files, stamp, study_identity
from panelgrove.errors import InputError
from panelgrove.records.scores import ScoreHistory
from panelgrove.resources.dagster_internals import assets_in_backfills
from panelgrove.resources.study import last_attempt
from panelgrove.study import Study


def fold_range(first: int, last: int) -> dict[str, str]:
    """The tags that make one run cover these folds.

    Example:
        >>> fold_range(0, 2)["dagster/asset_partition_range_end"]
        '2'
    """
    return {
        "dagster/asset_partition_range_start": str(first),
        "dagster/asset_partition_range_end": str(last),
    }


def shape(study: Study) -> object:
    """What Dagster fixes when it loads the definitions."""
    return study.folds.count, set(study_graph(study)), study.schedule


def study_schedule(study: Study, names: Names) -> dg.ScheduleDefinition:
    try:
        return dg.ScheduleDefinition(
            name=names.of("study_schedule"),
            description="Runs the whole study. Work whose inputs have not changed is skipped.",
            job_name=names.of("study"),
            cron_schedule=study.schedule.cron,
            execution_timezone=study.schedule.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise InputError(
            f"schedule.cron is '{study.schedule.cron}', which names no time. Give the minute, "
            "hour, day, month and weekday, such as '0 6 * * 1-5'."
        ) from error


class SensorState(BaseModel):
    """The sensor's memory between ticks."""

    stamps: str = ""
    since: float = 0
    settled: bool = False
    content: dict[str, str] | str | None = None
    """The identity of the study when its files last settled."""
    overdue: str | None = None
    """What was wrong with the age of the newest period, when a run was last asked for over it."""


def file_sensor(loaded: Study, location: Location, names: Names) -> dg.SensorDefinition:
    settle = loaded.schedule.settle_seconds
    running = dg.DefaultSensorStatus.RUNNING if loaded.schedule.watch else None

    @dg.sensor(
        name=names.of("changed_inputs"),
        job_name=names.of("study"),
        description="Reruns the study when its settings or the content of an input file change.",
        minimum_interval_seconds=min(settle, 15),
        default_status=running or dg.DefaultSensorStatus.STOPPED,
    )
    def changed_inputs(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        watch = SensorState.model_validate_json(context.cursor or "{}")
        try:
            study = location.load()
            if shape(study) != shape(loaded):
                return dg.SkipReason(
                    "The study's folds, assets or schedule changed. Reload the definitions."
                )
            backfilled = assets_in_backfills(context) & {*map(names.key, study_graph(study))}
            if backfilled or _is_running(location):
                return dg.SkipReason("Waiting for a run or a backfill of the study to end.")
            reason = _reason_to_wait(watch, study, location)
            if _newly_overdue(watch, study, location):
                reason = None
        except (InputError, OSError) as error:
            return dg.SkipReason(str(error))
        context.update_cursor(watch.model_dump_json())
        return dg.RunRequest() if reason is None else dg.SkipReason(reason)

    return changed_inputs


def _is_running(location: Location) -> bool:
    """Whether a run holds the folder, whose half-written files would look like a change."""
    try:
        if location.store.exists():
            with location.lock("run").acquire(blocking=False):
                pass
    except Timeout:
        return True
    return False


def _newly_overdue(watch: SensorState, study: Study, location: Location) -> bool:
    """Whether a delivery has just become overdue. No file changes then, yet its check must run."""
    if study.live is None or not watch.settled:
        return False
    history, before = ScoreHistory.at(location, study), watch.overdue
    watch.overdue = history.overdue(max(history.files()), study) if history.files() else None
    return watch.overdue not in (None, before)


def _reason_to_wait(watch: SensorState, study: Study, location: Location) -> str | None:
    """Advance `watch` by one tick. Files are read only once they have stopped changing."""
    manifest, tried = read_manifest(location.folder), last_attempt(location)
    published = {key: manifest.get(key, "") for key in ("settings_digest", "data_digest")}
    if tried is None and not manifest:
        return "The study has never run. Start it once by hand."
    tried = published if tried is None else tried
    watch.content = watch.content or tried
    files = [(path, stamp(path)) for path in (location.study_file, *all_files(study))]
    if (stamps := value_digest([files, tried])) != watch.stamps:
        watch.stamps, watch.since, watch.settled = stamps, time.time(), False
    if watch.settled:
        return "No file has changed."
    if time.time() - watch.since < study.schedule.settle_seconds:
        return "Waiting until the files have stopped changing."
    sources = Sources()
    content = study_identity(study, sources)
    sources.require_unchanged()
    complete = content == published and "report.html" in manifest["files"]
    # The last run may have failed on other content, and left its checks red.
    known = content == tried and (complete or content == watch.content)
    watch.content, watch.settled = content, True
    return "The files' content is the same." if known else None
