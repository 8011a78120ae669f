"""A study's own signals: SQL over one firm's bars in a window that ends with the row's period."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.periods import Periods
from panelgrove.study.prices import OwnSignal

_KEYS = ["symbol", "period"]
_PRICES = ("open", "high", "low", "close", "previous_close")
_SAMPLED_BARS = 20_000


def own_signals(
    bars: pl.DataFrame,
    periods: Periods,
    market: pl.DataFrame | None,
    signals: Mapping[str, OwnSignal],
) -> list[pl.DataFrame]:
    """symbol, period and the signal, for each of `signals`."""
    daily = _daily(bars, periods, market)
    sample = daily.head(_SAMPLED_BARS)
    frames = []
    for name, signal in signals.items():
        if not _same(*(_evaluate(rows, name, signal) for rows in (sample, after_split(sample, 8)))):
            raise InputError(
                f"prices.signals.{name} depends on the level of a price or of the volume, which "
                "later splits have set. Divide it by another level, as in max(high) / last(close)."
            )
        frames.append(_evaluate(daily, name, signal))
    return frames


def after_split(bars: pl.DataFrame, ratio: float | pl.Expr) -> pl.DataFrame:
    """The bars as a vendor restates them after a later split. A power of two rounds nothing."""
    prices = [name for name in _PRICES if name in bars.columns]
    volume = [pl.col("volume") * ratio] if "volume" in bars.columns else []
    return bars.with_columns(pl.col(prices) / ratio, *volume)


def _daily(bars: pl.DataFrame, periods: Periods, market: pl.DataFrame | None) -> pl.DataFrame:
    close, follows = pl.col("close"), ~pl.col("first_bar")
    prices = pl.selectors.by_name("open", "high", "low", require_all=False)
    daily = bars.with_columns(
        pl.when(prices.is_finite() & (prices > 0)).then(prices),
        period=pl.Series(periods.number(bars["timestamp"])),
        previous_close=pl.when(follows).then(close.shift()),
    ).with_columns(ret=close / pl.col("previous_close") - 1)
    if "volume" in bars.columns:
        daily = daily.with_columns(dollar_volume=close * pl.col("volume"))
    if market is not None:
        returns = market.select("timestamp", market_ret=close / close.shift() - 1)
        daily = daily.join(returns, on="timestamp", how="left", maintain_order="left")
    return daily.drop("timestamp", "first_bar")


def _evaluate(daily: pl.DataFrame, name: str, signal: OwnSignal) -> pl.DataFrame:
    columns = [column for column in daily.columns if column not in _KEYS]
    remedy = f"Give one aggregate, such as avg(abs(ret)), of the columns {', '.join(columns)}."
    # A subquery could name a file as its table.
    if re.search(r"\b(select|table)\b", signal.sql, re.IGNORECASE):
        raise InputError(f"prices.signals.{name} holds a query. {remedy}")
    length = signal.periods
    windows = (
        daily.group_by(_KEYS, maintain_order=True)
        if length == 1
        else daily.group_by_dynamic(
            "period",
            every="1i",
            period=f"{length}i",
            offset=f"-{length}i",
            closed="right",
            label="right",
            group_by="symbol",
        )
    )
    try:
        value = pl.sql_expr(signal.sql)
        if unknown := set(value.meta.root_names()) - set(columns):
            raise InputError(f"prices.signals.{name}: there is no '{min(unknown)}'. {remedy}")
        found = windows.agg(value.alias("value"))
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"prices.signals.{name} cannot be computed: {cause}. {remedy}") from error
    kind = found["value"].dtype
    if not (kind.is_numeric() or kind == pl.Boolean):
        raise InputError(f"prices.signals.{name} does not give one number a period. {remedy}")
    return found.select(*_KEYS, pl.col("value").cast(pl.Float64).alias(name))


def _same(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    before, after = (frame.to_series(-1).to_numpy() for frame in (first, second))
    return bool(np.isclose(before, after, rtol=1e-6, atol=1e-12, equal_nan=True).all())
