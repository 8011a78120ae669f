"""Reading a study's daily market index."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs import filler
from panelgrove.inputs.data_file import DataFile, file_notes
from panelgrove.panel.checks import daily_levels, unique_keys
from panelgrove.panel.periods import DAY
from panelgrove.study import Study
from panelgrove.study.files import FileSettings
from panelgrove.study.market import MarketSettings


def read_market(study: Study, notes: list[str] | None = None) -> pl.DataFrame:
    """The study's daily index: timestamp, close, and any volatility_index, high, low and volume.

    A day without a close is a holiday, as FRED saves them, and has no row. `notes` receives a
    sentence for whatever was left out.

    Example:
        >>> read_market(study).columns
        ['timestamp', 'close', 'volatility_index']
    """
    market = study.market
    if market is None:
        raise InputError("The study has no market series. Add a market section.")
    roles = ("close", "volatility_index", "high", "low", "volume")
    named = {role: name for role in roles if (name := getattr(market, role)) is not None}
    order = ["timestamp", *named]
    second = market.volatility_file
    apart = {} if second is None else {"volatility_index": named.pop("volatility_index")}
    daily, remarks = _daily(market.path, market, "market", market.date, named)
    daily = _trading_days(daily, market, remarks)
    said = file_notes(market.path, remarks)
    if second is not None:
        date = second.date or market.date
        index, remarks = _daily(second.path, second, "market.volatility_file", date, apart)
        said += file_notes(second.path, remarks)
        daily = daily.join(index, on="timestamp", how="left")
        if daily["volatility_index"].count() == 0:
            raise InputError(
                f"{second.path} has a value on none of the days of {market.path}. Check that the "
                "two files cover the same years."
            )
    if notes is not None:
        notes += said
    return daily.select(order)


def _trading_days(daily: pl.DataFrame, market: MarketSettings, remarks: list[str]) -> pl.DataFrame:
    """The days on which the index traded, in order, with its level as the close."""
    close = pl.col("close")
    remarks += filler.dropped(daily.filter(close.is_null()), "without a close")
    daily = daily.drop_nulls("close").sort("timestamp")
    if market.returns:
        daily = daily.with_columns(close / (100 if market.percent else 1))
        if daily.select((close.abs().median() > 0.05) | (close.min() <= -1)).item():
            raise InputError(
                f"{market.path}: '{market.close}' is too large for daily returns. If they are in "
                "percent, set market.percent: true; for an index level, remove market.returns."
            )
    if market.drop_filler:
        daily = filler.without_days(daily, _carried_over(daily, market.returns), remarks)
    if market.returns:
        daily = daily.with_columns((close + 1).cum_prod() * 100)
    if problem := daily_levels(daily, market):
        raise InputError(problem)
    return daily


def _carried_over(daily: pl.DataFrame, returns: bool) -> pl.Series:
    """The weekends and holidays on which the last close was only repeated.

    One unchanged close may be real. Many, in a file that lacks no weekday, are holidays.
    """
    close, days = pl.col("close"), daily["timestamp"].to_numpy()
    weekdays = np.is_busday(days)
    still = daily.select(close == (0 if returns else close.shift())).to_series().fill_null(False)
    holidays = daily["timestamp"].filter(still & pl.Series(weekdays))
    unbroken = weekdays.sum() >= 0.99 * np.busday_count(days[0], days[-1] + DAY)
    rows = daily.select("timestamp", symbol=pl.lit(""), value=close)
    weekends = filler.closed_days(rows, zero_is_idle=returns, holidays=False)
    filled = unbroken and 0.01 <= len(holidays) / len(days) <= filler.MOST_HOLIDAYS
    return pl.concat([weekends, holidays]) if filled else weekends


def _daily(
    path: Path, settings: FileSettings, section: str, date: str, named: dict[str, str]
) -> tuple[pl.DataFrame, list[str]]:
    data_file = DataFile(path, settings, section, [date, *named.values()])
    date = data_file.date_column(date)
    columns = {role: data_file.column(name, f"market.{role}") for role, name in named.items()}
    dates, *stored = data_file.read([date, *columns.values()])
    daily = data_file.dates(date, dates, "daily").select("timestamp")
    style = replace(data_file.style(), in_percent=getattr(settings, "percent", False))
    for (role, column), cells in zip(columns.items(), stored, strict=True):
        daily = daily.with_columns(data_file.numbers(column, cells, style).alias(role))
        if daily[role].count() == 0:
            raise InputError(f"{path}: column '{column}' has no values. Check market.{role}.")
    day, empty = pl.col("timestamp"), pl.all_horizontal(pl.col(*columns).is_null())
    redundant = ~pl.struct(pl.all()).is_first_distinct() | (
        empty & (day.is_null() | (~empty).any().over(day))
    )
    data_file.remarks.extend(filler.dropped(daily.filter(redundant), filler.REPEATS))
    daily = daily.filter(~redundant)
    if problem := unique_keys(daily, path):
        raise InputError(problem)
    return daily, data_file.remarks
