"""The keys of rows, and how messages show them."""

import polars as pl

KEYS = ["timestamp", "symbol"]
"""The stored columns that identify a row: its period and its firm."""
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
