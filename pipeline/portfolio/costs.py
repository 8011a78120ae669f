"""Cost models: what it costs to trade each firm, and to hold it short."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.liquidity import filled, liquidity
from panelgrove.study.liquidity import LiquiditySettings
from panelgrove.study.portfolio import FLAT_COST_BPS

BASIS_POINT = 1e-4
_WIDEST_HALF_SPREAD = 0.5
_DEFAULT = LiquiditySettings()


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

    bps: float = FLAT_COST_BPS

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


@dataclass(frozen=True)
class MarketCosts:
    """Each firm's half spread, market impact and borrowing fee, from its volume and volatility.

    With sigma the daily volatility and V the money traded a day, the half spread is
    `spread_scale * sigma ** (2/3) / (V / per_dollar) ** (1/3)`, unless the panel has its own. A
    trade of x, as a share of capital, moves the price by
    `impact_scale * sigma * sqrt(|x| * capital / V)`.

    Args:
        capital: The portfolio's capital, in the data's currency. Without it there is no impact.
        per_dollar: Units of the data's currency to a US dollar.
        spread_scale: The constant of the half spread.
        impact_scale: The constant of the impact.
        borrow_fee: The yearly fee on short positions.

    Example:
        >>> rows = pl.DataFrame({"period": [0], "volume": [8e6], "volatility": [0.027]})
        >>> MarketCosts().rates(rows).spread
        array([0.0018])
    """

    capital: float | None = None
    per_dollar: float = 1
    spread_scale: float = _DEFAULT.spread_scale
    impact_scale: float = _DEFAULT.impact_scale
    borrow_fee: float = _DEFAULT.borrow_fee

    def __post_init__(self) -> None:
        LiquiditySettings.of({k: v for k, v in vars(self).items() if k != "capital"})
        if self.capital is not None and not 0 <= self.capital < np.inf:
            raise InputError(f"capital is {self.capital!r}. Give an amount of money, such as 1e8.")

    @classmethod
    def of(cls, settings: LiquiditySettings, capital: float | None = None) -> Self:
        """The costs that a study's `liquidity` section describes."""
        scales = settings.spread_scale, settings.impact_scale
        return cls(capital, settings.per_dollar or 1, *scales, settings.borrow_fee)

    def rates(self, rows: pl.DataFrame) -> Rates:
        borrow, own = np.full(rows.height, float(self.borrow_fee)), "half_spread" in rows.columns
        if own and not self.capital and "volume" not in rows.columns:
            spread, impact = filled(rows, "half_spread"), np.zeros(rows.height)
        else:
            volume, sigma = liquidity(rows)
            spread = self.spread_scale * np.cbrt(sigma * sigma * self.per_dollar / volume)
            spread = np.minimum(spread, _WIDEST_HALF_SPREAD)
            impact = self.impact_scale * sigma * np.sqrt((self.capital or 0) / volume)
        if own:
            stated = rows["half_spread"].cast(pl.Float64).to_numpy()
            spread = np.where(np.isfinite(stated), stated, spread)
        return Rates(spread, impact, borrow)


def paper_costs(
    columns: Collection[str], bps: float | None = None, settings: LiquiditySettings = _DEFAULT
) -> CostModel:
    """What a portfolio without a capital pays, in a panel whose rows have these `columns`.

    A flat cost or a column of costs that the user gave comes first, and then each firm's own.
    """
    if bps is None and "cost" not in columns and {"volume", "half_spread"}.intersection(columns):
        return MarketCosts.of(settings)
    return ProportionalCosts(FLAT_COST_BPS if bps is None else bps)


def cost_kind(costs: CostModel, columns: Collection[str]) -> str:
    """The `cost_model` of `portfolio_scores`."""
    if isinstance(costs, MarketCosts):
        return "impact" if costs.capital else "spread"
    if isinstance(costs, ProportionalCosts):
        return "column" if "cost" in columns else "flat"
    return "own"


def latest_or_median(rows: pl.DataFrame, stated: pl.Series) -> pl.Series:
    """Each row's value, or else its firm's latest, or else the latest date's median."""
    if not stated.has_nulls():
        return stated
    value = pl.col("value")
    latest, median = value.forward_fill().over("symbol"), value.median().over("period")
    known = rows.select("symbol", "period", value=stated)
    return known.select(pl.coalesce(latest, median.forward_fill())).to_series()
