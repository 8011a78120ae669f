"""The traded model's orders: the fund's next step from what is held, in whole shares."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from panelgrove.fund import Fund
from panelgrove.panel.liquidity import liquidity
from panelgrove.panel.panel import Panel
from panelgrove.portfolio.costs import MarketCosts
from panelgrove.portfolio.policies import Snapshot, ranks_of
from panelgrove.portfolio.risk import Forecasts
from panelgrove.portfolio.simulator import simulate
from panelgrove.portfolio.skill import standard_scores
from panelgrove.study import Study

ORDERS: dict[str, Any] = {
    "timestamp": pl.Date,
    **dict.fromkeys(("model", "symbol"), pl.String),
    "price": pl.Float64,
    **dict.fromkeys(("held", "order", "target"), pl.Int64),
    **dict.fromkeys(("held_weight", "target_weight", "cost", "participation"), pl.Float64),
    "note": pl.String,
}
EXPOSURES: dict[str, Any] = {"exposure": pl.String, "before": pl.Float64, "after": pl.Float64}


def fund_of(study: Study) -> tuple[Fund, MarketCosts]:
    """A study's fund with its capital filled in, and what that capital pays to trade."""
    assert study.fund is not None
    capital = study.fund.capital_at(study.liquidity.per_dollar)
    fund = Fund(**study.fund.model_dump() | {"capital": capital})
    return fund, MarketCosts.of(study.liquidity, capital)


@dataclass
class FundStep:
    """One decision of a fund, which keeps what it saw."""

    fund: Fund
    costs: MarketCosts
    snapshot: Snapshot = None  # type: ignore[assignment]
    broken: str = ""

    def weights(self, snapshot: Snapshot) -> np.ndarray:
        weights, broken = self.fund.decide(snapshot)
        self.snapshot, self.broken = snapshot, "; ".join(broken)
        return weights

    def trade(
        self,
        newest: Panel,
        scores: np.ndarray,
        start: pl.DataFrame,
        risk: Forecasts,
        record: pl.DataFrame,
    ) -> pl.DataFrame:
        """`start` (symbol, held_weight and any held shares), with target_weight and new firms.

        A label of several periods trades one sleeve, which is taken to hold its share of `start`.
        A firm that has left the panel is sold whole.
        """
        sleeves, weight = newest.spec.horizon, pl.col("held_weight")
        costs = replace(self.costs, capital=(self.costs.capital or 0) / sleeves)
        held = start.select("symbol", weight=weight, leg=weight.sign()).drop_nulls()
        run = simulate(newest, scores, self, costs, held, risk, record)
        book = start.join(
            run.positions.select("symbol", "trade"), on="symbol", how="full", coalesce=True
        ).with_columns(pl.col("held_weight", "trade").fill_null(0))
        listed = pl.col("symbol").is_in(newest.rows["symbol"].implode())
        trade = pl.col("trade") / pl.when(listed).then(sleeves).otherwise(1)
        return book.with_columns(target_weight=weight + trade).drop("trade")

    def with_costs(self, book: pl.DataFrame, recent: Panel) -> pl.DataFrame:
        """Each trade's expected cost, and its share of a day's volume, by its firm's latest row."""
        spread, impact, _ = self.costs.rates(recent.rows)
        rates = recent.rows.select(
            "symbol", spread=spread, impact=impact, volume=liquidity(recent.rows)[0]
        ).unique("symbol", keep="last")
        size, capital = (pl.col("target_weight") - pl.col("held_weight")).abs(), self.costs.capital
        return book.join(rates, on="symbol", how="left").with_columns(
            cost=capital * size * (pl.col("spread") + pl.col("impact") * size.sqrt()),
            participation=capital * size / pl.col("volume"),
        )

    def exposures(self, book: pl.DataFrame, newest: Panel) -> pl.DataFrame:
        """The table `order_exposures`."""
        seen, risk = self.snapshot, self.snapshot.risk()
        firms = seen.symbols.to_frame("symbol")
        weights = firms.join(book, on="symbol", how="left", maintain_order="left")
        before, after = (
            weights[n].fill_null(0).to_numpy() for n in ("held_weight", "target_weight")
        )
        loadings = {"net": np.ones(len(firms)), "beta": risk.beta}
        if newest.spec.has_group:
            groups = (
                newest.rows["group"].cast(pl.String).extend_constant(None, len(firms) - len(newest))
            )
            for name in groups.drop_nulls().unique().sort():
                loadings[f"sector {name}"] = groups.eq_missing(name).to_numpy()
        for name in (*["size"] * newest.spec.has_size, *newest.features):
            loadings[f"rank of {name}"] = standard_scores(ranks_of(seen.exposure(name)))
        benchmark, yearly = self.fund.benchmark_weights(seen), seen.years**-0.5
        rows = [
            ("leverage", *(np.abs(w).sum() for w in (before, after))),
            ("volatility", *(risk.volatility(w - benchmark) * yearly for w in (before, after))),
            *((name, before @ each, after @ each) for name, each in loadings.items()),
        ]
        return pl.DataFrame(rows, EXPOSURES, orient="row")


def in_shares(book: pl.DataFrame, quotes: pl.DataFrame, capital: float, lot: int) -> pl.DataFrame:
    """With price, order and target. An order is whole lots, unless it closes a position."""
    held, price, aim = pl.col("held").fill_null(0), pl.col("price"), pl.col("target_weight")
    lots = ((aim - pl.col("held_weight")) * capital / price / lot).round()
    rounded = held + lots.cast(pl.Int64) * lot
    # Rounding must not carry a position across zero, which would sell a long-only fund short.
    target = pl.when(rounded * aim > 0).then(rounded).otherwise(0)
    untraded = price.is_null() | (aim == pl.col("held_weight"))
    rows = book.join(quotes.select("symbol", "price"), on="symbol", how="left")
    rows = rows.with_columns(held=held, target=pl.when(untraded).then(held).otherwise(target))
    return rows.with_columns(
        order=pl.col("target") - held,
        target_weight=(pl.col("target") * price / capital).fill_null(0),
    )


def orders_table(book: pl.DataFrame, scores: pl.DataFrame) -> pl.DataFrame:
    """The firms that are held or ordered, under the period and the model of these `scores`."""
    rows = pl.concat([pl.DataFrame(schema=ORDERS), book], how="diagonal_relaxed")
    rows = rows.filter(pl.any_horizontal(pl.col("held", "held_weight", "target_weight") != 0))
    keys = {name: pl.lit(scores[name][0]) for name in ("timestamp", "model")}
    return rows.with_columns(**keys).select(*ORDERS).cast(pl.Schema(ORDERS)).sort("symbol")
