"""The training rows as the frontier model reads them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.models.frontier.terms import Scale, standardize
from panelgrove.numerics.arithmetic import ratio
from panelgrove.panel.ranking import date_starts
from panelgrove.trees.data.labeled_rows import LabeledRows

_CACHED_COLUMNS = 64
"""A wider panel's columns are built again when needed, so that it is never held twice."""
_WIDEST_DATE = 3
"""No date's returns count as more than this many times as dispersed as the median date's."""


@dataclass(frozen=True)
class Window:
    """Labelled rows in date order. Date t has rows `starts[t]` to `starts[t + 1]`.

    Parameters
    ----------
    z
        Gives a feature's standardised ranks, as float32.
    label
        The label less its date's mean, over its date's number of rows. Summed over a date, a
        term times this is the return of that term's portfolio.
    dispersion
        Each date's raw return per unit of label, beside the median date's.
    keys
        Each row's period, and its firm if firms are known.
    states, scales
        Each date-level input that varies: its standardised value by date, and how that was made.
    """

    features: list[str]
    z: Callable[[str], np.ndarray]
    label: np.ndarray
    starts: np.ndarray
    dispersion: np.ndarray
    keys: pl.DataFrame
    states: dict[str, np.ndarray]
    scales: dict[str, Scale]
    horizon: int

    def by_date(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts[:-1]).astype(np.float64)

    @cached_property
    def feature_returns(self) -> np.ndarray:
        """(dates, features)"""
        return np.stack([self.by_date(self.z(name) * self.label) for name in self.features], axis=1)

    def dates_of(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, rows, side="right") - 1

    def with_earlier(self, rows: np.ndarray) -> np.ndarray:
        """(2, pairs): those of `rows` whose firm has a row one horizon earlier, and that row."""
        if "firm" not in self.keys.columns:
            return np.empty((2, 0), dtype=np.int64)
        keys = self.keys.with_row_index("row")
        wanted = keys[rows].with_columns(pl.col("period") - self.horizon)
        pairs = keys.join(wanted, on=["period", "firm"], suffix="_later").sort("row_later")
        return pairs.select("row_later", "row").to_numpy().T.astype(np.int64)


def read_window(
    rows: LabeledRows,
    raw: np.ndarray,
    firms: pl.Series | None,
    features: list[str],
    date_level: list[str],
    horizon: int,
    min_obs: int,
) -> Window:
    """The window of the dates that have `min_obs` rows or more, whose labels differ."""
    assert rows.period is not None
    starts = date_starts(rows.period)
    sizes, firsts = np.diff(starts), starts[:-1]
    varies = np.maximum.reduceat(rows.label, firsts) > np.minimum.reduceat(rows.label, firsts)
    usable = varies & (sizes >= min_obs)
    if not usable.any():
        raise InputError(
            f"The frontier model needs a training date with {min_obs} labelled rows whose labels "
            "differ. Give it more firms, or lower min_obs."
        )
    keys = pl.DataFrame({"period": rows.period} | ({} if firms is None else {"firm": firms}))
    kept: slice | np.ndarray = slice(None)
    if not usable.all():
        kept = np.flatnonzero(np.repeat(usable, sizes))
    sizes, firsts = sizes[usable], firsts[usable]
    starts = np.concatenate([[0], sizes.cumsum()])

    label = rows.label[kept]
    label = label - np.repeat(np.add.reduceat(label, starts[:-1]) / sizes, sizes)
    moved, squares = (np.add.reduceat(label * side, starts[:-1]) for side in (raw[kept], label))
    slope = np.abs(ratio(moved, squares, 0.0))
    dispersion = ratio(slope, np.median(slope), 1.0).clip(max=_WIDEST_DATE)

    levels = {name: rows.column(name)[firsts] for name in sorted(date_level)}
    scales = {
        name: Scale(*(float(take(values)) for take in (np.mean, np.std, np.min, np.max)))
        for name, values in levels.items()
        if np.ptp(values) > 0
    }

    @lru_cache(_CACHED_COLUMNS)
    def z(name: str) -> np.ndarray:
        return standardize(rows.column(name)[kept].astype(np.float32))

    states = {name: scale.standardize(levels[name]) for name, scale in scales.items()}
    label = (label / np.repeat(sizes, sizes)).astype(np.float32)
    return Window(
        sorted(features), z, label, starts, dispersion, keys[kept], states, scales, horizon
    )
