"""The cache of computed tables: `SLOT/FINGERPRINT/`, each with its Parquet files and a record.

An entry appears by one rename, so it is whole or absent. Its files are checked against the record
when it is opened, so one that was damaged later counts as absent and is computed again.
"""

import json
import logging
import os
import re
import secrets
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from panelgrove.cache.digest import file_digest, value_digest
from panelgrove.cache.entry import Entry
from panelgrove.numerics.parallel import thread_map

RECORD = "record.json"
DRAFTS = ".drafts"
VERSIONS_KEPT = 2
NAME_DIGITS = 20
"""How much of a fingerprint names its folder. Windows allows a whole path 260 characters."""
_SCRATCH = re.compile(r"pg-[0-9a-f]{8}")
_FINGERPRINT = re.compile(r"[0-9a-f]{20}|[0-9a-f]{32}")

log = logging.getLogger(__name__)


def slot(name: str, *pieces: int | str | None) -> str:
    """Where the store keeps a stage, one of its folds, or a chart of either."""
    return ".".join([name, *(str(piece) for piece in pieces if piece is not None)])


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.drafts = root / DRAFTS
        self._verified: dict[Path, Entry] = {}

    def scratch(self) -> Path:
        """A new folder on the store's own disk. It lasts until `clear_drafts`."""
        folder = self.drafts / f"pg-{secrets.token_hex(4)}"
        folder.mkdir(parents=True)
        return folder

    def clear_drafts(self) -> None:
        """Remove the scratch folders of this run and of any that was killed, and nothing else."""
        with suppress(OSError):
            for folder in list(self.drafts.iterdir()):
                if _SCRATCH.fullmatch(folder.name):
                    shutil.rmtree(folder, ignore_errors=True)
            self.drafts.rmdir()

    def publish(self, slot: str, fingerprint: str, draft: Entry) -> Entry:
        record = draft.model_dump(mode="json")
        record["checksum"] = value_digest(record)
        (draft.folder / RECORD).write_text(json.dumps(record, indent=1))
        folder = self.root / slot / fingerprint[:NAME_DIGITS]
        folder.parent.mkdir(exist_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        draft.folder.rename(folder)
        self._verified[folder] = draft.model_copy(update={"folder": folder})
        return self._verified[folder]

    def open(self, slot: str, fingerprint: str) -> Entry | None:
        folder = self.root / slot / fingerprint[:NAME_DIGITS]
        if not folder.is_dir():
            return None
        try:
            if folder not in self._verified:
                self._verified[folder] = _verified(folder)
        except (OSError, ValueError, KeyError) as damage:
            log.warning("The stored %s is damaged, and counts as not computed: %s", slot, damage)
            return None
        os.utime(folder)
        return self._verified[folder]

    def prune(self, folds: Collection[int]) -> None:
        """Keep each slot's versions that were used last, so that undoing a change is free."""
        slots: dict[Path, list[Path]] = {}
        for record in self.root.glob(f"[!.]*/*/{RECORD}"):
            if _FINGERPRINT.fullmatch(record.parent.name):
                slots.setdefault(record.parents[1], []).append(record.parent)
        for place, versions in slots.items():
            fold = next((int(piece) for piece in place.name.split(".") if piece.isdigit()), None)
            kept = VERSIONS_KEPT if fold is None or fold in folds else 0
            for old in sorted(versions, key=lambda path: -path.stat().st_mtime_ns)[kept:]:
                shutil.rmtree(old, ignore_errors=True)
            if not any(place.iterdir()):
                place.rmdir()


def _verified(folder: Path) -> Entry:
    record = json.loads((folder / RECORD).read_bytes())
    if record.pop("checksum") != value_digest(record):
        raise ValueError(f"{RECORD} has changed")
    entry = Entry(folder=folder, **record)
    expected = entry.checksums
    found = thread_map(file_digest, [folder / name for name in expected])
    for name, checksum in zip(expected, found, strict=True):
        if checksum != expected[name]:
            raise ValueError(f"{name} has changed")
    return entry
