"""Checking and reading the frame that a notebook passes in."""

from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.ranking import date_chunks, date_starts

BLOCK_CELLS = 1 << 22
"""How many values of a frame are copied and ranked at a time."""


def column(frame: pl.DataFrame, name: str) -> pl.Series:
    """The column of exactly this name: no name is read as a pattern."""
    found = frame.get_column(name, default=None)
    if found is None:
        nearest = get_close_matches(name, frame.columns, n=1)
        hint = f"Did you mean '{nearest[0]}'?" if nearest else f"It has {frame.columns[:10]}."
        raise InputError(f"The frame has no column '{name}'. {hint}")
    return found


def numeric_column(frame: pl.DataFrame, name: str) -> pl.Series:
    found = column(frame, name)
    if not (found.dtype.is_numeric() or found.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"Column '{name}' holds {found.dtype}. Convert it to numbers.")
    return found


def key_column(frame: pl.DataFrame, name: str) -> pl.Series:
    found = column(frame, name)
    if missing := (found.fill_nan(None) if found.dtype.is_float() else found).null_count():
        raise InputError(f"Column '{name}' is missing in {missing:,} rows. Drop or fill them.")
    return found


def feature_list(features: str | Sequence[str]) -> list[str]:
    """The names, sorted."""
    names = [features] if isinstance(features, str) else sorted(features)
    if not names:
        raise InputError("There are no features. Name at least one column.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The feature '{repeated[0]}' is listed twice. List it once.")
    return names


def blocks_of_dates(dates: np.ndarray, columns: int) -> list[slice]:
    """Cut sorted `dates` into runs of whole dates, of about `BLOCK_CELLS` values each."""
    starts = date_starts(dates)
    chunks = date_chunks(starts, BLOCK_CELLS // max(columns, 32))
    return [slice(int(starts[first]), int(starts[stop])) for first, stop in chunks] or [slice(0, 0)]


def take(values: pl.Series, order: pl.Series | None, rows: slice) -> pl.Series:
    """Some rows of a column as Float64, after sorting by `order` if there is one."""
    return (values[rows] if order is None else values.gather(order[rows])).cast(pl.Float64)
