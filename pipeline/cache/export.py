"""Brings `tables/` and `report.html` into line with what is current in the store.

Every new file is written elsewhere first. While files are being swapped in, a notice stands in
`tables/`, so even a kill at that instant leaves the folder saying that it is mixed.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from panelgrove.cache.digest import bytes_digest, file_digest
from panelgrove.cache.durable import write_durably, write_synced
from panelgrove.cache.entry import StoredTables, parquet_bytes
from panelgrove.cache.runner import Runner

MANIFEST = "tables/manifest.json"
NOTICE = "tables/INCOMPLETE.txt"
NOTICE_TEXT = (
    "A run stopped while it was replacing these tables, so they may come from two runs.\n"
    "Run the study again. Nothing needs to be recomputed.\n"
)


@dataclass(frozen=True)
class _Output:
    description: dict[str, Any]
    content: Callable[[], bytes | memoryview]


def read_manifest(folder: Path) -> dict[str, Any]:
    """A missing or damaged manifest vouches for nothing, so every file is written again."""
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes()))
    except (OSError, ValueError):
        return {}


def export(runner: Runner) -> list[str]:
    """Publish what is current, and return the stale files that were withdrawn."""
    folder, scratch = runner.folder, runner.store.scratch()
    before = read_manifest(folder)
    listed = before.get("files", {})
    files, drafts = {}, {}
    for name, output in _outputs(runner).items():
        if _intact(folder / name, listed.get(name, {}), output):
            checksum = listed[name]["checksum"]
        else:
            data, drafts[name] = output.content(), scratch / Path(name).name
            write_synced(drafts[name], data)
            checksum = bytes_digest(data)
        files[name] = {**output.description, "checksum": checksum}
    ours = {f"tables/{table}.parquet" for s in runner.stages.values() for table in s.exports}
    ours |= {"report.html", *(f"tables/{Path(name).name}" for name in listed)}
    stale = sorted(name for name in ours - set(files) if (folder / name).exists())

    manifest = {"format": 1, **runner.identity(), "files": files}
    if drafts or stale or manifest != before:
        write_synced(scratch / "manifest", json.dumps(manifest, indent=1).encode())
        write_durably(folder / NOTICE, NOTICE_TEXT.encode())
        for name in stale:
            (folder / name).unlink()
        for name, draft in {**drafts, MANIFEST: scratch / "manifest"}.items():
            draft.replace(folder / name)
    (folder / NOTICE).unlink(missing_ok=True)
    return stale


def _intact(path: Path, listed: dict[str, Any], output: _Output) -> bool:
    same = listed.get("digest") == output.description["digest"]
    return same and path.exists() and file_digest(path) == listed.get("checksum")


def _outputs(runner: Runner) -> dict[str, _Output]:
    outputs = {}
    for name, stage in runner.stages.items():
        folds = [fold for fold in runner.folds_of(name) if runner.current(name, fold)]
        about = {"asset": name, **({"folds": folds} if stage.per_fold else {})}
        tables = runner.tables([name])
        for table in tables:
            description = about | tables.stored(table).model_dump(include={"digest", "rows"})
            content = partial(_parquet, tables, table)
            outputs[f"tables/{table}.parquet"] = _Output(description, content)
        for entry in (runner.require(name, fold) for fold in folds):
            for file, digest in entry.files.items():
                outputs[file] = _Output(
                    about | {"digest": digest}, (entry.folder / file).read_bytes
                )
    return outputs


def _parquet(tables: StoredTables, table: str) -> memoryview:
    return parquet_bytes(tables[table])
