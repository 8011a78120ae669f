"""Reruns that nobody starts by hand: the study's schedule, and a sensor on its files."""

import time
from pathlib import Path

import dagster as dg
from pydantic import BaseModel

from panelgrove.cache.digest import value_digest
from panelgrove.cache.export import read_manifest
from panelgrove.cache.runner import study_identity
from panelgrove.cache.sources import Sources, all_files, stamp
from panelgrove.errors import InputError
from panelgrove.study import Study, load_study

JOB = "study"


def fold_range(first: int, last: int) -> dict[str, str]:
    """The tags that make one run cover these folds."""
    return {
        "dagster/asset_partition_range_start": str(first),
        "dagster/asset_partition_range_end": str(last),
    }


def shape(study: Study) -> object:
    """The settings that Dagster's definitions are built from. A change needs them reloaded."""
    return study.folds.count, study.market is None, study.schedule


def study_schedule(study: Study) -> dg.ScheduleDefinition:
    try:
        return dg.ScheduleDefinition(
            name="study_schedule",
            description="Runs the whole study. Work whose inputs have not changed is skipped.",
            job_name=JOB,
            cron_schedule=study.schedule.cron,
            execution_timezone=study.schedule.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError as error:
        raise InputError(f"The study's schedule is not valid: {error}") from error


class Watch(BaseModel):
    """The sensor's memory between ticks."""

    stamps: str = ""
    since: float = 0
    settled: bool = False
    content: str | None = None


def file_sensor(loaded: Study, study_file: Path, folder: Path) -> dg.SensorDefinition:
    settle = loaded.schedule.settle_seconds
    running = dg.DefaultSensorStatus.RUNNING if loaded.schedule.watch else None

    @dg.sensor(
        job_name=JOB,
        description="Reruns the study when its settings or the content of an input file change.",
        minimum_interval_seconds=min(settle, 15),
        default_status=running or dg.DefaultSensorStatus.STOPPED,
    )
    def changed_inputs(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        watch = Watch.model_validate_json(context.cursor or "{}")
        try:
            study = load_study(study_file)
            if shape(study) != shape(loaded):
                return dg.SkipReason("The study's folds, market or schedule changed: reload it.")
            reason = _reason_to_wait(watch, study, study_file, folder)
        except (InputError, OSError) as error:
            return dg.SkipReason(str(error))
        context.update_cursor(watch.model_dump_json())
        return dg.RunRequest() if reason is None else dg.SkipReason(reason)

    return changed_inputs


def _reason_to_wait(watch: Watch, study: Study, study_file: Path, folder: Path) -> str | None:
    """Advance `watch` by one tick. Files are read only once they have stopped changing."""
    stamps = value_digest([(path, stamp(path)) for path in (study_file, *all_files(study))])
    manifest = read_manifest(folder)
    identity = {key: manifest.get(key) for key in ("settings_digest", "data_digest")}
    published = value_digest(identity) if manifest else None
    if watch.content is None:
        # Opening the UI on a study that has never run starts nothing.
        watch.content = published or value_digest(study_identity(study, Sources()))
    if stamps != watch.stamps:
        watch.stamps, watch.since, watch.settled = stamps, time.time(), False
    if watch.settled:
        return "No file has changed."
    if time.time() - watch.since < study.schedule.settle_seconds:
        return "Waiting until the files have stopped changing."
    sources = Sources()
    content = value_digest(study_identity(study, sources))
    sources.require_unchanged()
    known = (watch.content, published if "report.html" in manifest.get("files", {}) else None)
    watch.content, watch.settled = content, True
    return "The files' content is the same." if content in known else None
