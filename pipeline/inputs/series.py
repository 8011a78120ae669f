"""Reading a study's label and its market series."""

from pathlib import Path

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.cells import identifiers
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.panel_source import label_codes, open_panel
from panelgrove.panel.checks import unique_keys
from panelgrove.study import Study
from panelgrove.study.data import FileSettings


def read_label(study: Study) -> pl.DataFrame:
    """timestamp, symbol and value (a decimal return or a price), for each row of the label file."""
    settings = study.label
    if settings.path is None:
        source = open_panel(study)
        label = source.keys.select("timestamp", "symbol", value=source.own_label())
    else:
        label = (_wide if settings.layout == "wide" else _long)(settings.path, study)
    return label.with_columns(pl.col("value") / 100) if settings.percent else label


def _long(path: Path, study: Study) -> pl.DataFrame:
    settings = study.label
    named = {
        "date": settings.date or study.panel.date,
        "entity": settings.entity or study.panel.entity or "",
        "column": settings.column,
    }
    data_file = DataFile(path, settings, "label", named.values())
    date, firm, value = columns = [
        data_file.column(name, f"label.{key}") for key, name in named.items()
    ]
    dates, firms, values = data_file.read(columns)
    return data_file.dates(date, dates, study.panel.frequency).select(
        "timestamp",
        symbol=data_file.firms(firm, firms),
        value=data_file.numbers(value, values, data_file.style(label_codes(study))),
    )


def _wide(path: Path, study: Study) -> pl.DataFrame:
    name = study.label.date or study.panel.date
    data_file = DataFile(path, study.label, "label", [name])
    date = data_file.date_column(name)
    firms = [column for column in data_file.columns if column != date]
    if not firms:
        raise InputError(f"{path} has no column beside its dates. Give it one for each firm.")
    dates, *columns = data_file.read([date, *firms])
    timestamps = data_file.dates(date, dates, study.panel.frequency)["timestamp"]
    style = data_file.style(label_codes(study))
    hint = "With label.layout: wide, every column but the date is a firm."
    values = [
        data_file.numbers(f, c, style, hint).alias("") for f, c in zip(firms, columns, strict=True)
    ]
    symbols = identifiers(pl.Series(firms))
    return pl.DataFrame(
        {
            "timestamp": pl.concat([timestamps] * len(firms), rechunk=True),
            "symbol": symbols.gather(
                pl.int_range(len(firms) * len(dates), eager=True) // len(dates)
            ),
            "value": pl.concat(values, rechunk=True),
        }
    )


def read_market(study: Study) -> pl.DataFrame:
    """timestamp, close, and those of volatility_index, high, low and volume that the study names.

    A day without a close is a holiday, as FRED saves them, and has no row.
    """
    market = study.market
    if market is None:
        raise InputError("The study has no market series. Add a market section.")
    roles = ("close", "volatility_index", "high", "low", "volume")
    named = {role: name for role in roles if (name := getattr(market, role)) is not None}
    order = ["timestamp", *named]
    second = market.volatility_file
    apart = {} if second is None else {"volatility_index": named.pop("volatility_index")}
    daily = _daily(market.path, market, "market", market.date, named).drop_nulls("close")
    if second is not None:
        date = second.date or market.date
        index = _daily(second.path, second, "market.volatility_file", date, apart)
        daily = daily.join(index, on="timestamp", how="left")
        if daily["volatility_index"].count() == 0:
            raise InputError(
                f"{second.path} has a value on none of the days of {market.path}. Check that the "
                "two files cover the same years."
            )
    if len(unusable := daily.filter(pl.col("close") <= 0)):
        raise InputError(
            f"{market.path}: '{market.close}' is zero or negative, first on "
            f"{unusable['timestamp'].min()!s}. market.close is an index level, not a return; list "
            "a code for a missing level in market.missing."
        )
    return daily.select(order).sort("timestamp")


def _daily(
    path: Path, settings: FileSettings, section: str, date: str, named: dict[str, str]
) -> pl.DataFrame:
    data_file = DataFile(path, settings, section, [date, *named.values()])
    date = data_file.date_column(date)
    columns = {role: data_file.column(name, f"market.{role}") for role, name in named.items()}
    dates, *stored = data_file.read([date, *columns.values()])
    daily = data_file.dates(date, dates, "daily").select("timestamp")
    if problem := unique_keys(daily, path):
        raise InputError(problem)
    for (role, column), cells in zip(columns.items(), stored, strict=True):
        daily = daily.with_columns(data_file.numbers(column, cells, data_file.style()).alias(role))
        if daily[role].count() == 0:
            raise InputError(f"{path}: column '{column}' has no values. Check market.{role}.")
    return daily
