"""Frames come in as Polars or pandas, and go back as the kind that came in."""

from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pl.DataFrame | pd.DataFrame"


def to_polars(frame: Frame) -> pl.DataFrame:
    """Return `frame` as Polars. The named levels of a pandas index become columns."""
    if isinstance(frame, pl.DataFrame):
        return frame
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return pl.from_pandas(frame.reset_index(levels) if levels else frame)


def like(result: pl.DataFrame, original: object) -> Any:
    """Return `result` as the kind of frame that `original` is."""
    return result if isinstance(original, pl.DataFrame) else result.to_pandas()
