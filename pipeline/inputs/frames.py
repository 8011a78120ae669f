"""Frames come in as Polars or pandas, and go back as the kind that came in."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from panelgrove.errors import InputError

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


def refuse_unordered_text(dates: Iterable[object], what: str) -> None:
    """Dates are put in order by sorting. Text sorts as time does only if it is year first."""
    typed = [date for date in dates if isinstance(date, str)]
    forms = {re.sub(r"\d", "0", date) for date in typed}
    if len(forms) > 1 or any(not re.fullmatch(r"0000[-/.:0 TQqMmZ+]*", form) for form in forms):
        raise InputError(
            f"{what} is text, such as '{typed[0]}', whose order need not be time's. "
            "Convert it to dates."
        )
