"""The code that a study names with `class:` or `function:`, and the files that `params:` name.

Any entry of the study counts, however deeply it is nested. Nothing says which of the `params` are
paths, so each text that names a file or a folder is taken for one.
"""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from panelgrove.cache.code import function_digest
from panelgrove.cache.digest import file_digest, value_digest
from panelgrove.cache.durable import write_durably
from panelgrove.cache.location import Location
from panelgrove.errors import InputError
from panelgrove.study.classes import import_class

_CODE_KEYS = ("class", "function")
_own_changes: dict[str, str] = {}
"""A class's digest after a run, and before it. Filling a memo while fitting is no new code."""


class EstimatorInputs:
    """Digests of the estimators' code and files, each taken once in a run.

    A file of the `params` may also be one that the model writes, such as a log. What a run writes
    there must not make that run's results stale, so the store notes what it left in each such file.
    """

    def __init__(self, location: Location) -> None:
        self._location, self._record = location, location.store / ".written.json"
        self._classes: dict[str, tuple[Any, str | None]] = {}
        self._files: dict[Path, tuple[str | None, str | None]] = {}
        """Each path's stamp, and the digest that it counts as."""
        self._written: dict[str, list[str | None]] = {}
        """Each written path's digest after the last run, and the one that it counts as."""
        with suppress(OSError, ValueError):
            self._written = json.loads(self._record.read_bytes())

    def digest(self, settings: object) -> str:
        """Of all that these settings name, given as lists and dicts."""
        found: list[object] = []
        for key, text in _texts(settings):
            if key in _CODE_KEYS:
                found.append(self._class(text))
            found.append(sorted({self._file(path) for path in self._paths(text)} - {None}, key=str))
        return value_digest(found)

    def watch(self, compute: Callable[[], None]) -> None:
        """Compute, and tell the files that models wrote meanwhile from those that were edited.

        A new file was written. For any other, a second try shows whether computing changes it.
        """
        compute()
        changed = [path for path, (stamp, _) in self._files.items() if _stamp(path) != stamp]
        unexplained = {
            path: _stamp(path)
            for path in changed
            if self._files[path][0] is not None and str(path) not in self._written
        }
        if unexplained:
            compute()
        for path, stamp in unexplained.items():
            if _stamp(path) == stamp:
                raise InputError(f"{path} changed during the run. Run again once it is complete.")
        for path in changed:
            counted = self._files[path][1]
            self._written[str(path)] = [_content(path), counted]
            self._files[path] = _stamp(path), counted
        if changed:
            write_durably(self._record, json.dumps(self._written).encode())

    def close(self) -> None:
        for kind, digest in self._classes.values():
            if digest is not None:
                _own_changes[function_digest((kind,))] = digest

    def _class(self, path: str) -> str | None:
        if path not in self._classes:
            self._classes[path] = None, None
            # Loading the study refused any estimator that cannot be imported, so this is none.
            with suppress(InputError):
                kind = import_class(path, self._location.study_file.parent)
                digest = function_digest((kind,))
                self._classes[path] = kind, _own_changes.get(digest, digest)
        return self._classes[path][1]

    def _paths(self, text: str) -> Iterator[Path]:
        """A model may look beside the study file, or in the working folder."""
        study = self._location.study_file
        busy = (study, self._location.store, Path.cwd(), Path(tempfile.gettempdir()))
        for folder in (study.parent, Path.cwd()):
            path = Path(os.path.normpath(folder / os.path.expanduser(text)))  # noqa: PTH111
            if not any(other.is_relative_to(path) for other in busy):
                yield path

    def _file(self, path: Path) -> str | None:
        if path not in self._files:
            stamp, content = _stamp(path), _content(path)
            left, counted = self._written.get(str(path), (content, content))
            self._files[path] = stamp, counted if content == left else content
        return self._files[path][1]


def names_code(settings: object) -> bool:
    """Whether these settings, given as lists and dicts, name a class or a function."""
    return any(key in _CODE_KEYS for key, _ in _texts(settings))


def _texts(value: object, key: object = None, in_params: bool = False) -> Iterator[tuple[Any, str]]:
    """Each `class` and `function`, and each text inside `params`, with its key."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, name, in_params or name == "params")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item, None, in_params)
    elif isinstance(value, str) and (in_params or key in _CODE_KEYS):
        yield key, value


def _stamp(path: Path) -> str | None:
    """The names, sizes and times of a file or of a folder's files. None if it is neither."""
    with suppress(OSError, ValueError):
        files = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
        found = [(f, f.stat()) for f in files if f.is_file() and f.suffix != ".pyc"]
        stamps = [(f.relative_to(path), about.st_size, about.st_mtime_ns) for f, about in found]
        return value_digest(stamps) if stamps else None
    return None


def _content(path: Path) -> str | None:
    """A folder may be large and mostly unread, so its stamp stands for its content."""
    with suppress(OSError, ValueError):
        return file_digest(path) if path.is_file() else _stamp(path)
    return None
