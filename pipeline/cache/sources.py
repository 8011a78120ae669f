"""The user's files, known by their content."""

from collections.abc import Iterable
from pathlib import Path

from panelgrove.cache.digest import file_digest, value_digest
from panelgrove.cache.settings import settings_digest
from panelgrove.errors import InputError
from panelgrove.inputs.files import input_files
from panelgrove.study import Study


def all_files(study: Study) -> list[Path]:
    return list(dict.fromkeys(path for paths in input_files(study).values() for path in paths))


def stamp(path: Path) -> tuple[int, int]:
    """Changes with every write to the file, and costs no read."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


class Sources:
    """Hashes each file once per run, and notices a file that changes under the run."""

    def __init__(self) -> None:
        self._seen: dict[Path, tuple[tuple[int, int], str]] = {}

    def digest(self, paths: Iterable[Path]) -> str:
        """A suffix says how a file is read, and a `name=value` folder gives it a column."""
        return value_digest(
            [(self._digest(p), p.suffixes, [f for f in p.parent.parts if "=" in f]) for p in paths]
        )

    def forget(self, path: Path) -> None:
        """For a file that the run itself has just written."""
        self._seen.pop(path, None)

    def require_unchanged(self) -> None:
        for path, (before, _) in self._seen.items():
            if not path.exists() or stamp(path) != before:
                raise InputError(f"{path} changed during the run. Run again once it is complete.")

    def _digest(self, path: Path) -> str:
        if path not in self._seen:
            try:
                self._seen[path] = stamp(path), file_digest(path)
            except OSError as error:
                raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        return self._seen[path][1]


def results_digest(study: Study) -> str:
    """A digest of the settings that can change a result."""
    keys = [key for key in Study.model_fields if key not in ("name", "schedule", "compute")]
    return settings_digest(study, keys)


def study_identity(study: Study, sources: Sources) -> dict[str, str]:
    """Digests of those settings, and of the input files."""
    data = sources.digest(all_files(study))
    return {"settings_digest": results_digest(study), "data_digest": data}
