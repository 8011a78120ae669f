"""A results folder as its last run left it: the published tables, and the settings behind them."""

import html
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from panelgrove.cache.digest import bytes_digest
from panelgrove.cache.manifest import NOTICE, read_manifest, table_file
from panelgrove.errors import InputError

SETTINGS_FILE = "study_settings.csv"
_ON_THE_PAGE = re.compile(r'<pre id="settings">(.*?)</pre>', re.DOTALL)


def flat_settings(settings: dict[Any, Any], prefix: str = "") -> dict[str, str]:
    """Each setting's value as JSON, under its dotted key. Files are given by name alone."""
    flat: dict[str, str] = {}
    for key, value in settings.items():
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            value = dict(enumerate(value, 1))
        if isinstance(value, dict) and value:
            flat |= flat_settings(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = json.dumps(value, default=_as_text, ensure_ascii=False)
    return flat


def _as_text(value: object) -> str:
    return value.name if isinstance(value, Path) else str(value)


class FinishedStudy:
    """A results folder, opened for reading. A file is read only as the manifest lists it."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        manifest = read_manifest(self.folder) if self.folder.is_dir() else {}
        if not manifest:
            raise InputError(
                f"{self.folder} holds no results. Give a results folder, which has "
                "tables/manifest.json; `panelgrove run` makes one."
            )
        if (self.folder / NOTICE).exists():
            raise InputError(f"{self.folder} is being written, or its run stopped. Run it again.")
        self._checksums = {name: about["checksum"] for name, about in manifest["files"].items()}
        self.files: list[str] = list(self._checksums)
        self.data_digest: str = manifest["data_digest"]

    def table(self, name: str) -> pl.DataFrame | None:
        """None if the last run did not publish it."""
        if table_file(name) not in self.files:
            return None
        return pl.read_parquet(self._read(table_file(name)))

    def settings(self) -> dict[str, str]:
        """As `flat_settings` gives them, or none. Version 0.1.0 kept them on its page alone."""
        present = [name for name in self.files if (self.folder / name).exists()]
        if SETTINGS_FILE in present:
            return dict(pl.read_csv(self._read(SETTINGS_FILE), infer_schema=False).iter_rows())
        page = self._read("report.html").decode() if "report.html" in present else ""
        if found := _ON_THE_PAGE.search(page):
            with suppress(AttributeError, yaml.YAMLError):
                settings = flat_settings(yaml.safe_load(html.unescape(found[1])))
                return {k: value for k, value in settings.items() if k not in ("name", "stages")}
        return {}

    def _read(self, name: str) -> bytes:
        path, remedy = self.folder / name, "Run its study again to restore it."
        try:
            data = path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {path}. {remedy}") from error
        if bytes_digest(data) != self._checksums[name]:
            raise InputError(f"{path} was edited or damaged after it was published. {remedy}")
        return data
