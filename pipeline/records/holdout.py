"""The holdout record: a JSON line for each opening, each seal and each distinct set of settings.

It lives beside the study file, so a new results folder does not reset it. Lines are only ever
appended, and each is on disk before the work that it announces begins.
"""

import os
import stat
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from filelock import SoftFileLock
from pydantic import BaseModel, Field, ValidationError

from panelgrove.cache.durable import write_durably
from panelgrove.errors import InputError

OPENINGS = ("opened", "seal_moved")
LOCK_SECONDS = 30


class Event(BaseModel, frozen=True):
    format: int = 1
    kind: Literal["run", "opened", "seal_moved", "seal_advanced"]
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    reason: str | None = None
    seal: date
    last: int | None
    """`holdout.last`, for a rolling seal."""
    settings_digest: str
    data_digest: str


class HoldoutRecord:
    """`spare` takes the lines of ordinary runs while the study's own folder is read-only."""

    def __init__(self, study_file: Path, results: Path) -> None:
        self.study_name = study_file.stem
        self.path = study_file.with_name(f"{self.study_name}.holdout.jsonl")
        self.spare = results / self.path.name

    def events(self) -> list[Event]:
        found = [event for path in {self.path, self.spare} for event in _read(path)]
        return sorted(found, key=lambda event: event.time)

    def summary(self, seal: date) -> dict[str, list[dict[str, object]]]:
        """The rows of the tables that show this record beside the results."""
        openings: list[dict[str, object]] = []
        advances: list[dict[str, object]] = []
        events, settings = self.events(), set[str]()
        for event in events:
            row = event.model_dump(exclude={"format", "last"})
            if event.kind in OPENINGS:
                openings.append(
                    {"opening": len(openings) + 1, **row, "settings_run": len(settings)}
                )
            elif event.kind == "seal_advanced":
                advances.append(row)
            settings.add(event.settings_digest)
        furthest = max([seal, *(event.seal for event in events)])
        status = {"seal": seal, "furthest_seal": furthest, "openings": len(openings)}
        return {"holdout_status": [status], "holdout_openings": openings, "seal_advances": advances}

    def note_run(self, run: Event) -> None:
        """Record a run whose settings or seal are new. A seal that moved later is an opening."""
        path = self.path if _writable(self.path.parent) else self.spare
        with _lock(path):
            events = self.events()
            latest = max(reversed(events), key=lambda event: event.seal, default=run)
            if run.seal > latest.seal:
                rolls = run.last is not None and latest.last is not None and run.last >= latest.last
                kind = "seal_advanced" if rolls else "seal_moved"
                reason = f"The seal moved from {latest.seal} to {run.seal}."
                _append(path, run.model_copy(update={"kind": kind, "reason": reason}))
            elif all(event.settings_digest != run.settings_digest for event in events):
                _append(path, run)

    def open(self, opening: Event) -> int:
        """Record an opening, and return how many there have now been."""
        try:
            with _lock(self.path):
                earlier = sum(event.kind in OPENINGS for event in self.events())
                _append(self.path, opening)
        except OSError as error:
            raise InputError(
                f"The holdout stays sealed, because the opening cannot be recorded in {self.path}: "
                f"{error.strerror}. Keep the study file in a folder that can be written."
            ) from error
        return earlier + 1


def _lock(path: Path) -> SoftFileLock:
    """Its file is there only while a line is written. One that a killed run left is reclaimed."""
    return SoftFileLock(path.with_name(f".{path.name}.writing"), timeout=LOCK_SECONDS)


def _writable(folder: Path) -> bool:
    """The mode is asked too, since `access` lets an administrator write anywhere."""
    marked = folder.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    return bool(marked) and os.access(folder, os.W_OK)


def _read(path: Path) -> list[Event]:
    events = []
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        try:
            if line.strip():
                events.append(Event.model_validate_json(line))
        except ValidationError as error:
            raise InputError(
                f"Line {number} of the holdout record {path} is damaged. Restore the file from "
                "version control or a backup; deleting it would hide earlier openings."
            ) from error
    return events


def _append(path: Path, event: Event) -> None:
    """The file is replaced whole, so that neither a kill nor a full disk can leave half a line."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    write_durably(path, b"\n".join([*lines, event.model_dump_json().encode(), b""]))
