"""The files that a study reads."""

from collections.abc import Iterator
from pathlib import Path

from panelgrove.errors import InputError
from panelgrove.study import Study

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
_CODECS = (".gzip", ".gz", ".snappy", ".zstd", ".zst", ".brotli", ".lz4")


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
    """pandas' examples add the codec to the suffix, though it is inside the file."""
    name = path.with_suffix("") if path.suffix.lower() in _CODECS else path
    return name.suffix.lower() in PARQUET_SUFFIXES


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Follows links, to each folder once."""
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


def panel_files(study: Study) -> list[Path]:
    return expand(study.panel.path, "panel")


def label_files(study: Study) -> list[Path]:
    return panel_files(study) if study.label.path is None else expand(study.label.path, "label")


def market_files(study: Study) -> list[Path]:
    if study.market is None:
        return []
    files = expand(study.market.path, "market")
    if study.market.volatility_file is not None:
        files += expand(study.market.volatility_file.path, "market.volatility_file")
    return files


def input_files(study: Study) -> dict[str, list[Path]]:
    """The files behind "panel", "label" and "market" (none, if the study has no market)."""
    return {"panel": panel_files(study), "label": label_files(study), "market": market_files(study)}
