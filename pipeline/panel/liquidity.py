"""Each row's volume and volatility as its decision knew them, and the check of their units."""

from collections.abc import Collection

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.study.data import PERIODS_PER_YEAR

_TAIL = 0.1
"""A firm without a value is taken to be at the edge of this worst share of its date's firms."""
_LAST_RESORT = {"volume": 1e5, "volatility": 0.03, "half_spread": 0.01}
_MEMORY, _FEWEST_RETURNS = "3y", 3
_USUAL = {
    "volume": (100, np.inf, "the money traded a day, not in millions, logs or ranks"),
    "volatility": (0, 0.12, "a daily volatility as a decimal (0.02), not a yearly one or percent"),
    "half_spread": (0, 0.05, "a share of the price (0.001), not basis points or percent"),
}
"""The bounds of each column's median, with volume in dollars, and what it should hold."""


def liquidity(rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The money traded a day and the daily volatility of a panel's rows, finite and above zero.

    Example:
        >>> rows = pl.DataFrame({"period": 0, "volume": [2e6, None], "volatility": [0.0, 0.02]})
        >>> liquidity(rows)
        (array([2000000., 2000000.]), array([0.02, 0.02]))
    """
    if "volume" not in rows.columns:
        raise InputError(
            "Costs by firm need the money that each trades a day. Name its column as the panel's "
            "`volume`, or as liquidity.volume in a study."
        )
    return filled(rows, "volume"), volatility(rows)


def volatility(rows: pl.DataFrame) -> np.ndarray:
    """The second array of `liquidity`, which needs no volume."""
    return filled(with_volatility(rows), "volatility")


def filled(rows: pl.DataFrame, name: str) -> np.ndarray:
    """A liquidity column, with a cautious value wherever it is missing or zero."""
    value = pl.col(name).cast(pl.Float64)
    known = rows.select("period", pl.when(value.is_finite() & (value > 0)).then(value))
    if known[name].has_nulls():
        edge = value.quantile(_TAIL if name == "volume" else 1 - _TAIL, "linear").over("period")
        known = known.select(pl.coalesce(value, edge.forward_fill(), _LAST_RESORT[name]))
    return known[name].to_numpy()


def needs_past_returns(columns: Collection[str]) -> bool:
    """Whether rows must pass `with_volatility` before their earlier dates are cut off."""
    return "volume" in columns and "volatility" not in columns


def with_volatility(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with a `volatility`: their own, or else the root mean square, per trading day, of
    the firm's last three years of labels that were known at the decision."""
    if "volatility" in rows.columns:
        return rows
    span = (pl.col("known_time") - pl.col("decision_time")).dt.total_days()
    parts = pl.col("label") ** 2, span * PERIODS_PER_YEAR["daily"] / 365.25
    squares, days = (
        part.rolling_sum_by("known_time", _MEMORY, min_samples=_FEWEST_RETURNS).over("symbol")
        for part in parts
    )
    known = rows.filter(pl.col("label").is_finite())
    known = known.select("symbol", decision_time="known_time", volatility=(squares / days).sqrt())
    return rows.join_asof(known, on="decision_time", by="symbol", check_sortedness=False)


def unit_problem(role: str, name: str, values: pl.Series, per_dollar: float = 1) -> str | None:
    """Why the column `name` cannot be the volume, volatility or half spread, if it cannot."""
    low, high, meaning = _USUAL[role]
    values = values.cast(pl.Float64).fill_nan(None)
    usual = values.filter(values > 0).to_numpy() / (per_dollar if role == "volume" else 1)
    if (values < 0).any():
        return f"'{name}' has negative values. As the {role}, it must be {meaning}, or missing."
    if len(usual) and not low <= (median := np.median(usual)) <= high:
        size = "small" if median < low else "large"
        return f"'{name}' is too {size} to be the {role}, which is {meaning}. Convert it."
    return None
