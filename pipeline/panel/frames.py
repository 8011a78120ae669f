"""Reading a user's Polars or pandas frame, and refusing one that cannot be used.

Results go back as the kind of frame that came in. `what` and `owner` are how a message names the
values or the frame, such as "y" or "X". pandas is imported only once it is needed.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.panel.zones import true_zone

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pl.DataFrame | pd.DataFrame"

_FRAME = "The frame"


def check_frame(frame: object, owner: str = _FRAME) -> None:
    if not (isinstance(frame, pl.DataFrame) or _is_pandas(frame, "DataFrame")):
        raise InputError(f"{owner} is a {type(frame).__name__}. Pass a pandas or Polars DataFrame.")


def to_polars(frame: Frame, owner: str = _FRAME) -> pl.DataFrame:
    """Return `frame` as Polars. The named levels of a pandas index become columns."""
    check_frame(frame, owner)
    if isinstance(frame, pl.DataFrame):
        return frame
    for name in frame.columns[frame.columns.duplicated()]:
        raise _two_columns(name, owner)
    levels = _index_columns(frame)
    return pl.from_pandas(frame.reset_index(levels) if levels else frame)


def like(result: pl.DataFrame, original: object) -> Any:
    """Return `result` as pandas if `original` is a pandas frame, and otherwise as it is."""
    return result.to_pandas() if _is_pandas(original, "DataFrame") else result


def column_names(frame: Frame, owner: str = _FRAME) -> list[str]:
    """The frame's columns, and the named levels of a pandas index."""
    check_frame(frame, owner)
    return [*frame.columns, *([] if isinstance(frame, pl.DataFrame) else _index_columns(frame))]


def numeric_column_names(frame: Frame, owner: str = _FRAME) -> list[str]:
    """The columns of numbers or booleans."""
    check_frame(frame, owner)
    if isinstance(frame, pl.DataFrame):
        return [s.name for s in frame if s.dtype.is_numeric() or s.dtype == pl.Boolean]
    from pandas.api.types import is_numeric_dtype

    return [name for name, dtype in frame.dtypes.items() if is_numeric_dtype(dtype)]


def distinct_names(names: Iterable[str], what: str) -> list[str]:
    """The columns that the argument `what` lists: at least one, and none twice."""
    remedy = "Give a list that names each column once."
    if isinstance(names, str):
        raise InputError(f"{what} is {names!r}. {remedy}")
    if not (listed := list(names)):
        raise InputError(f"There are no {what}. {remedy}")
    for name, count in Counter(listed).items():
        if count > 1:
            raise InputError(f"'{name}' is listed twice in {what}. {remedy}")
    return listed


def feature_list(features: str | Iterable[str]) -> list[str]:
    """One feature or several, in order of name."""
    return sorted(distinct_names([features] if isinstance(features, str) else features, "features"))


def column(frame: Frame, name: str, owner: str = _FRAME) -> Any:
    """The column of exactly this name, as the frame holds it. No name is read as a pattern."""
    check_frame(frame, owner)
    if isinstance(frame, pl.DataFrame):
        found = frame.get_column(name, default=None)
    elif name in frame.columns:
        found = frame[name]
        if found.ndim > 1:
            raise _two_columns(name, owner)
    else:
        found = frame.index.get_level_values(name) if name in _index_columns(frame) else None
    if found is None:
        known = [str(other) for other in column_names(frame)]
        hint = suggestion(str(name), known, f"It has {known[:10]}.")
        raise InputError(f"{owner} has no column '{name}'. {hint}")
    return found


def numeric_column(frame: pl.DataFrame, name: str, owner: str = _FRAME) -> pl.Series:
    """A column as floats. One that is Float32 stays so, and is not copied."""
    found = column(frame, name, owner)
    if not (found.dtype.is_numeric() or found.dtype in (pl.Boolean, pl.Null)):
        raise InputError(
            f"Column '{name}' holds {found.dtype}, which is not numeric. Convert it to numbers."
        )
    return found if found.dtype.is_float() else found.cast(pl.Float64)


def key_column(frame: pl.DataFrame, name: str, owner: str = _FRAME) -> pl.Series:
    """A column that has a value in every row."""
    found = column(frame, name, owner)
    missing = (found.fill_nan(None) if found.dtype.is_float() else found).null_count()
    _refuse_missing_keys(missing, f"Column '{name}'")
    return found


def date_column(frame: pl.DataFrame, name: str, owner: str = _FRAME) -> pl.Series:
    """A key column of dates or times, as days."""
    found = key_column(frame, name, owner)
    if found.dtype not in (pl.Date, pl.Datetime):
        raise InputError(
            f"Column '{name}' holds {found.dtype}, and each value must be a date. "
            "Convert it to dates."
        )
    if zone := true_zone(found):
        raise InputError(
            f"Column '{name}' has stamps late in the day, on Sundays and not on Fridays, so its "
            f"rows would be a day early. Convert it to the exchange's zone, probably {zone}."
        )
    return found.dt.date()


def time_series(
    frame: Frame, owner: str, columns: Sequence[str] = (), per: Sequence[str] = ()
) -> pl.DataFrame:
    """`frame` in date order, with `columns` present and one row per timestamp (and `per`)."""
    table, keys = to_polars(frame, owner), [*per, "timestamp"]
    if absent := [name for name in (*keys, *columns) if name not in table.columns]:
        raise InputError(f"{owner} lacks {', '.join(absent)}. It has {', '.join(table.columns)}.")
    try:
        table = table.with_columns(date_column(table, "timestamp")).sort(keys)
    except InputError as error:
        raise InputError(f"{owner} cannot be put in date order. {error}") from error
    repeated = table.select(keys).is_duplicated()
    if repeated.any():
        example = ", ".join(map(str, table.filter(repeated).select(keys).row(0)))
        raise InputError(f"{owner} has more than one row for {example}. Keep one.")
    return table


def as_floats(values: Any, what: str) -> np.ndarray:
    """Any series or array as float64, with NaN where a value is missing."""
    try:
        if isinstance(values, pl.Series):
            return values.cast(pl.Float64).to_numpy()
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{what} is not numeric. Convert it, or leave it out.") from error


def float_column(frame: Frame, name: str, owner: str = _FRAME) -> np.ndarray:
    """A column as float64, with NaN where a value is missing."""
    return as_floats(column(frame, name, owner), f"Column '{name}'")


def row_values(values: Any, frame: Frame, what: str, owner: str = _FRAME) -> np.ndarray:
    """A finite number or NaN for each row of `frame`, such as its labels or weights."""
    check_aligned(values, frame, what, owner)
    numbers = as_floats(values, what)
    refuse_infinite(numbers, what)
    return numbers


def check_aligned(values: Any, frame: Any, what: str, owner: str = _FRAME) -> None:
    """Refuse `values` unless there is one for each row of `frame`, under the same index."""
    if np.shape(values) != (len(frame),):
        raise InputError(
            f"{what} has shape {np.shape(values)} and {owner} has {len(frame)} rows. "
            "Give one value for each row."
        )
    indexed = _is_pandas(values, "Series") and _is_pandas(frame, "DataFrame")
    if indexed and not values.index.equals(frame.index):
        raise InputError(f"{what} and {owner} have different indexes. Reindex {what} like {owner}.")


def key_codes(values: Any, what: str) -> tuple[np.ndarray, Any]:
    """Each row's place among the sorted distinct `values`, and those values as a pandas index."""
    import pandas as pd

    keys = values.to_numpy() if isinstance(values, pl.Series) else values
    if isinstance(getattr(keys, "dtype", None), pd.CategoricalDtype):
        keys = np.asarray(keys)  # Categories sort in their own order, which need not be time's.
    codes, distinct = pd.factorize(pd.Index(keys), sort=True)
    _refuse_missing_keys(np.count_nonzero(codes < 0), what)
    return codes, distinct


def date_codes(values: Any, what: str) -> tuple[np.ndarray, Any]:
    """`key_codes` for dates of any type that sorts as time does."""
    codes, dates = key_codes(values, what)
    refuse_unordered_text(dates, what)
    return codes, dates


def refuse_infinite(values: np.ndarray | pl.Series, what: str) -> None:
    infinite = values.is_infinite() if isinstance(values, pl.Series) else np.isinf(values)
    if infinite.any():
        raise InputError(
            f"{what} is infinite in {infinite.sum():,} rows. Correct them, or make them missing."
        )


def refuse_unordered_text(dates: Iterable[object], what: str) -> None:
    """Dates are put in order by sorting. Text sorts as time does only if it is year first."""
    typed = [date for date in dates if isinstance(date, str)]
    forms = {re.sub(r"\d", "0", date) for date in typed}
    if len(forms) > 1 or any(not re.fullmatch(r"0000[-/.:0 TQqMmZ+]*", form) for form in forms):
        raise InputError(
            f"{what} is text, such as '{typed[0]}', whose order need not be time's. "
            "Convert it to dates."
        )


def _is_pandas(value: object, kind: str) -> bool:
    """Nothing can be a pandas object before pandas is imported."""
    return isinstance(value, getattr(sys.modules.get("pandas"), kind, ()))


def _index_columns(frame: "pd.DataFrame") -> list[str]:
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def _two_columns(name: object, owner: str) -> InputError:
    return InputError(f"{owner} has two columns called '{name}'. Rename one.")


def _refuse_missing_keys(rows: int | np.integer, what: str) -> None:
    if rows:
        raise InputError(f"{what} is missing in {rows:,} rows. Drop or fill them.")
