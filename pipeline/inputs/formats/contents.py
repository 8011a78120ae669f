"""What every file format is reduced to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Contents:
    """A file's column names and types, and a way to read its columns."""

    names: list[str]
    dtypes: list[pl.DataType]
    batches: Callable[[Sequence[int], int], Iterator[list[pl.Series]]]
    """Given column positions and a wish for rows per batch, those columns in the file's order."""
    decimal_comma: bool = False
    header_remedy: str = ""
    """What to set if `names` are not the file's column names."""
    notes: list[str] = field(default_factory=list)
    """What was left out or converted. Reading a pass of `batches` may add to them."""
    folder_columns: Sequence[str] = ()
    """The columns that come from the names of subfolders."""


def cells_of(array: Any) -> pl.Series:
    """Named plainly, since Polars reads some names as patterns."""
    return pl.Series("cells", array)


def in_memory(names: list[str], columns: list[pl.Series]) -> Contents:
    def batches(positions: Sequence[int], rows: int) -> Iterator[list[pl.Series]]:
        for start in range(0, len(columns[0]), rows):
            yield [columns[position].slice(start, rows) for position in positions]

    return Contents(names, [column.dtype for column in columns], batches)
