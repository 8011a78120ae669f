"""Reading the columns, labels, weights and dates that a caller passes, and refusing bad ones."""

from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame, refuse_unordered_text

Columns: TypeAlias = Callable[[str], np.ndarray]
"""Gives a column by name, as finite float64. It may build the column on each call."""

DEFAULT_DATE = "date"


def _check_frame(frame: object) -> None:
    if not isinstance(frame, pl.DataFrame | pd.DataFrame):
        raise InputError(f"X is a {type(frame).__name__}. Pass a pandas or Polars DataFrame.")


def has_column(frame: Frame, name: str) -> bool:
    return name in frame.columns or (isinstance(frame, pd.DataFrame) and name in frame.index.names)


def series(frame: Frame, name: str) -> Any:
    """A column of `frame`, or a level of its pandas index."""
    _check_frame(frame)
    if not has_column(frame, name):
        raise InputError(f"X has no column '{name}'. Add it, or name another.")
    if isinstance(frame, pl.DataFrame):
        return frame.get_column(name)
    found = frame[name] if name in frame.columns else frame.index.get_level_values(name)
    if found.ndim > 1:
        raise InputError(f"X has two columns called '{name}'. Rename one.")
    return found


def numeric_columns(frame: Frame) -> list[str]:
    _check_frame(frame)
    if isinstance(frame, pl.DataFrame):
        return [s.name for s in frame if s.dtype.is_numeric() or s.dtype == pl.Boolean]
    return [name for name, kind in frame.dtypes.items() if pd.api.types.is_numeric_dtype(kind)]


def floats(values: Any, what: str) -> np.ndarray:
    """`values` as float64, with NaN where one is missing."""
    try:
        if isinstance(values, pl.Series):
            return values.cast(pl.Float64).to_numpy()
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{what} is not numeric. Convert it, or leave it out.") from error


def frame_columns(frame: Frame, names: Iterable[str]) -> Columns:
    columns = {name: floats(series(frame, name), f"Column '{name}'") for name in set(names)}
    for name, values in columns.items():
        if not np.isfinite(values).all():
            raise InputError(
                f"Column '{name}' has missing or infinite values. Prepare X with DataHandler."
            )
    return columns.__getitem__


def check_aligned(values: Any, frame: Frame, what: str) -> None:
    if np.shape(values) != (len(frame),):
        raise InputError(
            f"{what} has shape {np.shape(values)} and X has {len(frame)} rows. "
            "Give one value for each row."
        )
    indexed = isinstance(values, pd.Series) and isinstance(frame, pd.DataFrame)
    if indexed and not values.index.equals(frame.index):  # type: ignore[union-attr]
        raise InputError(f"{what} and X have different indexes. Reindex {what} like X.")


def vector(values: Any, frame: Frame, what: str) -> np.ndarray:
    """One number for each row of `frame`. Missing values are NaN."""
    check_aligned(values, frame, what)
    numbers = floats(values, what)
    if np.isinf(numbers).any():
        raise InputError(f"{what} has infinite values. Make them missing, or correct them.")
    return numbers


def key_codes(values: Any, what: str) -> tuple[np.ndarray, Any]:
    """Number the distinct `values` in order. Returns each row's number, and the values."""
    keys = values.to_numpy() if isinstance(values, pl.Series) else values
    if isinstance(getattr(keys, "dtype", None), pd.CategoricalDtype):
        keys = np.asarray(keys)  # Categories sort in their own order, which need not be time's.
    codes, distinct = pd.factorize(pd.Index(keys), sort=True)
    if (codes < 0).any():
        raise InputError(f"{what} is missing in some rows. Drop those rows, or fill it in.")
    return codes, distinct


def date_codes(values: Any, what: str) -> tuple[np.ndarray, Any]:
    codes, dates = key_codes(values, what)
    refuse_unordered_text(dates, what)
    return codes, dates


def periods(frame: Frame, time_index: Any) -> tuple[np.ndarray | None, Any]:
    """Each row's date, numbered from 0, and the dates. Both are None when there are no dates."""
    if time_index is None:
        if not has_column(frame, DEFAULT_DATE):
            return None, None
        time_index = DEFAULT_DATE
    if isinstance(time_index, str):
        time_index = series(frame, time_index)
    check_aligned(time_index, frame, "time_index")
    return date_codes(time_index, "The date")


def need_dates(period: np.ndarray | None, who: str, otherwise: str = "") -> np.ndarray:
    if period is None:
        raise InputError(
            f"{who} needs each row's date. Give X a '{DEFAULT_DATE}' column or name the one "
            f"that it has{otherwise}."
        )
    return period


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False
) -> None:
    if not isinstance(value, Integral if whole else Real) or not low <= float(value) <= high:
        kind = "a whole number" if whole else "a number"
        bounds = f"from {low} to {high}" if high < np.inf else f"of at least {low}"
        raise InputError(f"{name} is {value!r}. Use {kind} {bounds}.")


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    if value not in (choices := tuple(choices)):
        raise InputError(f"{name} is {value!r}. Use one of: {', '.join(choices)}.")
