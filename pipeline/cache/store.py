"""The cache of computed tables: `SLOT/FINGERPRINT/`, each with its Parquet files and a record.

An entry appears by one rename, so it is whole or absent. Its files are checked against the record
when it is opened, so one that was damaged later counts as absent and is computed again.
"""

import json
import logging
import os
import shutil
import uuid
from collections.abc import Collection
from pathlib import Path

from panelgrove.cache.digest import file_digest, value_digest
from panelgrove.cache.entry import Entry
from panelgrove.numerics.parallel import thread_map

RECORD = "record.json"
VERSIONS_KEPT = 2

log = logging.getLogger(__name__)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.drafts = root / ".drafts"

    def scratch(self) -> Path:
        """A new folder on the store's own disk. It lasts until `clear_drafts`."""
        folder = self.drafts / uuid.uuid4().hex
        folder.mkdir(parents=True)
        return folder

    def clear_drafts(self) -> None:
        shutil.rmtree(self.drafts, ignore_errors=True)

    def publish(self, slot: str, fingerprint: str, draft: Entry) -> Entry:
        record = draft.model_dump(mode="json")
        record["checksum"] = value_digest(record)
        (draft.folder / RECORD).write_text(json.dumps(record, indent=1))
        folder = self.root / slot / fingerprint
        folder.parent.mkdir(exist_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        draft.folder.rename(folder)
        return draft.model_copy(update={"folder": folder})

    def open(self, slot: str, fingerprint: str) -> Entry | None:
        folder = self.root / slot / fingerprint
        if not folder.is_dir():
            return None
        try:
            entry = _verified(folder)
        except (OSError, ValueError, KeyError) as damage:
            log.warning("The stored %s is damaged, and counts as not computed: %s", slot, damage)
            return None
        os.utime(folder)
        return entry

    def prune(self, slots: Collection[str]) -> None:
        """Keep the versions of `slots` that were used last, so that undoing a change is free."""
        for slot in {record.parents[1] for record in self.root.glob(f"[!.]*/*/{RECORD}")}:
            versions = sorted(slot.iterdir(), key=lambda path: -path.stat().st_mtime_ns)
            for old in versions[VERSIONS_KEPT:] if slot.name in slots else [slot]:
                shutil.rmtree(old, ignore_errors=True)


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
