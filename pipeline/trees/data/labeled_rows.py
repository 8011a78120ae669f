"""Labelled rows in date order: what a tree is fitted on, or scored on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from panelgrove.errors import InputError
from panelgrove.panel.frames import Frame, row_values
from panelgrove.trees.data.columns import Columns, firm_numbering, frame_columns, periods


@dataclass(frozen=True)
class LabeledRows:
    """The columns, label and weights of the rows that have a label.

    `period` numbers the dates from 0, and `positions` are the rows' places in the input.
    `firms` numbers each row's firm from 0. It is a call, since only a guarded tree needs it.
    """

    column: Columns
    label: np.ndarray
    weights: np.ndarray
    period: np.ndarray | None
    positions: np.ndarray
    dates: Any = None
    firms: Callable[[], np.ndarray] | None = None


def read_labeled_rows(
    frame: Frame,
    label: Any,
    names: Iterable[str],
    weights: Any = None,
    time_index: Any = None,
    entity_col: str | None = None,
) -> LabeledRows:
    """Rows without a label, or with a weight of zero, are left out."""
    column = frame_columns(frame, names)
    label = row_values(label, frame, "y", "X")
    weights = np.ones(len(label)) if weights is None else row_values(weights, frame, "weights", "X")
    if not (weights[~np.isnan(label)] >= 0).all():
        raise InputError("Some weights are missing or negative. Give every labelled row a weight.")
    period, dates = periods(frame, time_index)
    kept = np.flatnonzero(~np.isnan(label) & (weights > 0))
    if len(kept) == 0:
        raise InputError("No row has both a label and a positive weight. Check y and weights.")
    if period is not None:
        kept = kept[np.argsort(period[kept], kind="stable")]
        period = period[kept]
    as_given = np.array_equal(kept, np.arange(len(label)))
    ordered: Columns = column if as_given else lambda name: column(name)[kept]
    codes = firm_numbering(frame, entity_col)
    firms = None if codes is None else lambda: codes()[kept]
    return LabeledRows(ordered, label[kept], weights[kept], period, kept, dates, firms)
