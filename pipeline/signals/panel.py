"""From daily bars to a panel of signals, the closes that labels are built from, and an index."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.periods import Periods
from panelgrove.signals.expressions import INPUTS, signal_expressions
from panelgrove.signals.market import market_index, trading_days, whole_periods
from panelgrove.signals.own import own_signals
from panelgrove.signals.summary import summarize
from panelgrove.study.data import Frequency
from panelgrove.study.prices import OwnSignal

_RESERVED = ("timestamp", "symbol", "stated", "decision_time", "label", "period", "value")
_LONGEST_DAILY_STEP = 4


@dataclass(frozen=True)
class PricePanel:
    signals: pl.DataFrame
    """timestamp, symbol, stated (the firm's last day in the period) and a column a signal."""
    closes: pl.DataFrame
    """timestamp, symbol and value, the last close, also of periods too thin for a row."""
    market: pl.DataFrame
    """timestamp and close, of the market that was given or else of the bars' own index."""
    notes: list[str]


def period_rows(
    bars: pl.DataFrame, frequency: Frequency, market: pl.DataFrame | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The summary of each firm and whole period, and the market that it was measured against."""
    periods, days = Periods(frequency), trading_days(bars)
    if (days.to_physical().diff().drop_nulls() > _LONGEST_DAILY_STEP).sum() > len(days) / 2:
        raise InputError(
            "The prices are not daily. Give daily bars, or use the file as a panel, with "
            "label.timing: price."
        )
    market = market_index(bars, days) if market is None else market.select("timestamp", "close")
    calendar = whole_periods(days, periods)
    if calendar.is_empty():
        raise InputError(f"The prices cover no whole {frequency} period. Give a longer history.")
    rows = summarize(bars, periods, market)
    at = rows.select("period").join(calendar, on="period", how="left", maintain_order="left")
    return rows.hstack(at.drop("period")), market


def price_panel(
    bars: pl.DataFrame,
    frequency: Frequency,
    market: pl.DataFrame | None = None,
    own: Mapping[str, OwnSignal] | None = None,
) -> PricePanel:
    """Signals of the bars that `clean_bars` gave, in the order of period and firm."""
    held = {*bars.columns, "market"}
    expressions = signal_expressions(frequency, held)
    if taken := {*_RESERVED, *expressions}.intersection(own or ()):
        raise InputError(f"prices.signals: the name '{min(taken)}' is taken. Choose another.")
    rows, market = period_rows(bars, frequency, market)

    # A close that was only carried forward through a whole period is no price.
    traded = pl.col("v_sum") > 0 if "volume" in held else pl.lit(False)
    moved = (pl.col("r2_sum") > 0) | (pl.col("r_days") == 0)
    priced = pl.col("timestamp").is_not_null() & (traded | moved)
    enough = pl.col("days") >= (pl.col("trading_days") * 3 // 4)
    stated = pl.col("last_day").cast(pl.Int32).cast(pl.Date)
    keys = ["timestamp", "symbol", "period"]
    table = rows.lazy().select(*keys, stated.alias("stated"), *expressions.values())
    for frame in own_signals(bars, Periods(frequency), market, own) if own else ():
        table = table.join(frame.lazy(), on=keys[1:], how="left", maintain_order="left")
    computed = table.drop("period").collect(engine="in-memory")

    # A stable sort of 16-bit numbers is a radix sort.
    age = rows.select(pl.col("period") - pl.col("period").min()).to_series()
    order = np.argsort(age.cast(pl.UInt16).to_numpy(), kind="stable").astype(np.uint32)

    def in_date_order(frame: pl.DataFrame, kept: pl.Expr) -> pl.DataFrame:
        chosen = rows.select(kept.fill_null(False)).to_series().to_numpy()
        return frame[pl.Series(order[chosen[order]])].cast({"symbol": pl.String})

    numbers = pl.col(pl.Float64)
    signals = in_date_order(computed, priced & enough)
    if signals.is_empty():
        raise InputError(
            f"No firm has bars on most days of a {frequency} period. Check prices.date and "
            "prices.entity."
        )
    return PricePanel(
        signals.with_columns(pl.when(numbers.is_finite()).then(numbers)),
        in_date_order(rows.select("timestamp", "symbol", value="close"), priced),
        market,
        [*_left_out(frequency, held), *_unfinished(rows, stated)],
    )


def _left_out(frequency: Frequency, held: set[str]) -> list[str]:
    return [
        f"without prices.{source}, left out {', '.join(signal_expressions(frequency, [source]))}."
        for source in INPUTS
        if source not in held
    ]


def _unfinished(rows: pl.DataFrame, stated: pl.Expr) -> list[str]:
    last = rows.select(day=stated.max(), end=pl.col("timestamp").max()).row(0)
    note = f"the prices end on {last[0]}, in a period that is not over, so it has no row."
    return [note] if last[0] > last[1] else []
