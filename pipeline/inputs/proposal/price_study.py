"""The study that `panelgrove init` writes for daily prices."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.files import is_parquet, tables_in
from panelgrove.inputs.names import plain_name
from panelgrove.inputs.prices import read_bars
from panelgrove.inputs.prices.bars import trading_days, whole_periods
from panelgrove.inputs.prices.reading import price_tables
from panelgrove.inputs.proposal.guessing import guess_roles, market_columns
from panelgrove.inputs.proposal.writing import (
    HOLDOUT_SHARE,
    MOST_FOLDS,
    folds_and_holdout,
    name_line,
    relative_path,
    yaml_text,
)
from panelgrove.panel.periods import Periods, spacing
from panelgrove.study.data import PERIODS_PER_YEAR, Frequency
from panelgrove.study.files import FileSettings
from panelgrove.study.prices import PriceSettings

# Each role's usual names without case or punctuation, the likeliest first.
_NAMES = {
    "date": ("date", "timestamp", "datetime", "tradedate", "dtyyyymmdd", "day", "time"),
    "entity": ("symbol", "ticker", "permno", "id", "code", "tscode", "stock", "asset", "name"),
    "close": (
        *("adjclose", "adjustedclose", "closeadj", "adjusted"),
        *("close", "closelast", "closeprice", "closingprice", "price", "last"),
    ),
    **{part: (f"adj{part}", part, f"{part}price") for part in ("open", "high", "low")},
    "volume": ("adjvolume", "volume", "vol"),
}
_BESIDE_BARS = (
    *("per", "openint", "dividends", "dividend", "divcash", "exdividend", "dividendamount"),
    *("stocksplits", "splitfactor", "splitratio", "splitcoefficient", "capitalgains", "vwap"),
    *("closeunadj", "unadjustedvolume", "transactions", "tradecount", "change", "changepercent"),
    *("index", "year", "repaired"),
)
_KNOWN = {*_BESIDE_BARS, *(name for names in _NAMES.values() for name in names)}
_HEADERS = [form.format(name) for name in _KNOWN for form in ("{}", "<{}>")]

_FEWEST_TICKERS = 5
_SAMPLED_FILES = 20
_YEARS_FOR_MONTHS = 6


def propose_prices_study(paths: Sequence[Path], folder: Path, encoding: str | None) -> str | None:
    """A study to be saved in `folder`, or None if `paths` are not daily prices and an index."""
    written = {} if encoding is None else {"encoding": encoding}
    for source, others in _arrangements(paths):
        keys = market = None
        # What cannot be read as prices is left to the proposal for a panel, which says why.
        with suppress(InputError, ValidationError):
            keys = _recognize(source, written)
            market = _index(others[0], written) if keys and others else None
        if keys is not None and (market is not None or not others):
            return _study(source, keys | written, market, folder)
    return None


def _arrangements(paths: Sequence[Path]) -> list[tuple[Path, list[Path]]]:
    """Each way to take `paths` as prices and an index. A shell may have listed a whole folder."""
    if len(paths) <= 2:
        return [(path, [other for other in paths if other != path]) for path in paths]
    parent = Path(os.path.commonpath(paths))
    listed = all(path.is_file() for path in paths) and set(tables_in(parent)) == set(paths)
    return [(parent, [])] if listed else []


def _roles(table: DataFile) -> dict[str, str]:
    columns = {plain_name(column): column for column in table.columns}
    found = {role: [columns[n] for n in names if n in columns] for role, names in _NAMES.items()}
    roles = {role: names[0] for role, names in found.items() if names}
    if not {"high", "low"} <= roles.keys():
        roles = {role: name for role, name in roles.items() if role not in ("high", "low")}
    if table.row_index is not None:
        roles = {"date": "date"} | roles
    return roles


def _recognize(path: Path, written: dict[str, str]) -> dict[str, Any] | None:
    """The keys of the `prices` section. A table with other columns of numbers is a panel."""
    files = [file for file in tables_in(path) if file.stat().st_size]
    whole = path.is_file() or any("=" in f.parent.name and is_parquet(f) for f in files)
    if path.is_file() and (keys := _recognize_wide(path, written)):
        return keys
    for file in [path] if whole else files[:_SAMPLED_FILES]:
        table = DataFile(file, FileSettings.model_validate(written), "prices", _HEADERS)
        roles = _roles(table)
        if not {"date", "close"} <= roles.keys():
            continue
        if table.numeric([column for column in table.columns if plain_name(column) not in _KNOWN]):
            return None
        if "entity" not in roles and (whole or len(files) < 2):
            return None
        # A file may be empty, or too short to tell.
        with suppress(InputError):
            if _is_daily(table, roles):
                return roles
    return None


def _is_daily(table: DataFile, roles: dict[str, str]) -> bool:
    date = table.date_column(roles["date"])
    cells, *firms = table.read([date, *filter(None, [roles.get("entity")])])
    days = table.typed_dates(date, cells)[0]
    return spacing(days, firms[0] if firms else None) == "daily"


def _recognize_wide(path: Path, written: dict[str, str]) -> dict[str, Any] | None:
    """The keys for a wide file, whose columns are positive and move little, unlike returns."""
    date = "Date"
    with suppress(InputError):
        table = DataFile(path, FileSettings.model_validate(written), "prices", _HEADERS)
        roles = _roles(table)
        # Tickers such as LOW and DAY are also names of columns, so only the dates can tell.
        date = roles.get("date", table.columns[0])
        cells = table.read([table.date_column(date)])[0]
        has_close = plain_name(roles.get("close", "")).endswith("close")
        if 2 * cells.n_unique() <= len(cells) or has_close:
            return None
    keys = {"layout": "wide", "date": date}
    try:
        prices = PriceSettings.model_validate(keys | written | {"path": path})
        tables = [table for table, _ in price_tables(prices, [path], [])]
    except InputError:
        return None
    if len(tables) < _FEWEST_TICKERS:
        return None
    roles = _roles(tables[0]) | {"date": date}
    closes = pl.concat(table.read([roles["close"]])[0] for table in tables).drop_nulls()
    moves = (closes / closes.shift() - 1).abs().fill_nan(None)
    like_prices = (closes < 0).sum() < len(closes) / 100 and 0 < (moves.quantile(0.75) or 0) < 0.1
    if not (like_prices and _is_daily(tables[0], roles)):
        return None
    return keys | ({} if tables[0].columns == [date, "close"] else roles)


def _index(path: Path, written: dict[str, str]) -> dict[str, Any] | None:
    guess = guess_roles(path, FileSettings.model_validate(written))
    if not (guess.row_per_date and guess.numeric) or guess.wide:
        return None
    close, volatility, returns = market_columns(guess)
    keys = {"path": path, "date": guess.date, "close": close, "volatility_index": volatility}
    return {k: v for k, v in (keys | {"returns": returns} | written).items() if v}


def _study(path: Path, keys: dict[str, Any], market: dict[str, Any] | None, folder: Path) -> str:
    def section(settings: dict[str, Any]) -> list[str]:
        relative = settings | {"path": relative_path(settings["path"], folder)}
        return [f"  {k}: {'true' if v is True else yaml_text(v)}" for k, v in relative.items()]

    keys = {"path": path} | keys
    files = [file for file in tables_in(path) if market is None or file != market["path"]]
    days = trading_days(read_bars(PriceSettings.model_validate(keys), files))
    long_enough = (days[-1] - days[0]).days >= 365 * _YEARS_FOR_MONTHS
    frequency: Frequency = "monthly" if long_enough else "weekly"
    numbers = whole_periods(days, Periods(frequency))["period"]
    lines = [
        "# Proposed from daily prices. Check that the close is adjusted for splits and dividends.",
        name_line(path),
        "",
        "prices:",
        *section(keys),
        "  # signals: {mean_move: avg(abs(ret))}  # Your own, in SQL over a period's bars.",
        "",
        "panel:",
        f"  frequency: {frequency}  # monthly or weekly. The folds below count in these periods.",
        "",
        "# The label is the next period's return. For a longer one: label: {horizon: 3}",
        "",
        *(
            [
                "# The market is an equal-weighted index of these stocks, unless you give one.",
                "# market: {path: market.csv, date: date, close: close}",
            ]
            if market is None
            else ["market:", *section(market)]
        ),
        "",
        *_windows(numbers, frequency, path),
    ]
    return "\n".join(lines) + "\n"


def _windows(numbers: pl.Series, frequency: Frequency, path: Path) -> list[str]:
    """Seal the last tenth. The first fold trains on half of the rest, as signals warm up there."""
    year = PERIODS_PER_YEAR[frequency]
    if len(numbers) < year // 2:
        raise InputError(f"{path} has under half a year of prices. Give two years or more.")
    span = numbers[-1] - numbers[0] + 1
    sealed = max(2, round(span * HOLDOUT_SHARE))
    # One period goes to the last label and one to the gap.
    validated = (span - sealed - 2) // 2
    count = min(MOST_FOLDS, max(2, validated // year))
    start = Periods(frequency).first_day(numbers[-1:].to_numpy() - sealed + 1)[0]
    return folds_and_holdout(count, "expanding", min(year, validated // count), start)
