"""The lines of a holdout record: what each says of a study, and the file that holds them."""

import logging
import os
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

import polars as pl
from filelock import SoftFileLock
from pydantic import BaseModel, Field, ValidationError
from xxhash import xxh3_64_hexdigest

from panelgrove.cache.digest import value_digest
from panelgrove.cache.durable import write_durably
from panelgrove.cache.runner import Runner
from panelgrove.errors import InputError
from panelgrove.panel.calendar import DEVELOPMENT

SUFFIX = ".holdout.jsonl"
LOCK_SECONDS = 30
SAMPLED_DATES, SAMPLED_FIRMS = 16, 12
MIN_COMMON_ROWS, MIN_EQUAL_SHARE = 8, 0.8
"""Two samples are of the same data if they have so many rows in common, and so many are equal."""

log = logging.getLogger(__name__)


class Event(BaseModel, frozen=True):
    """One line of the record. The fields after `data_digest` are unset in lines of format 1."""

    format: int = 3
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
    """Relative to the record's folder, or to the study file in a results folder's record."""
    label_mark: str | None = None
    """A digest of the earliest labels, which stays the same as the data grow."""
    label_sample: str | None = None
    """Digests of a sample of the labels, by which a part of the same data is known. Format 3."""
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


def present_event(runner: Runner, kind: str = "run", reason: str | None = None) -> Event:
    """A line that describes the study as it is now."""
    study, ranked, labels = runner.study, runner.require("labeled_panel"), runner.require("label")
    label, calendar = study.label, ranked.read("calendar")
    development = calendar.filter(part=DEVELOPMENT)
    file, stored = label.path or study.panel.path, labels.tables["label"].parts[0].file
    with suppress(ValueError):
        # No relative path leads to another drive.
        file = Path(os.path.relpath(file, runner.location.study_file.parent))
    mark, sample = _label_digests(labels.folder / stored, study.panel.entity is not None)
    return Event.model_validate(
        {
            "kind": kind,
            "reason": reason,
            "seal": ranked.read("seal").item(),
            "last": study.holdout.last,
            "frequency": study.panel.frequency,
            "data_end": calendar["known_time"].max(),
            "label_file": file.as_posix(),
            "label_mark": mark,
            "label_sample": sample,
            "label_column": label.column,
            "label_read_to": development[
                "known_time" if label.from_later_rows else "timestamp"
            ].max(),
            "label_lead": label.horizon if label.timing == "forward" else 0,
            **runner.identity(),
        }
    )


@lru_cache(maxsize=4)
def _label_digests(stored: Path, has_firms: bool) -> tuple[str, str]:
    """`label_mark` and `label_sample`, of rounded values so that a copy as text has the same."""
    rows = pl.scan_parquet(stored, glob=False).drop_nulls("value")
    first = rows.filter(pl.col("timestamp") == pl.col("timestamp").min())
    earliest = first.select(pl.col("value").round(4).sort()).collect()["value"].to_list()
    return value_digest(earliest), label_sample(rows, has_firms)


def label_sample(labels: pl.LazyFrame, has_firms: bool = True) -> str:
    """A word for each of a few labels: six hex digits of its date and firm, and three of its value.

    The dates and firms with the lowest hashes are taken, so data that lack some dates or firms of
    other data still choose many of the same rows. Records hold these words, so they cannot change.
    """
    value = pl.col("value").round(4)
    # Unrelated data agree on their zeros.
    rows = labels.filter(value != 0)
    days = rows.select(pl.col("timestamp").unique()).collect().to_series()
    chosen = rows.filter(pl.col("timestamp").is_in(sorted(days, key=_hash)[:SAMPLED_DATES]))
    firm = pl.col("symbol") if has_firms else value.rank("ordinal").over("timestamp")
    sample = chosen.select("timestamp", firm.alias("firm"), value).collect()
    order = {name: _hash(name) for name in sample["firm"].unique()}
    place = pl.col("firm").replace_strict(order, return_dtype=pl.String).rank().over("timestamp")
    kept = sample.filter(place <= SAMPLED_FIRMS).rows() if order else []
    return " ".join(sorted(_hash(day, name)[:6] + _hash(f"{v:.4f}")[:3] for day, name, v in kept))


def same_labels(first: str, second: str) -> bool:
    """Whether two samples are of data that overlap."""
    ours, theirs = ({word[:6]: word[6:] for word in each.split()} for each in (first, second))
    equal = [ours[row] == theirs[row] for row in ours.keys() & theirs.keys()]
    return len(equal) >= MIN_COMMON_ROWS and sum(equal) >= MIN_EQUAL_SHARE * len(equal)


def _hash(*values: object) -> str:
    return xxh3_64_hexdigest(" ".join(map(str, values)).encode())


def lock(path: Path) -> SoftFileLock:
    """The record's lock, whose file exists only during a write. A killed run's is reclaimed."""
    return SoftFileLock(path.with_name(f".{path.name}.writing"), timeout=LOCK_SECONDS)


def read_events(path: Path) -> list[Event]:
    """A study's own lines. A damaged one raises."""
    events, damaged = _parse(path)
    if damaged:
        raise InputError(
            f"Line {damaged[0]} of the holdout record {path} is damaged. Restore the file from "
            "version control or a backup; deleting it would hide earlier openings."
        )
    return events


def read_sound_events(path: Path) -> list[Event]:
    """The lines that can be read of another study's record, which is not this user's to mend."""
    try:
        events, damaged = _parse(path)
    except OSError as error:
        _warn_once(f"The holdout record {path} cannot be read ({error.strerror})")
        return []
    if damaged:
        _warn_once(f"Line {damaged[0]} of the holdout record {path} is damaged")
    return events


@cache
def _warn_once(problem: str) -> None:
    log.warning("Warning: %s, so an opening that it holds is not counted.", problem)


def _parse(path: Path) -> tuple[list[Event], list[int]]:
    """The sound lines, and the numbers of the others."""
    events, damaged = [], []
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        try:
            if line.strip():
                events.append(Event.model_validate_json(line))
        except ValidationError:
            damaged.append(number)
    return events, damaged


def append(path: Path, *events: Event) -> None:
    """Add lines. The file is replaced whole, so a kill or a full disk cannot leave half of one."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    lines += [event.model_dump_json().encode() for event in events]
    write_durably(path, b"\n".join([*lines, b""]))
