"""Regrouping a stream of rows in any order into blocks of whole dates, in bounded memory."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import polars as pl


def assign_blocks(timestamps: pl.Series, max_rows: int) -> np.ndarray:
    """Each row's block: as many whole dates as fit in `max_rows`, and at least one."""
    dates = timestamps.alias("date").value_counts(name="rows").sort("date", nulls_last=True)
    numbers, block, held = [], 0, 0
    for rows in dates["rows"]:
        if held and held + rows > max_rows:
            block, held = block + 1, 0
        held += rows
        numbers.append(block)
    return timestamps.replace_strict(dates["date"], numbers, return_dtype=pl.Int32).to_numpy()


def regroup(
    batches: Iterable[pl.DataFrame], block_of_row: np.ndarray, scratch: Path
) -> Iterator[pl.DataFrame]:
    """Yield each block as soon as its last row has come. Rows of later blocks wait on disk."""
    awaited = np.bincount(block_of_row)
    spilled: dict[int, list[tuple[int, int]]] = defaultdict(list)
    held: list[pl.DataFrame] = []
    current = 0
    scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=scratch) as disk:
        for block, piece in _pieces(batches, block_of_row):
            awaited[block] -= len(piece)
            if block == current:
                held.append(piece)
            else:
                offset = disk.seek(0, 2)
                size = disk.write(piece.write_ipc(None, compression="uncompressed").getbuffer())
                spilled[block].append((offset, size))
            while current < len(awaited) and awaited[current] == 0:
                for offset, size in spilled.pop(current, ()):
                    disk.seek(offset)
                    held.append(pl.read_ipc(disk.read(size)))
                held, current = [pl.concat(held, rechunk=False)], current + 1
                yield held.pop()


def _pieces(
    batches: Iterable[pl.DataFrame], block_of_row: np.ndarray
) -> Iterator[tuple[int, pl.DataFrame]]:
    in_order = (block_of_row[1:] >= block_of_row[:-1]).all()
    done = 0
    for batch in batches:
        blocks = block_of_row[done : done + len(batch)]
        done += len(batch)
        order, sizes = np.argsort(blocks, kind="stable"), np.bincount(blocks)
        for block in np.flatnonzero(sizes):
            start, rows = sizes[:block].sum(), sizes[block]
            # A slice keeps its whole batch in memory, which only a file in date order can afford.
            piece = batch.slice(start, rows) if in_order else batch[order[start : start + rows]]
            yield int(block), piece
