"""Copies of a label, a market index, daily prices and factors that differ after a cut."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from panelgrove.inputs.factors import read_factors
from panelgrove.inputs.files import price_files
from panelgrove.inputs.label import read_label
from panelgrove.inputs.market import read_market
from panelgrove.panel.periods import Periods, period_end
from panelgrove.study import Study
from panelgrove.study.files import FileSettings
from panelgrove.study.label import TIMING_LIMITS, LabelSettings
from panelgrove.study.market import MarketSettings
from panelgrove.study.prices import PriceSettings

UNCHECKED_LABEL = dict.fromkeys(TIMING_LIMITS, 1.0)
UNCHECKED_PANEL = {"check_size": False}
"""Redrawn values say nothing of the user's timing or sizes, which the real run has checked."""

_NEWLY_MISSING = 0.1
_LEAVING = 0.1
_TICK_BARS = 5
_CONVERSIONS: dict[str, dict[str, Any]] = {
    "panel": {"layout": "long", "signed": [], "drop_filler": False},
    "label": {
        "layout": "long",
        "percent": False,
        "gross": False,
        "delisting": None,
        "missing_delisting": None,
        "drop_padding": False,
    },
    "market": {"returns": False, "percent": False, "drop_filler": False},
}


def plain_settings(section: str) -> dict[str, Any]:
    """The settings for a copy that holds values as they were read, so none is converted twice."""
    return FileSettings(missing=[]).model_dump() | _CONVERSIONS.get(section, {})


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


def departures(keys: pl.DataFrame, cut: date, rng: np.random.Generator) -> pl.Expr:
    """Whether a row is after its firm's departure. Of the firms that are seen on both sides of
    the cut, a tenth leave at once, and a tenth on some later day."""
    dated = pl.col("timestamp")
    lives = keys.group_by("symbol").agg(first=dated.min(), last=dated.max()).sort("symbol")
    lives = lives.filter(pl.col("first") <= cut, pl.col("last") > cut)
    count = int(np.ceil(_LEAVING * len(lives))) if len(lives) > 3 else 0
    lives = lives[rng.permutation(len(lives))[: 2 * count]]
    share = np.r_[np.zeros(count), rng.random(count)]
    days = (lives["last"].to_numpy() - np.datetime64(cut)) * share + np.datetime64(cut)
    left = pl.col("symbol").replace_strict(lives["symbol"], pl.Series(days), default=None)
    return (dated > left).fill_null(False) if count else pl.lit(False)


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
    """The market, redrawn after the cut. No close goes missing, as it marks a trading day."""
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


def scramble_prices(
    study: Study, cut: date, folder: Path, rng: np.random.Generator, leave: bool
) -> dict[str, Any]:
    """Write the copy into `folder`, and return the study's sections that read it."""
    from panelgrove.inputs.prices import read_bars
    from panelgrove.signals.panel import prepare

    prices, path = study.prices, folder / "scrambled_prices.parquet"
    assert prices is not None
    bars = read_bars(prices, price_files(study))
    faults = prepare(bars, study.panel.frequency, None)[0].faults
    later = _unknown_bars(bars, faults, cut, study)
    bars = _scramble_bars(bars, later, study.label, rng)
    if leave:
        bars = bars.filter(~(departures(bars, cut, rng) & later))
    bars.write_parquet(path, compression="lz4")
    keys = {"path": path, "date": "timestamp", "entity": "symbol"}
    parts = {part: part for part in bars.columns[2:]} | {"signals": prices.signals}

    label = study.label.model_dump() | UNCHECKED_LABEL
    if study.label.path is not None:
        own = folder / "scrambled_label.parquet"
        periods = Periods(study.panel.frequency)
        scramble_label(read_label(study), periods, cut, study.label, rng).write_parquet(own)
        label |= plain_settings("label") | keys | {"path": own, "column": "value"}
        label["unmatched"] = "allow"
    sections: dict[str, Any] = {
        "prices": PriceSettings.model_validate(plain_settings("prices") | keys | parts),
        "panel": study.panel.model_copy(update=UNCHECKED_PANEL | {"path": path}),
        "label": LabelSettings.model_validate(label),
    }
    if prices.builds(study.market):
        sections["market"] = MarketSettings(path=path, date="timestamp", close="close")
    elif study.market is not None:
        sections["market"] = scramble_market(study, cut, folder, rng)
    return sections


def _unknown_bars(bars: pl.DataFrame, faults: pl.DataFrame, cut: date, study: Study) -> pl.Series:
    """Which bars are after the cut, except the few that show an earlier close to be a bad tick.

    Those belong to that close's label. No signal may use them, unless they are of its own period.
    """
    ends = period_end(pl.Series([cut]), study.panel.frequency).item()
    dated, back = pl.col("timestamp"), pl.col("back_on")
    late = faults.filter(dated <= cut, back > cut, (pl.col("action") == "kept") | (back <= ends))
    if late.is_empty():
        return bars["timestamp"] > cut
    shown = dict(late.group_by("symbol").agg(back.max()).rows())
    known = pl.col("symbol").replace_strict(shown, default=cut, return_dtype=pl.Date)
    beyond = (dated > cut).cum_sum().over("symbol") > _TICK_BARS
    return bars.select((dated > known) | beyond).to_series()


def _scramble_bars(
    bars: pl.DataFrame, unknown: pl.Series, label: LabelSettings, rng: np.random.Generator
) -> pl.DataFrame:
    """Later bars become a random walk, and each firm splits, which restates its earlier bars."""
    from panelgrove.signals.own import after_split

    def draw(low: float, high: float) -> pl.Series:
        return pl.Series(rng.uniform(low, high, len(bars)))

    later, close = pl.col("later"), pl.col("close")
    # A month of steps this small keeps within the label's bounds.
    step = min(0.03, -label.min_return / 35, label.max_return / 70)
    last_known = close.filter(~later).last().fill_null(100.0).over("symbol")
    walk = (pl.col("step") * later).cum_sum().over("symbol").exp()
    bars = bars.with_columns(step=draw(-step, step), later=unknown)
    bars = bars.with_columns(close=pl.when(later).then(last_known * walk).otherwise(close))
    new = {
        "open": close * draw(0.99, 1.01),
        "high": close * draw(1.01, 1.03),
        "low": close * draw(0.97, 0.99),
        "volume": pl.lit(draw(8, 16).exp()),
        "previous_close": pl.lit(None),
    }
    bars = bars.drop("step").with_columns(
        pl.when(later).then(value).otherwise(pl.col(name)).alias(name)
        for name, value in new.items()
        if name in bars.columns
    )
    bars = bars.drop("later")
    firm = bars["symbol"].to_physical().to_numpy()
    ratios = 2.0 ** rng.integers(1, 4, int(firm.max()) + 1)
    return after_split(bars, pl.lit(pl.Series(ratios[firm]))).cast({"symbol": pl.String})


def scramble_factors(
    study: Study, cut: date, folder: Path, rng: np.random.Generator
) -> dict[str, Any]:
    """Write the copy into `folder`, and return the study's sections that read it."""
    assert study.factors is not None
    factors = read_factors(study.factors, risk_free=True)
    path = folder / "scrambled_factors.parquet"
    unknown = pl.col("timestamp") > cut
    factors.with_columns(
        pl.when(unknown)
        .then(pl.Series(rng.normal(0, 0.02, len(old))))
        .otherwise(old)
        .alias(old.name)
        for old in factors.drop("timestamp")
    ).write_parquet(path)
    plain = plain_settings("factors") | {"path": path, "date": "timestamp", "percent": False}
    return {"factors": study.factors.model_copy(update=plain)}
