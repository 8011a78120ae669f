"""How large a study may be, and how much of it fits in this machine's memory at once."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from os.path import commonpath
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from panelgrove.errors import InputError
from panelgrove.inputs.files import FEATHER_SUFFIXES, is_parquet
from panelgrove.inputs.formats.contents import DAMAGE, decompressed
from panelgrove.numerics.machine import memory
from panelgrove.study import Study

MAX_ROWS = 200_000_000
MAX_FEATURES = 2_000
BLOCK_CELLS = 4_000_000
"""Rows times features in a block of dates."""

# Measured peaks, rounded up.
BYTES_PER_KEY = 300
BYTES_PER_WINDOW_CELL = 14
BYTES_PER_DATED_PAIR = 12
BYTES_PER_BAR = 50
"""A lower bound, unlike the others: what a file of closes alone needs."""


def fold_bytes(rows: int, features: int) -> int:
    """What fitting one fold takes, if every feature is a regressor."""
    return BYTES_PER_WINDOW_CELL * rows * features


def folds_at_once(rows: int, features: int) -> int:
    """How many folds fit in an eighth of the memory. One that runs alone uses every thread."""
    return max(1, memory() // 8 // fold_bytes(rows, features))


def require_room_for_keys(
    files: Sequence[Path], bytes_each: int = BYTES_PER_KEY, per_row: int = 1
) -> None:
    """Refuse the files of one table if they have too many rows, before a row is parsed.

    A row of a wide file counts `per_row` times.
    """
    rows = 0
    for file in files:
        # The reader explains a damaged file.
        with suppress(*DAMAGE):
            for count in _row_counts(file):
                if (rows := rows + count * per_row) > MAX_ROWS:
                    break
        if rows > MAX_ROWS:
            break
    if files:
        _require_rows(rows, Path(commonpath(files)), bytes_each)


def _row_counts(file: Path) -> Iterator[int]:
    """Counts that add up to the file's rows. Workbooks, SAS and Stata files give none."""
    if is_parquet(file):
        yield pq.read_metadata(file).num_rows
    elif file.suffix.lower() in FEATHER_SUFFIXES:
        yield pl.scan_ipc(file, glob=False).select(pl.len()).collect().item()
    elif not re.search(r"\.(xls.?|ods|dta|sas7bdat)\b", file.name, re.IGNORECASE):
        yield -1  # The header.
        with decompressed(file) as stream:
            while chunk := stream.read(1 << 22):
                yield chunk.count(b"\n")


def require_capacity(keys: pl.DataFrame, features: int, study: Study) -> None:
    """Refuse, from the keys alone, a study that is past a limit or cannot fit in memory."""
    _require_rows(keys.height, study.panel.path)
    if features > MAX_FEATURES:
        raise InputError(
            f"{study.panel.path} has {features:,} features, and the limit is {MAX_FEATURES:,}. "
            "Narrow them with panel.features or panel.exclude."
        )
    needed = BYTES_PER_DATED_PAIR * keys["timestamp"].n_unique() * features**2 // 2
    if study.compute.scheduler is None:
        needed = max(needed, fold_bytes(_window_rows(keys, study), features))
    _require_memory(
        needed,
        "Use fewer features (panel.features), fewer firms (panel.sample_firms) or a shorter "
        "training window (folds.train).",
    )


def _require_rows(rows: int, path: Path, bytes_each: int = BYTES_PER_KEY) -> None:
    remedy = "Keep fewer firms or dates in the file."
    if rows > MAX_ROWS:
        raise InputError(
            f"{path} has at least {rows:,} rows, and the limit is {MAX_ROWS:,}. {remedy}"
        )
    _require_memory(bytes_each * rows, f"{path} has {rows:,} rows. {remedy}")


def _require_memory(needed: int, remedy: str) -> None:
    if needed > memory():
        raise InputError(
            f"This study needs about {needed / 1e9:,.1f} GB of memory, and this process may use "
            f"{memory() / 1e9:,.1f} GB. {remedy}"
        )


def _window_rows(keys: pl.DataFrame, study: Study) -> int:
    """The rows of the largest window that a fold could have."""
    counts = keys.group_by("timestamp").len().sort("timestamp")["len"].cast(pl.Int64)
    counts = counts.clip(upper_bound=study.panel.sample_firms or MAX_ROWS)
    train = len(counts) if study.folds.train == "expanding" else study.folds.train
    window = train + study.gap + study.folds.validation
    return int(counts.rolling_sum(window, min_samples=1).to_numpy().max(initial=0))
