"""The files that a study reads."""

from collections.abc import Iterator
from pathlib import Path

from panelgrove.errors import InputError
from panelgrove.study import Study

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
FEATHER_SUFFIXES = (".feather", ".arrow", ".ipc", ".ftr")
_CODECS = (".gzip", ".gz", ".snappy", ".zstd", ".zst", ".brotli", ".lz4")
_TABLE_SUFFIXES = (
    *PARQUET_SUFFIXES,
    *(".csv", ".tsv", ".txt", ".xlsx", ".xls", ".feather", ".arrow", ".dta", ".sas7bdat"),
)
_RESULTS_MARK = "*/store/.run.lock"


class MissingFile(InputError):
    def __init__(self, path: Path, section: str) -> None:
        super().__init__(path, section)
        self.path, self.section = path, section

    def __str__(self) -> str:
        return (
            f"{self.path} does not exist. Check {self.section}.path, which is relative to the "
            "study file."
        )


def is_parquet(path: Path) -> bool:
    """Whether the suffix is Parquet's, which pandas' examples follow with the codec."""
    name = path.with_suffix("") if path.suffix.lower() in _CODECS else path
    return name.suffix.lower() in PARQUET_SUFFIXES


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """The files in a folder and below it. Links are followed, to each folder once."""
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "_")):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and path.resolve() not in seen:
            yield from _walk(path, seen)


def expand(path: Path, section: str) -> list[Path]:
    """A file itself, or the Parquet files in a folder, without hidden and temporary ones."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise MissingFile(path, section)
    files = [file for file in _walk(path, set()) if is_parquet(file)]
    if not files:
        raise InputError(f"The folder {path} has no Parquet files. Point {section}.path at a file.")
    return files


def table_name(path: Path) -> str | None:
    """A data file's name without the suffixes of its format, or None if it is no data file."""
    packed = path.suffix.lower() in (*_CODECS, ".bz2", ".xz", ".zip")
    name = path.with_suffix("") if packed else path
    return name.stem if name.suffix.lower() in _TABLE_SUFFIXES else None


def tables_in(path: Path) -> list[Path]:
    """A file itself, or the data files in a folder, without those of a study's results."""
    if not path.is_dir():
        return expand(path, "prices")
    results = {mark.parents[1].resolve() for mark in path.glob(_RESULTS_MARK)}
    return [file for file in _walk(path, results) if table_name(file)]


def price_files(study: Study) -> list[Path]:
    """The files of bars. One that the study reads for another purpose is no ticker's."""
    if study.prices is None:
        return []
    path = study.prices.path
    others = {other for other in study.paths() if not path.is_relative_to(other)}
    if files := [file for file in tables_in(path) if not any(map(file.is_relative_to, others))]:
        return files
    raise InputError(f"The folder {path} has no CSV or other data files. Check prices.path.")


def panel_files(study: Study) -> list[Path]:
    return price_files(study) or expand(study.panel.path, "panel")


def label_files(study: Study) -> list[Path]:
    return panel_files(study) if study.label.path is None else expand(study.label.path, "label")


def market_files(study: Study) -> list[Path]:
    if study.market is None:
        return []
    if study.prices is not None and study.prices.builds(study.market):
        return price_files(study)
    files = expand(study.market.path, "market")
    if study.market.volatility_file is not None:
        files += expand(study.market.volatility_file.path, "market.volatility_file")
    return files


def input_files(study: Study) -> dict[str, list[Path]]:
    """The files behind "panel", "label" and "market" (none, if the study has no market).

    Example:
        >>> [path.name for path in input_files(study)["market"]]
        ['market.parquet']
    """
    return {"panel": panel_files(study), "label": label_files(study), "market": market_files(study)}
