"""The stored columns: the keys of rows, how messages show them, and the features' names."""

from collections.abc import Iterable

import polars as pl

KEYS = ["timestamp", "symbol"]
"""The stored columns that identify a row: its period and its firm."""
FEATURE_PREFIX = "feature:"
"""Stored panels prefix their features, so that a feature may be called `size` or `label`."""
_EXAMPLES = 3


def keys_of(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(name for name in KEYS if name in frame.columns)


def counted(rows: pl.DataFrame, noun: str = "row") -> str:
    """Such as "2 rows (2020-01-31 A; 2020-01-31 B)", with the earliest keys as examples."""
    keys = keys_of(rows)
    earliest = keys.unique().sort(keys.columns, nulls_last=True).head(_EXAMPLES).rows()
    shown = "; ".join(" ".join(str(part or "<empty>") for part in key) for key in earliest)
    more = "; ..." if len(rows) > _EXAMPLES else ""
    return f"{len(rows):,} {noun}{'' if len(rows) == 1 else 's'} ({shown}{more})"


def feature_column(feature: str) -> str:
    return FEATURE_PREFIX + feature


def feature_names(columns: Iterable[str]) -> list[str]:
    """The features among a stored panel's columns, under the user's names."""
    return [c.removeprefix(FEATURE_PREFIX) for c in columns if c.startswith(FEATURE_PREFIX)]
