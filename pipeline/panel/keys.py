"""Rows' keys, as messages show them."""

import polars as pl

_EXAMPLES = 3


def keys_of(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(name for name in ("timestamp", "symbol") if name in frame.columns)


def counted(rows: pl.DataFrame, noun: str = "row") -> str:
    """Such as "2 rows (2020-01-31 A; 2020-01-31 B)", with the earliest keys as examples."""
    keys = keys_of(rows)
    earliest = keys.unique().sort(keys.columns, nulls_last=True).head(_EXAMPLES).rows()
    shown = "; ".join(" ".join(str(part or "<empty>") for part in key) for key in earliest)
    more = "; ..." if len(rows) > _EXAMPLES else ""
    return f"{len(rows):,} {noun}{'' if len(rows) == 1 else 's'} ({shown}{more})"
