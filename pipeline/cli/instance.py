"""The Dagster instance inside a results folder, which the command line and the UI share."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import yaml
from sqlalchemy.exc import DatabaseError

from panelgrove.cache.location import Location
from panelgrove.cache.store import Store
from panelgrove.errors import InputError
from panelgrove.resources import dagster_internals as internals

SETTINGS = {"telemetry": {"enabled": False}, "nux": {"enabled": False}}
_PROMPT_QUEUE = {"run_queue": {"dequeue_interval_seconds": 1}}
_OWNER = "panelgrove/results_folder"
_JOBS = ("study", "audit", "holdout")
_STORAGE_KEYS = {"storage", "run_storage"}
_UNFINISHED = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]


def instance_home(location: Location) -> Path:
    return location.folder / "dagster"


@contextmanager
def open_instance(location: Location) -> Iterator[dg.DagsterInstance]:
    """Hold the results folder, and open its instance, making it if need be."""
    home = instance_home(location)
    try:
        with location.locked():
            if not (home / "dagster.yaml").exists():
                _create(home, Store(location.store).scratch())
            with _open(home) as instance, internals.kept_connections(instance):
                yield instance
    except DatabaseError as error:
        raise OSError(
            f"Dagster cannot keep its log in {home}: {error.orig}. Make room on that disk and run "
            "again. If there is room, delete that folder; no result is in it."
        ) from error


def owner_tag(location: Location) -> dict[str, str]:
    """The tag by which a folder knows its own runs, in storage that others may share."""
    return {_OWNER: f"{socket.gethostname()}:{location.folder}"}


def end_unfinished_runs(
    instance: dg.DagsterInstance, location: Location, tags: Mapping[str, str] | None = None
) -> None:
    """Cancel this folder's runs with these tags, whose processes are known to be gone.

    Left open, they would clog the UI's queue.
    """
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNFINISHED, tags=tags)):
        if _belongs_to(record.dagster_run, location):
            instance.report_run_canceled(
                record.dagster_run, "The process ended before the run did."
            )


def _belongs_to(run: dg.DagsterRun, location: Location) -> bool:
    """A run of the command line is tagged, and one of the UI was loaded in the instance's home."""
    home = instance_home(location)
    if _OWNER in run.tags:
        return owner_tag(location).items() <= run.tags.items()
    if (directory := internals.working_directory(run)) is not None:
        return Path(directory).resolve() == home.resolve()
    settings = yaml.safe_load((home / "dagster.yaml").read_bytes()) or {}
    return run.job_name in _JOBS and _STORAGE_KEYS.isdisjoint(settings)


def _create(home: Path, draft: Path) -> None:
    """It appears by one rename, so a kill cannot half make it."""
    if home.exists() and (home.is_file() or any(home.iterdir())):
        raise InputError(
            f"{home} is not a Dagster instance, and the results need that name for theirs. Move it "
            "away, or name another results folder with --out."
        )
    (draft / "dagster.yaml").write_text(yaml.safe_dump(SETTINGS | _PROMPT_QUEUE))
    with _open(draft) as instance:
        # Each database is created on first use.
        instance.get_runs_count(), instance.all_asset_keys(), instance.all_instigator_state()
    if home.exists():
        home.rmdir()
    draft.rename(home)


def _open(home: Path) -> dg.DagsterInstance:
    try:
        overrides = {**SETTINGS, "compute_logs": internals.UNCAPTURED_OUTPUT}
        return dg.DagsterInstance.local_temp(str(home), overrides=overrides)
    except (DatabaseError, OSError):
        raise
    except Exception as error:
        # The file may name any storage class, and each fails in its own way.
        raise InputError(
            f"Dagster cannot use {home / 'dagster.yaml'}. Correct that file.\n{error}"
        ) from error
