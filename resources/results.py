"""A results folder, held by one run at a time."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from panelgrove.cache.export import export
from panelgrove.cache.runner import Runner, slot
from panelgrove.cache.stage import Stage
from panelgrove.errors import InputError
from panelgrove.records.holdout import Event, HoldoutRecord
from panelgrove.study import Study

log = logging.getLogger(__name__)


def results_folder(study_file: Path, out: Path | None) -> Path:
    return (study_file.parent / "results" if out is None else out).expanduser().resolve()


def require_outside_data(folder: Path, study: Study) -> None:
    for data in (study.panel.path, study.label.path):
        if data is not None and folder.is_relative_to(data):
            raise InputError(
                f"The results folder {folder} is inside {data}, so results would be read as data. "
                "Name another with --out."
            )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for any other run on this folder. The system frees the lock of a run that is killed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the results folder {folder}: {error.strerror}. Name another with --out."
        ) from error
    lock = FileLock(folder / ".lock", is_singleton=True, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.warning("Waiting for another run on %s to end.", folder)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def open_results(
    study: Study, stages: Iterable[Stage], study_file: Path, folder: Path
) -> Iterator[Runner]:
    record = HoldoutRecord(study_file, folder)
    with locked(folder), Runner(study, stages, folder, record) as runner:
        yield runner


def record_event(runner: Runner, kind: str, reason: str | None = None) -> Event:
    seal = runner.require("labeled_panel").read("seal").item()
    fields = {"kind": kind, "reason": reason, "seal": seal, "last": runner.study.holdout.last}
    return Event.model_validate(fields | runner.identity())


def publish(runner: Runner) -> None:
    """End a run that succeeded: update `tables/`, keep the ledger, and clear old cached results."""
    if withdrawn := export(runner):
        log.warning(
            "%d files no longer match the study, and were withdrawn until a full run: %s",
            len(withdrawn),
            ", ".join(Path(name).name for name in withdrawn),
        )
    if ledger := runner.current("triage_ledger"):
        digest = ledger.tables["triage_ledger"].digest
        runner.history.add_ledger(ledger.read("triage_ledger"), digest)
    pieces = (None, "chart", *runner.folds)
    runner.store.prune({slot(name, piece) for name in runner.stages for piece in pieces})
