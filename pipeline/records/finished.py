"""A results folder as its last run left it: the published tables, and the settings behind them."""

import html
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
import yaml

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
    """A results folder, opened for reading. Only what the folder's manifest lists is read."""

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
        self.files: list[str] = list(manifest["files"])
        self.data_digest: str = manifest["data_digest"]

    def table(self, name: str) -> pl.DataFrame | None:
        """None if the last run did not publish it."""
        if table_file(name) not in self.files:
            return None
        path = self.folder / table_file(name)
        try:
            return pl.read_parquet(path, glob=False)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"Cannot read {path}. Run its study again to restore it.") from error

    def settings(self) -> dict[str, str]:
        """As `flat_settings` gives them, or none. Version 0.1.0 kept them on its page alone."""
        damage = (OSError, ValueError, AttributeError, yaml.YAMLError, pl.exceptions.PolarsError)
        with suppress(*damage):
            if SETTINGS_FILE in self.files:
                data = (self.folder / SETTINGS_FILE).read_bytes()
                return dict(pl.read_csv(data, infer_schema=False).iter_rows())
        with suppress(*damage):
            page = (self.folder / "report.html").read_text(encoding="utf-8")
            if "report.html" in self.files and (found := _ON_THE_PAGE.search(page)):
                settings = flat_settings(yaml.safe_load(html.unescape(found[1])))
                return {key: value for key, value in settings.items() if key != "name"}
        return {}
