"""What a results folder keeps for good: each published ledger, and each opening's scores."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from panelgrove.cache.durable import write_durably
from panelgrove.cache.entry import parquet_bytes
from panelgrove.errors import InputError


def history_folder(results: Path, study_name: str) -> Path:
    """A study's history goes by the study file's name, as the holdout record does."""
    return results / "history" / study_name


class History:
    """The ledgers that a study has published, and the scores of each opening of its holdout."""

    def __init__(self, results: Path, study_name: str) -> None:
        self.ledgers = history_folder(results, study_name) / "ledgers"
        self.openings = history_folder(results, study_name) / "holdout"

    def add_ledger(self, ledger: pl.DataFrame, digest: str) -> None:
        """Files are named NUMBER-DIGEST.parquet, and a ledger equal to the last is not repeated."""
        earlier = sorted(self.ledgers.glob("*.parquet"))
        if not earlier or not earlier[-1].stem.endswith(digest):
            number = int(earlier[-1].stem.split("-")[0]) + 1 if earlier else 1
            write_durably(self.ledgers / f"{number:05d}-{digest}.parquet", parquet_bytes(ledger))

    def ledger_before(self, digest: str) -> Path | None:
        """The last published ledger that differs from the one with this digest."""
        earlier = self.ledgers.glob("*.parquet")
        return max((path for path in earlier if not path.stem.endswith(digest)), default=None)

    def add_opening(self, number: int, tables: Mapping[str, pl.DataFrame], scratch: Path) -> None:
        for name, table in tables.items():
            write_durably(scratch / f"{name}.parquet", parquet_bytes(table))
        self.openings.mkdir(parents=True, exist_ok=True)
        scratch.rename(self.openings / f"{len(self._openings()) + 1:05d}-opening-{number}")

    def last_opening(self) -> dict[str, Path]:
        """The tables of the latest opening that was scored in this folder."""
        folders = self._openings()
        return (
            {path.stem: path for path in sorted(folders[-1].glob("*.parquet"))} if folders else {}
        )

    def _openings(self) -> list[Path]:
        return sorted(self.openings.glob("*-opening-*"))


def read_kept(path: Path) -> pl.DataFrame:
    """Read a file of the history. Unlike the store's files, it cannot be computed again."""
    try:
        return pl.read_parquet(path, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} is damaged. Restore it from a backup, or delete it.") from error
