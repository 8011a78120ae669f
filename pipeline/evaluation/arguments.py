"""Checking and reading the frame that a notebook passes in."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from panelgrove.errors import InputError, suggestion


def column(frame: pl.DataFrame, name: str) -> pl.Series:
    """The column of exactly this name: no name is read as a pattern."""
    found = frame.get_column(name, default=None)
    if found is None:
        hint = suggestion(name, frame.columns, f"It has {frame.columns[:10]}.")
        raise InputError(f"The frame has no column '{name}'. {hint}")
    return found


def numeric_column(frame: pl.DataFrame, name: str) -> pl.Series:
    found = column(frame, name)
    if not (found.dtype.is_numeric() or found.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"Column '{name}' holds {found.dtype}. Convert it to numbers.")
    return found if found.dtype.is_float() else found.cast(pl.Float64)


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
