"""A user's frame of raw features, prepared as a study prepares a fold."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.frames import (
    Frame,
    column,
    date_codes,
    feature_list,
    float_column,
    key_codes,
    numeric_column_names,
    row_values,
)
from panelgrove.models.frontier.window import Window, read_window
from panelgrove.models.taming import tame
from panelgrove.panel.ranking import date_starts
from panelgrove.study.models import FitLabel
from panelgrove.trees.data.columns import Columns
from panelgrove.trees.data.labeled_rows import LabeledRows
from panelgrove.trees.preprocessing.cross_sections import (
    CrossSections,
    date_level_fills,
    model_inputs,
)


def frame_inputs(frame: Frame, date: str, fills: Mapping[str, float]) -> Columns:
    """The prepared inputs, in the frame's own order of rows."""
    period = _periods(frame, date)
    order = np.argsort(period, kind="stable")
    by_date, as_given = model_inputs(_sections(frame, period, order), fills), np.argsort(order)
    return lambda name: by_date(name)[as_given]


def frame_window(
    frame: Frame,
    y: Any,
    features: Iterable[str] | None,
    date: str,
    entity: str | None,
    fit_label: FitLabel,
    horizon: int,
    min_obs: int,
) -> tuple[Window, dict[str, float]]:
    """The rows to fit on, and the fills of the date-level features."""
    period = _periods(frame, date)
    raw = row_values(float_column(frame, y, "X") if isinstance(y, str) else y, frame, "y", "X")
    if np.isnan(raw).all():
        raise InputError("No row has a label. Check y.")
    if features is None:
        others = {date, entity, y if isinstance(y, str) else None}
        features = [name for name in numeric_column_names(frame, "X") if name not in others]
    names = feature_list(features)
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"The column {name!r} is not named by text. Rename it.")
        if np.array_equal(float_column(frame, name, "X"), raw, equal_nan=True):
            raise InputError(f"The feature '{name}' is the label. Leave it out of `features`.")

    # One order for any order of the frame, since sums and the sample of rows depend on it.
    if entity is None:
        firms = None
        order = np.lexsort([*(float_column(frame, name, "X") for name in names), raw, period])
    else:
        firms, _ = key_codes(column(frame, entity, "X"), f"Column '{entity}'")
        order = np.lexsort([firms, period])
        if ((np.diff(period[order]) == 0) & (np.diff(firms[order]) == 0)).any():
            raise InputError(f"X has more than one row for some '{entity}' and date. Keep one.")

    sections = _sections(frame, period, order)
    fills = date_level_fills(sections, names)
    if len(fills) == len(names):
        raise InputError(f"No feature differs between the rows of one '{date}'. Add one that does.")
    inputs, kept = model_inputs(sections, fills), np.flatnonzero(~np.isnan(raw[order]))
    places = order[kept]
    raw, period = raw[places], period[places]
    label = raw if len(np.unique(raw)) <= 2 else tame(raw, period, fit_label)
    rows = LabeledRows(lambda name: inputs(name)[kept], label, np.ones(len(kept)), period, places)
    known = None if firms is None else pl.Series(firms[places])
    ranked = [name for name in names if name not in fills]
    return read_window(rows, raw, known, ranked, list(fills), horizon, min_obs), fills


def _periods(frame: Frame, date: str) -> np.ndarray:
    return date_codes(column(frame, date, "X"), f"Column '{date}'")[0]


def _sections(frame: Frame, period: np.ndarray, order: np.ndarray) -> CrossSections:
    starts = date_starts(period[order])
    return CrossSections(lambda name: float_column(frame, name, "X")[order], starts)
