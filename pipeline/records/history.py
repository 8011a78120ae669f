"""What a results folder keeps for good: each published ledger, and each opening's scores."""

import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from panelgrove.cache.durable import write_durably
from panelgrove.cache.entry import parquet_bytes
from panelgrove.errors import InputError

_LEDGER = re.compile(r"\d{5}-[0-9a-f]{32}\.parquet")
_OPENING = re.compile(r"\d{5}-opening-\d+")
_TABLE = re.compile(r"\w+\.parquet")


def history_folder(results: Path, study_name: str) -> Path:
    """A study's history goes by the study file's name, as the holdout record does."""
    return results / "history" / study_name


class History:
    """The ledgers that a study has published, and the scores of each opening of its holdout.

    Anything else in its folders, such as a copy or a note, is left alone.
    """

    def __init__(self, results: Path, study_name: str) -> None:
        self.ledgers = history_folder(results, study_name) / "ledgers"
        self.openings = history_folder(results, study_name) / "holdout"

    def add_ledger(self, ledger: pl.DataFrame, digest: str) -> None:
        """Keep a ledger as NUMBER-DIGEST.parquet, unless it equals the last one."""
        earlier = _named(self.ledgers, _LEDGER)
        if not earlier or not earlier[-1].stem.endswith(digest):
            name = f"{_next_number(earlier)}-{digest}.parquet"
            write_durably(self.ledgers / name, parquet_bytes(ledger))

    def ledger_before(self, digest: str) -> Path | None:
        """The last published ledger that differs from the one with this digest."""
        earlier = _named(self.ledgers, _LEDGER)
        return max((path for path in earlier if not path.stem.endswith(digest)), default=None)

    def add_opening(self, number: int, tables: Mapping[str, pl.DataFrame], scratch: Path) -> None:
        for name, table in tables.items():
            write_durably(scratch / f"{name}.parquet", parquet_bytes(table))
        self.openings.mkdir(parents=True, exist_ok=True)
        place = _next_number(_named(self.openings, _OPENING))
        scratch.rename(self.openings / f"{place}-opening-{number}")

    def last_opening(self) -> dict[str, Path]:
        """The tables of the latest opening that was scored in this folder."""
        folders = [path for path in _named(self.openings, _OPENING) if path.is_dir()]
        files = _named(folders[-1], _TABLE) if folders else []
        return {path.stem: path for path in files if _is_of_an_opening(path)}


def _named(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    return sorted(path for path in folder.glob("*") if pattern.fullmatch(path.name))


def _next_number(earlier: list[Path]) -> str:
    return f"{int(earlier[-1].name[:5]) + 1 if earlier else 1:05d}"


def _is_of_an_opening(path: Path) -> bool:
    """Whether an opening wrote the file. An unreadable one may be, and `read_kept` reports it."""
    try:
        columns = pl.read_parquet_schema(path.read_bytes())
    except (OSError, pl.exceptions.PolarsError):
        return path.name.startswith("holdout_")
    return {"settings_digest", "data_digest"} <= columns.keys()


def read_kept(path: Path) -> pl.DataFrame:
    """Read a file of the history. Unlike the store's files, it cannot be computed again."""
    try:
        return pl.read_parquet(path, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} is damaged. Restore it from a backup, or delete it.") from error
