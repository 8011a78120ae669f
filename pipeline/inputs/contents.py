"""What every file format is reduced to."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Contents:
    names: list[str]
    dtypes: list[pl.DataType]
    batches: Callable[[Sequence[int], int], Iterator[list[pl.Series]]]
    """Given column positions and a wish for rows per batch, those columns in the file's order."""
    decimal_comma: bool = False
    header_remedy: str = ""
    """What to set if `names` are not the file's column names."""


def cells_of(array: Any) -> pl.Series:
    """Named plainly, since Polars reads some names as patterns."""
    return pl.Series("cells", array)
