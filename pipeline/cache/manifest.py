"""Which files of a results folder are ours. No run replaces or deletes any other.

The manifest lists them. A hidden copy of their checksums is written before each change, and
vouches for them when the manifest was deleted or a kill came before it.
"""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from panelgrove.cache.digest import file_digest
from panelgrove.cache.durable import write_durably
from panelgrove.cache.graph import Graph
from panelgrove.cache.location import Location
from panelgrove.cache.store import DRAFTS
from panelgrove.errors import InputError
from panelgrove.study import Study

FORMAT = 1
MANIFEST = "tables/manifest.json"
NOTICE = "tables/INCOMPLETE.txt"
NOTICE_TEXT = (
    b"A run stopped while it was replacing these tables, so they may come from two runs.\n"
    b"Run the study again. Nothing needs to be recomputed.\n"
)
CHECKSUMS = ".published.json"
_CHECKSUM = re.compile(r"[0-9a-f]{32}")
_FOLDERS = ("tables", "history", f"store/{DRAFTS}")
_PUBLISHABLE = re.compile(r"tables/\w+\.parquet|\w+\.(html|csv|tex|xlsx)")


def table_file(table: str) -> str:
    return f"tables/{table}.parquet"


def read_manifest(folder: Path) -> dict[str, Any]:
    """Our manifest. One that is missing, damaged or someone else's vouches for nothing."""
    found = _read(folder / MANIFEST) or {}
    files = found.get("files")
    ours = {"format", "settings_digest", "data_digest"} <= found.keys() and isinstance(files, dict)
    if not ours or not all(
        isinstance(f, dict) and "checksum" in f for f in found["files"].values()
    ):
        return {}
    if found["format"] != FORMAT:
        raise InputError(
            f"{folder} was written by a later panelgrove. Upgrade, or name another with --out."
        )
    return found


def published_files(folder: Path) -> dict[str, bool]:
    """Each file of ours that is there, and whether it is still as we wrote it."""
    listed = {name: f["checksum"] for name, f in read_manifest(folder).get("files", {}).items()}
    noted = _noted_checksums(folder) or {}
    found = {}
    for name in filter(_PUBLISHABLE.fullmatch, {**listed, **noted}):
        if (folder / name).is_file():
            intact = file_digest(folder / name) in (listed.get(name), *noted.get(name, ()))
            if intact or name in listed:
                found[name] = intact
    return found


def note_checksums(folder: Path, *versions: Mapping[str, str]) -> None:
    names = sorted({name for version in versions for name in version})
    noted = {name: [version[name] for version in versions if name in version] for name in names}
    write_durably(folder / CHECKSUMS, json.dumps(noted).encode())


def _noted_checksums(folder: Path) -> dict[str, list[str]] | None:
    """None unless the file is just as `note_checksums` writes one."""
    noted = _read(folder / CHECKSUMS)
    if noted is None or json.dumps(noted).encode() != (folder / CHECKSUMS).read_bytes():
        return None
    lists = [held if isinstance(held, list) and held else [None] for held in noted.values()]
    return noted if all(_CHECKSUM.fullmatch(str(c)) for held in lists for c in held) else None


def require_ours(folder: Path, names: Iterable[str], published: Iterable[str]) -> None:
    """Refuse if writing these files, or the manifest, would replace anything of the user's."""
    ours = set(published)
    if _noted_checksums(folder) is not None:
        ours.add(CHECKSUMS)
    damaged = _read(folder / MANIFEST) is None and CHECKSUMS in ours
    if read_manifest(folder) or damaged:
        ours.add(MANIFEST)
    if (folder / NOTICE).is_file() and (folder / NOTICE).read_bytes() == NOTICE_TEXT:
        ours.add(NOTICE)
    paths = [folder / name for name in (*names, MANIFEST, NOTICE, CHECKSUMS) if name not in ours]
    theirs = [path for path in paths if path.exists() or path.is_symlink()]
    theirs += [path for path in (folder / name for name in _FOLDERS) if path.is_file()]
    if theirs:
        more = f" and {len(theirs) - 1} more files" if len(theirs) > 1 else ""
        raise InputError(
            f"The results would replace {theirs[0]}{more}, which panelgrove has no record of "
            "writing. Move that away, or name another results folder with --out."
        )


def require_room(location: Location, study: Study, graph: Graph) -> None:
    """Refuse, before any work, a folder in which a run would touch the user's files or data."""
    folder, published = location.folder, published_files(location.folder)
    names = [table_file(t) for s in graph.values() for t in s.exports or ()]
    names += [file for stage in graph.values() for file in stage.pages]
    written = {(folder / name).resolve() for name in (*names, *published)}
    snapshots = {location.snapshot(section).resolve() for section in location.supplied}
    for data in set(study.paths()) - snapshots:
        if folder.is_relative_to(data):
            raise InputError(
                f"The results folder {folder} is inside {data}, so results would be read as data. "
                "Name another with --out."
            )
        if data.is_relative_to(location.store) or any(p.is_relative_to(data) for p in written):
            raise InputError(
                f"The study reads {data}, where its own results go. Move the data, or name "
                "another results folder with --out."
            )
    require_ours(folder, names, published)


def _read(path: Path) -> dict[str, Any] | None:
    """None if the file is missing or is not JSON."""
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    return found if isinstance(found, dict) else {}
