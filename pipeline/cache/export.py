"""Brings `tables/` and the pages into line with what is current in the store.

Every new file is written elsewhere first. While files are being swapped in, a notice stands in
`tables/`, so even a kill at that instant leaves the folder saying that it is mixed.
"""

import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from panelgrove.cache.digest import bytes_digest, file_digest
from panelgrove.cache.durable import write_durably, write_synced
from panelgrove.cache.entry import Entry, parquet_bytes
from panelgrove.cache.links import with_links
from panelgrove.cache.location import Location
from panelgrove.cache.manifest import (
    FORMAT,
    MANIFEST,
    NOTICE,
    NOTICE_TEXT,
    note_checksums,
    published_files,
    read_manifest,
    require_ours,
    table_file,
)
from panelgrove.cache.runner import Runner
from panelgrove.cache.store import Store
from panelgrove.errors import InputError
from panelgrove.numerics.parallel import thread_map

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Changes:
    """Files by their path in the results folder, each with its entry in the manifest."""

    written: dict[str, dict[str, Any]]
    withdrawn: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class _Output:
    description: dict[str, Any]
    content: Callable[[], bytes | memoryview]


def export(runner: Runner) -> Changes:
    """Publish what is current, and withdraw what is not."""
    folder = runner.location.folder
    before, published, kept = read_manifest(folder), published_files(folder), {}
    if runner.identity().items() <= before.items():
        listed = before["files"]
        lasting = (name for name, about in listed.items() if about.get("lasting"))
        left = (name for name in lasting if listed[name]["asset"] not in runner.graph)
        kept = {name: listed[name] for name in left if published.get(name)}
    outputs = {name: _Output(about, (folder / name).read_bytes) for name, about in kept.items()}
    outputs = with_links(outputs | _outputs(runner))
    return _swap(folder, runner.store.scratch(), outputs, published, {}, runner.identity())


def export_beside(
    location: Location, asset: str, tables: Mapping[str, pl.DataFrame], identity: dict[str, str]
) -> bool:
    """Publish some tables and touch no other file, unless a run left the folder mixed.

    The caller holds the folder's lock. `identity` serves a folder that has no results yet.
    """
    folder, store = location.folder, Store(location.store)
    before, published = read_manifest(folder), published_files(folder)
    if (folder / NOTICE).exists() or (published and not before):
        return False
    try:
        entry = Entry(folder=store.scratch())
        entry.write(**tables)
        outputs = {table_file(name): _table(entry, name, {"asset": asset}) for name in tables}
        ours = {name: intact for name, intact in published.items() if name in outputs}
        identity = {key: before.get(key, value) for key, value in identity.items()}
        _swap(folder, store.scratch(), outputs, ours, before.get("files", {}), identity)
    finally:
        store.clear_drafts()
    return True


def _swap(
    folder: Path,
    scratch: Path,
    outputs: dict[str, _Output],
    published: dict[str, bool],
    kept: dict[str, dict[str, Any]],
    identity: dict[str, str],
) -> Changes:
    """Put the outputs in place of the `published` files. The manifest also lists the `kept`."""
    before = read_manifest(folder)
    require_ours(folder, outputs, published)
    listed, on_disk = before.get("files", {}), {n: file_digest(folder / n) for n in published}
    files, drafts = {}, dict[str, Path]()
    for name, output in outputs.items():
        files[name] = {**output.description, "checksum": on_disk.get(name)}
        if name not in on_disk or files[name] != listed.get(name):
            drafts[name] = scratch / str(len(drafts))

    def write(name: str) -> None:
        write_synced(drafts[name], data := outputs[name].content())
        files[name]["checksum"] = bytes_digest(data)

    thread_map(write, drafts)
    files |= {name: about for name, about in kept.items() if name not in files}
    stale = sorted(published.keys() - files.keys())

    manifest = {"format": FORMAT, **identity, "files": files}
    if drafts or stale or manifest != before:
        _require_closed(folder, [*drafts, *stale])
        write_synced(scratch / "manifest", json.dumps(manifest, indent=1).encode())
        checksums = {name: about["checksum"] for name, about in files.items()}
        note_checksums(folder, {n: c for n, c in on_disk.items() if published[n]}, checksums)
        write_durably(folder / NOTICE, NOTICE_TEXT)
        for name in (name for name, intact in published.items() if not intact):
            _set_aside(folder, name, on_disk[name])
        for name in stale:
            (folder / name).unlink(missing_ok=True)
        for name, draft in {**drafts, MANIFEST: scratch / "manifest"}.items():
            draft.replace(folder / name)
        note_checksums(folder, checksums)
    (folder / NOTICE).unlink(missing_ok=True)
    return Changes({n: files[n] for n in drafts}, {n: listed.get(n, {}) for n in stale})


def _require_closed(folder: Path, names: list[str]) -> None:
    """Windows cannot replace a file that a program holds open. Find that out before any is."""
    for path in (folder / name for name in names if (folder / name).exists()):
        try:
            path.open("r+b").close()
        except PermissionError as error:
            raise OSError(
                f"Cannot replace {path}, which is read-only or open in another program, such as "
                "Excel. Close it and run again. Nothing needs to be recomputed."
            ) from error


def _set_aside(folder: Path, name: str, checksum: str) -> None:
    """A published file that has changed may be damaged, or may hold someone's edits."""
    kept = folder / "history" / "changed" / f"{checksum[:8]}-{Path(name).name}"
    kept.parent.mkdir(parents=True, exist_ok=True)
    (folder / name).replace(kept)
    log.warning("%s was changed after it was published. It is now %s.", name, kept)


def _outputs(runner: Runner) -> dict[str, _Output]:
    outputs: dict[str, _Output] = {}
    for name, stage in runner.graph.items():
        if not (folds := runner.current_folds(name)):
            continue
        entry = runner.require(name, folds)
        about: dict[str, Any] = {"asset": name, **({"folds": folds} if stage.per_fold else {})}
        about |= {"lasting": True} if stage.keep_published else {}
        for table in stage.exported(entry.tables):
            if table_file(table) in outputs:
                other = outputs[table_file(table)].description["asset"]
                raise InputError(f"{name} gave a table '{table}', as {other} does. Rename it.")
            outputs[table_file(table)] = _table(entry, table, about)
        for page in stage.pages:
            content = (entry.folder / page).read_bytes
            outputs[page] = _Output(about | {"digest": entry.files[page]}, content)
    return outputs


def _table(entry: Entry, table: str, about: dict[str, Any]) -> _Output:
    stored = entry.tables[table].model_dump(include={"digest", "rows", "order"})
    return _Output(about | stored, lambda: parquet_bytes(entry.read(table)))
