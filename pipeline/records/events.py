"""The lines of a holdout record, and the file that holds them."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Literal

from filelock import SoftFileLock
from pydantic import BaseModel, Field, ValidationError

from panelgrove.cache.durable import write_durably
from panelgrove.errors import InputError

SUFFIX = ".holdout.jsonl"
LOCK_SECONDS = 30


class Event(BaseModel, frozen=True):
    """One line of the record. The fields after `data_digest` are unset in lines of format 1."""

    format: int = 2
    kind: Literal["run", "opened", "seal_moved", "seal_advanced"]
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    reason: str | None = None
    seal: date
    last: int | None
    """`holdout.last`, for a rolling seal."""
    settings_digest: str
    data_digest: str
    frequency: str | None = None
    data_end: date | None = None
    """When the panel's last label is known."""
    label_file: str | None = None
    """Relative to the study file."""
    label_mark: str | None = None
    """A digest of the earliest labels, which stays the same as the data grow."""
    label_column: str | None = None
    label_read_to: date | None = None
    """The date of the last row of that column that development uses."""
    label_lead: int | None = None
    """How many periods after its row's date a value of that column is known."""
    standing: bool = False
    """Whether this opening covers later runs with the same settings, as live scoring's does."""

    @property
    def is_opening(self) -> bool:
        return self.kind in ("opened", "seal_moved")

    @property
    def rule(self) -> tuple[object, ...]:
        """The settings that decide where development ends."""
        return self.last or self.seal, self.frequency, self.label_column, self.label_lead


def lock(path: Path) -> SoftFileLock:
    """The record's lock, whose file exists only during a write. A killed run's is reclaimed."""
    return SoftFileLock(path.with_name(f".{path.name}.writing"), timeout=LOCK_SECONDS)


def read_events(path: Path) -> list[Event]:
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


def append(path: Path, event: Event) -> None:
    """Add a line. The file is replaced whole, so a kill or a full disk cannot leave half of one."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    write_durably(path, b"\n".join([*lines, event.model_dump_json().encode(), b""]))
