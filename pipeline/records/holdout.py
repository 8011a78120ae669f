"""The holdout record: a JSON line for each opening, each seal and each distinct set of settings.

It lives beside the study file, so a new results folder does not reset it. An opening belongs to the
data that were seen, so the records of other studies of the same data count too, and a study in
another folder than its data keeps a copy of its lines beside them. Lines are only ever appended,
and each is on disk before the work that it announces begins.
"""

import logging
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import yaml

from panelgrove.errors import InputError
from panelgrove.records.events import (
    SUFFIX,
    Event,
    append,
    lock,
    read_events,
    read_sound_events,
    same_labels,
)

log = logging.getLogger(__name__)

_SHOWN = {"kind", "time", "reason", "seal", "settings_digest", "data_digest"}


class HoldoutRecord:
    """One study's holdout record.

    `spare` takes the lines of ordinary runs while the study's own folder is read-only.
    Each method takes an event that describes the study as it is now.
    """

    def __init__(self, study_file: Path, results: Path) -> None:
        self.study_name = study_file.stem
        self.path = study_file.with_name(self.study_name + SUFFIX)
        self.spare = results / self.path.name

    def events(self) -> list[Event]:
        """This study's own lines."""
        return _in_order([event for path in {self.path, self.spare} for event in read_events(path)])

    def shared_events(self, now: Event) -> list[Event]:
        """This study's lines, and those of other studies of the same data that bear on its seal."""
        own, home, label = self.events(), self.path.parent, self._label_file(now)
        folders = {home, self.spare.parent, *([label.parent] if label else [])}
        paths = {path for folder in folders for path in folder.glob(f"*{SUFFIX}")}
        ours, found = [now, *own], {_key(event): event for event in own}
        for path in sorted(paths - {self.path, self.spare}):
            theirs = read_sound_events(path)
            if _same_data(ours, home, theirs, path.parent) or _may_have_read(path, theirs, label):
                reached = (e for e in theirs if e.data_end is None or e.data_end >= now.seal)
                found = {_key(event): event for event in reached} | found
        return _in_order(list(found.values()))

    def summary(self, now: Event) -> dict[str, list[dict[str, object]]]:
        """The rows of the tables that show this record beside the results."""
        openings: list[dict[str, object]] = []
        events, settings = self.shared_events(now), set[str]()
        for event in events:
            if event.is_opening:
                row = {"opening": len(openings) + 1, **event.model_dump(include=_SHOWN)}
                openings.append(row | {"settings_run": len(settings)})
            settings.add(event.settings_digest)
        advances = [
            e.model_dump(include=_SHOWN) for e in self.events() if e.kind == "seal_advanced"
        ]
        furthest = max(event.seal for event in (now, *events))
        status = {"seal": now.seal, "furthest_seal": furthest, "openings": len(openings)}
        return {"holdout_status": [status], "holdout_openings": openings, "seal_advances": advances}

    def note_run(self, run: Event, before_opening: Callable[[str], None] = lambda _: None) -> None:
        """Record a run whose settings or seal are new.

        A setting that takes sealed dates into development makes the run an opening.
        `before_opening` is then told how, and may refuse it by raising.
        """
        if self._line_for(run) is not None:
            path = self.path if writable(self.path.parent) else self.spare
            with lock(path):
                if (line := self._line_for(run)) is not None:
                    if line.is_opening:
                        before_opening(line.reason or "")
                        reason = " ".join(filter(None, [line.reason, run.reason]))
                        line = line.model_copy(update={"reason": reason})
                    append(path, line)
        self._copy_beside_data(run)

    def open(self, opening: Event) -> int:
        """Record an opening, and return how many there have now been."""
        try:
            with lock(self.path):
                earlier = sum(event.is_opening for event in self.shared_events(opening))
                if opening.standing and self.stands_open(opening.settings_digest):
                    return earlier
                append(self.path, opening)
        except OSError as error:
            raise InputError(
                f"The holdout stays sealed, because the opening cannot be recorded in {self.path}: "
                f"{error.strerror}. Keep the study file in a folder that can be written."
            ) from error
        self._copy_beside_data(opening)
        return earlier + 1

    def stands_open(self, settings_digest: str) -> bool:
        """Whether a standing opening covers these settings."""
        return any(e.standing and e.settings_digest == settings_digest for e in self.events())

    def _label_file(self, event: Event) -> Path | None:
        return None if event.label_file is None else (self.path.parent / event.label_file).resolve()

    def _copy_beside_data(self, now: Event) -> None:
        """Copy this study's lines to the data's folder, which every study of them knows.

        The copy is a hidden file, since a folder of data files is read whole but for those.
        """
        label = self._label_file(now)
        if label is None or label.parent == self.path.parent or self._is_supplied(label):
            return
        copy = label.with_name(f".{label.name}{SUFFIX}")

        def missing() -> list[Event]:
            copied = set(map(_key, read_sound_events(copy)))
            own = (e for e in self.events() if self._label_file(e) == label)
            named = {"label_file": label.name}
            return [event.model_copy(update=named) for event in own if _key(event) not in copied]

        with suppress(OSError):
            if missing() and writable(label.parent):
                with lock(copy):
                    append(copy, *missing())
        if any(event.is_opening for event in missing()):
            log.warning(
                "Warning: %s cannot be written, so studies of these data in other folders will not "
                "know that the holdout was opened.",
                copy,
            )

    def _is_supplied(self, label: Path) -> bool:
        """An upstream asset's table is kept in the store, where no other study looks."""
        return label.is_relative_to(self.spare.parent / "store")

    def _line_for(self, run: Event) -> Event | None:
        own, events = self.events(), self.shared_events(run)
        if not events:
            return run
        previous, furthest = (own or events)[-1], max(event.seal for event in events)
        if moved := _reads_further(run, events):
            return run.model_copy(update={"kind": "seal_moved", "reason": moved})
        if run.seal > furthest:
            kind = "seal_advanced" if _rolls(run, previous) else "seal_moved"
            reason = f"The seal moved from {furthest} to {run.seal}."
            if all(event.seal != furthest for event in own):
                reason += " Another study of the same data has the earlier one."
            return run.model_copy(update={"kind": kind, "reason": reason})
        new = all(event.settings_digest != run.settings_digest for event in own)
        # Lines of formats 1 and 2 have no sample, by which other studies would know these data.
        new |= bool(run.label_sample) and not any(event.label_sample for event in own)
        return run if new or run.rule != previous.rule else None


def _rolls(run: Event, previous: Event) -> bool:
    """Whether new data alone can have moved the seal since the previous run."""
    if run.last is None or previous.last is None:
        return False
    return run.last >= previous.last and previous.frequency in (None, run.frequency)


def _reads_further(run: Event, events: list[Event]) -> str | None:
    """Say so if a label that was declared to reach into the holdout is now declared shorter."""
    same = [event for event in events if event.label_column == run.label_column]
    read_to = max((event.label_read_to for event in same if event.label_read_to), default=None)
    if read_to is None or run.label_read_to is None or run.label_read_to <= read_to:
        return None
    if (run.label_lead or 0) >= (same[-1].label_lead or 0):
        return None
    return (
        f"A new label.horizon or label.timing moved the last development value of "
        f"{run.label_column} from {read_to} to {run.label_read_to}."
    )


def _key(event: Event) -> str:
    """What a line has in common with its copy."""
    return event.model_dump_json(exclude={"label_file"})


def _same_data(ours: list[Event], home: Path, theirs: list[Event], folder: Path) -> bool:
    if _marks(ours, home) & _marks(theirs, folder):
        return True
    first, second = ({e.label_sample or "" for e in events} for events in (ours, theirs))
    return any(same_labels(one, other) for one in first for other in second)


def _marks(events: list[Event], folder: Path) -> set[object]:
    """What tells these events' data from other data."""
    files = {(folder / file).resolve() for file in {e.label_file for e in events} if file}
    return {*files, *(mark for e in events for mark in (e.data_digest, e.label_mark) if mark)}


def _may_have_read(record: Path, events: list[Event], label: Path | None) -> bool:
    """A record of format 1 names no file. Its study does; if that is gone, it may be this one."""
    if not events or any(event.label_file for event in events):
        return False
    name = record.name.removesuffix(SUFFIX)
    for file in (file for file in record.parent.iterdir() if file.stem == name):
        if file.suffix.lower() in (".yaml", ".yml") and (named := _named_label_file(file)):
            return named == label
    return True


def _named_label_file(study_file: Path) -> Path | None:
    """Another study's file is read as plain data, since loading it would run the code it names."""
    with suppress(OSError, yaml.YAMLError, ValueError, RuntimeError, AttributeError, TypeError):
        settings = yaml.safe_load(study_file.read_bytes())
        for section in ("label", "panel", "prices"):
            if path := (settings.get(section) or {}).get("path"):
                return (study_file.parent / Path(path).expanduser()).resolve()
    return None


def _in_order(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: event.time)


def writable(folder: Path) -> bool:
    """Whether a folder is writable by its mode too, since an administrator passes `access`."""
    marked = folder.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    return bool(marked) and os.access(folder, os.W_OK)
