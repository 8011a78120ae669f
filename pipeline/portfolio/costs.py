"""Cost models: what it costs to trade each firm, and to hold it short."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError

BASIS_POINT = 1e-4

if TYPE_CHECKING:
    from panelgrove.study.portfolio import PortfolioSettings


class Rates(NamedTuple):
    """The prices of trading. Each array has an element for each row, or for each firm.

    A trade of x, as a share of capital, costs `spread * |x| + impact * |x| ** 1.5`, and a short
    position of w costs `borrow * |w|` a year.
    """

    spread: np.ndarray
    impact: np.ndarray
    borrow: np.ndarray

    def take(self, places: np.ndarray | slice) -> "Rates":
        return Rates(*(rate[places] for rate in self))


class CostModel(Protocol):
    """What gives a panel's rows their `Rates`."""

    def rates(self, rows: pl.DataFrame) -> Rates:
        """Finite rates for each of a panel's `rows`, from what was known at its decision."""


@dataclass(frozen=True)
class ProportionalCosts:
    """A one-way cost in proportion to the value traded.

    Args:
        bps: The cost in basis points. Where the panel has a `cost` column, that is used instead.

    Example:
        >>> import polars as pl
        >>> ProportionalCosts(25).rates(pl.DataFrame({"symbol": ["A"]})).spread
        array([0.0025])
    """

    bps: float = 10

    @classmethod
    def of(cls, settings: "PortfolioSettings") -> Self:
        return cls(settings.cost_bps)

    def rates(self, rows: pl.DataFrame) -> Rates:
        bps, nothing = np.full(rows.height, float(self.bps)), np.zeros(rows.height)
        if "cost" in rows.columns:
            stated = rows["cost"].cast(pl.Float64).fill_nan(None)
            if (stated < 0).any():
                raise InputError(
                    f"The column of costs holds {stated.min()!r}. Give one-way costs in basis "
                    "points, from 0, and leave an unknown one missing."
                )
            bps = latest_or_median(rows, stated).fill_null(self.bps).to_numpy()
        return Rates(bps * BASIS_POINT, nothing, nothing)


def latest_or_median(rows: pl.DataFrame, stated: pl.Series) -> pl.Series:
    """Each row's value, or else its firm's latest, or else the latest date's median."""
    if not stated.has_nulls():
        return stated
    value = pl.col("value")
    latest, median = value.forward_fill().over("symbol"), value.median().over("period")
    known = rows.select("symbol", "period", value=stated)
    return known.select(pl.coalesce(latest, median.forward_fill())).to_series()
