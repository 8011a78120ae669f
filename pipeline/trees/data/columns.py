"""The feature columns and the dates of the frame that a tree is given."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

from panelgrove.errors import InputError
from panelgrove.panel.frames import (
    Frame,
    check_aligned,
    column,
    column_names,
    date_codes,
    float_column,
    key_codes,
)

Columns: TypeAlias = Callable[[str], np.ndarray]
"""Gives a column by name, as finite float64. It may build the column on each call."""

DEFAULT_DATE = "date"
DEFAULT_ENTITY = "asset_id"


def frame_columns(frame: Frame, names: Iterable[str]) -> Columns:
    columns = {name: float_column(frame, name, "X") for name in set(names)}
    for name, values in columns.items():
        if not np.isfinite(values).all():
            raise InputError(
                f"Column '{name}' has missing or infinite values. Prepare X with DataHandler."
            )
    return columns.__getitem__


def stack_columns(column: Columns, names: Iterable[str]) -> np.ndarray:
    """(rows, names), as a scikit-learn estimator takes them."""
    return np.column_stack([column(name) for name in names])


def periods(frame: Frame, time_index: Any) -> tuple[np.ndarray | None, Any]:
    """Each row's date, numbered from 0, and the dates. Both are None when there are no dates."""
    if time_index is None:
        if DEFAULT_DATE not in column_names(frame, "X"):
            return None, None
        time_index = DEFAULT_DATE
    if isinstance(time_index, str):
        time_index = column(frame, time_index, "X")
    check_aligned(time_index, frame, "time_index", "X")
    return date_codes(time_index, "The date")


def firm_numbering(frame: Frame, entity_col: str | None) -> Callable[[], np.ndarray] | None:
    """What numbers each row's firm when it is called, or None if the frame names no firms."""
    if entity_col is None and DEFAULT_ENTITY not in column_names(frame, "X"):
        return None
    firms = column(frame, entity_col or DEFAULT_ENTITY, "X")
    return lambda: key_codes(firms, "The firm")[0]


def require_dates(period: np.ndarray | None, who: str, otherwise: str = "") -> np.ndarray:
    if period is None:
        raise InputError(
            f"{who} needs each row's date. Give X a '{DEFAULT_DATE}' column or name the one "
            f"that it has{otherwise}."
        )
    return period


def in_unit_interval(values: np.ndarray) -> bool:
    return bool(values.min() >= 0 and values.max() <= 1)


def quantiles(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    """As `np.quantile`, whose selection takes several times as long as a vectorised sort."""
    ordered, place = np.sort(values), points * (len(values) - 1)
    below, above = ordered[np.floor(place).astype(int)], ordered[np.ceil(place).astype(int)]
    return below + (above - below) * (place % 1)
