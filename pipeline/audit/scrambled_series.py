"""Copies of a label and of a market index in which everything after a cut is different."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from panelgrove.audit.plain import plain_settings
from panelgrove.inputs.market import read_market
from panelgrove.panel.periods import Periods
from panelgrove.study import Study
from panelgrove.study.label import LabelSettings
from panelgrove.study.market import MarketSettings

_NEWLY_MISSING = 0.1


def redraw(
    old: pl.Series,
    unknown: pl.Series,
    new: np.ndarray | pl.Series,
    rng: np.random.Generator,
    keep_missing: bool = False,
) -> pl.Series:
    """`new` where `unknown`. Missing values are filled, and some of the others go missing."""
    goes_missing = old.is_not_null() & pl.Series(rng.random(len(old)) < _NEWLY_MISSING)
    missing = old.is_null() if keep_missing else goes_missing
    redrawn = pl.when(~unknown).then(old).when(~missing).then(pl.Series(new))
    return pl.select(redrawn.alias(old.name)).to_series()


def scramble_label(
    label: pl.DataFrame,
    periods: Periods,
    cut: date,
    settings: LabelSettings,
    rng: np.random.Generator,
) -> pl.DataFrame:
    """The label's rows, with each value redrawn that is not known by the end of `cut`."""
    ahead = settings.horizon if settings.timing == "forward" else 0
    known_time = pl.Series(periods.last_day(periods.number(label["timestamp"]) + ahead))
    label = label.with_columns(unknown=known_time > cut)
    value, dated = pl.col("value"), pl.col("timestamp")
    # Moves this small keep within the bounds, also between two redrawn prices.
    move = rng.uniform(-1, 1, len(label)) * min(
        0.2, -settings.min_return / 4, settings.max_return / 4
    )
    new = pl.Series(move)
    if settings.timing == "price":
        known = value.is_not_null() & ~pl.col("unknown")
        last = value.sort_by(dated).filter(known.sort_by(dated)).last().over("symbol")
        new = label.select(last.fill_null(100.0) * (1 + new)).to_series()
    redrawn = redraw(label["value"], label["unknown"], new, rng)
    return label.select("timestamp", "symbol", redrawn)


def _later_days_redrawn(market: pl.DataFrame, cut: date, rng: np.random.Generator) -> pl.DataFrame:
    """A day with a close is a trading day, so closes go missing nowhere."""
    unknown, days = market["timestamp"] > cut, len(market)
    known = market["close"].filter(~unknown)
    steps = rng.normal(0, 0.015, days) * unknown.to_numpy()
    close = (known[-1] if len(known) else 100.0) * np.exp(np.cumsum(steps))
    new = {
        "close": close,
        "volatility_index": rng.uniform(10, 40, days),
        "high": close * rng.uniform(1, 1.02, days),
        "low": close * rng.uniform(0.98, 1, days),
        "volume": rng.lognormal(15, 1, days),
    }
    return market.with_columns(
        redraw(column, unknown, new[column.name], rng, keep_missing=column.name == "close")
        for column in market.drop("timestamp")
    )


def scramble_market(
    study: Study, cut: date, folder: Path, rng: np.random.Generator
) -> MarketSettings:
    """Write the market's copy into `folder`, and return the section that reads it."""
    path = folder / "scrambled_market.parquet"
    market = _later_days_redrawn(read_market(study), cut, rng)
    market.write_parquet(path)
    columns = {name: name for name in market.columns[1:]}
    return MarketSettings.model_validate(
        plain_settings("market") | columns | {"path": path, "date": "timestamp"}
    )
