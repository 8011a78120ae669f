"""Between long tables, with a row per feature and date, and (dates, features) arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numba import njit
from numpy.typing import DTypeLike

from panelgrove.numerics.arithmetic import ratio


def long_frame(
    features: Sequence[str], dates: pl.Series, columns: Mapping[str, np.ndarray]
) -> pl.DataFrame:
    """A row per date and feature, in that order, from (dates, features) arrays."""
    date, feature = np.indices((len(dates), len(features))).reshape(2, -1)
    return pl.DataFrame(
        {
            "feature": pl.Series(features, dtype=pl.String).gather(feature),
            "timestamp": dates.gather(date),
            **{name: values.ravel() for name, values in columns.items()},
        },
        nan_to_null=True,
    )


def typed_frame(columns: Mapping[str, Any], schema: Mapping[str, Any]) -> pl.DataFrame:
    """A frame with exactly the columns and types of `schema`, and null in place of NaN."""
    return pl.DataFrame({name: columns[name] for name in schema}, schema=schema).fill_nan(None)


@dataclass(frozen=True)
class FeatureGrid:
    """Where the rows of a long table lie among its sorted dates and features."""

    source: pl.DataFrame
    features: list[str]
    dates: np.ndarray
    cells: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, source: pl.DataFrame) -> "FeatureGrid":
        features = source["feature"].unique().sort().to_list()
        feature = source["feature"].cast(pl.Enum(features)).to_physical().to_numpy()
        dates, date = np.unique(source["timestamp"].to_numpy(), return_inverse=True)
        return cls(source, features, dates, (date, feature))

    def __getitem__(self, column: str) -> np.ndarray:
        """A column as (dates, features), NaN where it is missing."""
        values = np.full((len(self.dates), len(self.features)), np.nan)
        values[self.cells] = self.source[column].cast(pl.Float64).to_numpy()
        return values


def packed_frame(dates: pl.Series, arrays: Iterable[np.ndarray]) -> pl.DataFrame:
    """A row per date that holds the date's whole array as bytes, features in order of name."""
    values = pl.Series([array.tobytes() for array in arrays], dtype=pl.Binary)
    return pl.DataFrame({"timestamp": dates, "values": values})


def packed_mean(packed: pl.DataFrame, dtype: DTypeLike, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each element's mean over the dates that have it, and the number of those dates."""
    total, count = np.zeros(size), np.zeros(size, dtype=np.int64)
    for row in packed["timestamp"].arg_sort():
        _add_present(np.frombuffer(packed["values"][row], dtype, size), total, count)
    return ratio(total, count), count


@njit(cache=True, nogil=True)
def _add_present(values: np.ndarray, total: np.ndarray, count: np.ndarray) -> None:
    for at in range(len(values)):
        present = values[at] == values[at]
        total[at] += values[at] if present else 0.0
        count[at] += present
