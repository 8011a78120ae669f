"""The Dagster instance inside a results folder, which the command line and the UI share."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import yaml
from sqlalchemy.exc import DatabaseError

from panelgrove.cache.location import Location
from panelgrove.cache.store import Store
from panelgrove.cli.connections import kept_connections
from panelgrove.errors import InputError

SETTINGS = {"telemetry": {"enabled": False}, "nux": {"enabled": False}}
_PROMPT_QUEUE = {"run_queue": {"dequeue_interval_seconds": 1}}
# Dagster's capture of a run's output would take the terminal away from the progress line.
_UNCAPTURED = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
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
            with _open(home) as instance, kept_connections(instance):
                yield instance
    except DatabaseError as error:
        raise OSError(
            f"Dagster cannot keep its log in {home}: {error.orig}. Make room on that disk and run "
            "again. If there is room, delete that folder; no result is in it."
        ) from error


def end_unfinished_runs(instance: dg.DagsterInstance, tags: Mapping[str, str] | None) -> None:
    """For runs whose process is known to be gone. Left open, they would clog the UI's queue."""
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED, tags=tags)):
        instance.report_run_canceled(run, "The process ended before the run did.")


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
        overrides = {**SETTINGS, "compute_logs": _UNCAPTURED}
        return dg.DagsterInstance.local_temp(str(home), overrides=overrides)
    except (DatabaseError, OSError):
        raise
    except Exception as error:
        # The file may name any storage class, and each fails in its own way.
        raise InputError(
            f"Dagster cannot use {home / 'dagster.yaml'}. Correct that file.\n{error}"
        ) from error
