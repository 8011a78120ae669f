"""The user's files, known by their content and their names."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from panelgrove.cache.digest import file_digest, value_digest
from panelgrove.cache.settings import settings_digest
from panelgrove.errors import InputError
from panelgrove.inputs.files import expand, input_files, price_files
from panelgrove.study import Study
from panelgrove.study.models import FileModel

RESULT_KEYS = [
    key for key in Study.model_fields if key not in ("name", "stages", "schedule", "compute")
]
"""The study's keys that can change a result. A user's stages add tables, and change none."""


def all_files(study: Study) -> list[Path]:
    groups = [*input_files(study).values(), files_of_predictions(study)]
    known = [path for paths in groups for path in paths]
    others = [path for path in study.paths() if not any(f.is_relative_to(path) for f in known)]
    return list(dict.fromkeys([*known, *(file for path in others for file in _files_in(path))]))


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Paths are relative to the study file.")
    found = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
    return [file for file in found if file.is_file()]


def files_of_predictions(study: Study) -> list[Path]:
    paths = [model.predictions for model in study.models if isinstance(model, FileModel)]
    for path in paths:
        if not path.exists():
            raise InputError(
                f"{path} does not exist. Check `predictions` in the study's models, which is "
                "relative to the study file."
            )
    return [file for path in paths for file in expand(path, "models")]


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
    return settings_digest(study, RESULT_KEYS)


def file_names(study: Study, files: Sequence[Path]) -> list[str]:
    """The files' names below their common folder, and those of the study's folders that hold them.

    A name can be data: a ticker, or the feature of a wide file. Where the files lie is not.
    """
    folders = {file.parent for file in files}
    named = [p.name for p in study.paths() if any(f.is_relative_to(p) for f in folders)]
    shared = len(os.path.commonprefix([folder.parts for folder in folders]))  # noqa: RUF071
    return [*named, *("/".join(file.parts[shared:]) for file in files)]


def _names_in_results(study: Study) -> list[str]:
    """The names of the files that may give theirs to a firm or a feature."""
    prices, panel = study.prices, study.panel
    tickers = price_files(study) if prices and not prices.entity else []
    wide = [j.path for j in panel.join if not j.name and j.layout == "wide"]
    return [path.name for path in (*tickers, *wide, *[panel.path] * (panel.layout == "wide"))]


def study_identity(study: Study, sources: Sources) -> dict[str, str]:
    """Digests of those settings, and of the input files."""
    data = sources.digest(all_files(study))
    if names := _names_in_results(study):
        data = value_digest([data, names])
    return {"settings_digest": results_digest(study), "data_digest": data}
