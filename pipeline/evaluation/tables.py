"""Between long tables, with a row per feature and date, and (dates, features) arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl


def long_table(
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


def table(columns: Mapping[str, Any], schema: Mapping[str, Any]) -> pl.DataFrame:
    """A frame with exactly the columns and types of `schema`, and null in place of NaN."""
    return pl.DataFrame({name: columns[name] for name in schema}, schema=schema).fill_nan(None)


@dataclass(frozen=True)
class Grid:
    """Where the rows of a long table lie among its sorted dates and features."""

    source: pl.DataFrame
    features: list[str]
    dates: np.ndarray
    cells: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, source: pl.DataFrame) -> "Grid":
        features = source["feature"].unique().sort().to_list()
        feature = source["feature"].cast(pl.Enum(features)).to_physical().to_numpy()
        dates, date = np.unique(source["timestamp"].to_numpy(), return_inverse=True)
        return cls(source, features, dates, (date, feature))

    def __getitem__(self, column: str) -> np.ndarray:
        """A column as (dates, features), NaN where it is missing."""
        values = np.full((len(self.dates), len(self.features)), np.nan)
        values[self.cells] = self.source[column].cast(pl.Float64).to_numpy()
        return values


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def mean_over_dates(values: np.ndarray) -> np.ndarray:
    """The mean along the first axis of the values that exist; NaN where none does."""
    return ratio(np.nansum(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0))
