"""The study that `panelgrove init` writes for daily prices."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from panelgrove.errors import InputError, Unsettled
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.files import is_parquet, tables_in
from panelgrove.inputs.names import plain_name
from panelgrove.inputs.prices import read_bars
from panelgrove.inputs.prices.bars import trading_days, whole_periods
from panelgrove.inputs.prices.reading import day_in_name, price_tables
from panelgrove.inputs.proposal.guessing import guess_roles, market_columns
from panelgrove.inputs.proposal.liquidity import price_lines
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
from panelgrove.study.regimes import RegimeSettings

# Each role's usual names without case or punctuation, the likeliest first.
_NAMES = {
    "date": (
        *("date", "timestamp", "datetime", "tradedate", "tradingdate", "traddt", "date1"),
        *("dtyyyymmdd", "day", "time", "日期", "交易日期"),
    ),
    "entity": (
        *("symbol", "ticker", "permno", "id", "code", "tscode", "stockcode", "tckrsymb", "sccode"),
        *("secid", "orderbookid", "instrument", "stock", "asset", "股票代码", "代码", "name"),
    ),
    "close": (
        *("adjclose", "adjustedclose", "closeadj", "adjusted", "close", "closelast", "closeprice"),
        *("closingprice", "clspric", "收盘", "收盘价", "price", "last"),
    ),
    "open": ("adjopen", "open", "openprice", "opnpric", "开盘", "开盘价"),
    "high": ("adjhigh", "high", "highprice", "hghpric", "最高", "最高价"),
    "low": ("adjlow", "low", "lowprice", "lwpric", "最低", "最低价"),
    "volume": ("adjvolume", "volume", "vol", "tottrdqty", "ttltrdqnty", "ttltradgvol", "成交量"),
    "previous_close": ("preclose", "prevclose", "previousclose", "prvsclsgpric", "前收盘", "昨收"),
    "change": ("pctchg", "pctchange", "changepercent", "涨跌幅"),
}
_BESIDE_BARS = (
    *("per", "openint", "dividends", "dividend", "divcash", "exdividend", "dividendamount"),
    *("stocksplits", "splitfactor", "splitratio", "splitcoefficient", "capitalgains", "vwap"),
    *("closeunadj", "unadjustedvolume", "transactions", "tradecount", "change", "changepercent"),
    *("index", "year", "repaired", "series", "turnover", "value", "trades", "bid", "ask"),
)
# Vendors of bars give these, and a panel of characteristics seldom does.
_OF_VENDORS = (
    *("preclose", "prevclose", "previousclose", "prvsclsgpric", "pctchg", "pctchange", "amount"),
    *("money", "turn", "turnoverrate", "totalturnover", "tottrdval", "totaltrades", "adjfactor"),
    *("adjustflag", "tradestatus", "paused", "highlimit", "lowlimit", "limitup", "limitdown"),
    *("成交额", "涨跌幅", "涨跌额", "换手率", "振幅"),
)
_LABEL = re.compile("fwd|forward|future|next|target|label")
_KNOWN = {*_BESIDE_BARS, *_OF_VENDORS, *(name for names in _NAMES.values() for name in names)}
_HEADERS = [form.format(name) for name in _KNOWN for form in ("{}", "<{}>")]

_FEWEST_TICKERS = 5
_SAMPLED_FILES = 20
_FEWEST_DAYS = 100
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
    """The keys of the `prices` section."""
    files = [file for file in tables_in(path) if file.stat().st_size]
    whole = path.is_file() or any("=" in f.parent.name and is_parquet(f) for f in files)
    if path.is_file() and (keys := _recognize_wide(path, written)):
        return keys
    by_day = None
    for file in [path] if whole else files[:_SAMPLED_FILES]:
        table = DataFile(file, FileSettings.model_validate(written), "prices", _HEADERS)
        roles = _roles(table)
        if "entity" in roles and not whole and day_in_name(file):
            # A row index is no date here.
            roles = {role: name for role, name in roles.items() if name in table.columns}
        elif "date" not in roles:
            continue
        if "close" not in roles:
            continue
        # A folder is a panel only if its files are Parquet, and have the firm and the date.
        may_be_panel = whole or (is_parquet(file) and {"entity", "date"} <= roles.keys())
        if may_be_panel and _has_features(table):
            return None
        if "entity" not in roles and (whole or len(files) < 2):
            return None
        # A file may be empty, or too short to tell.
        with suppress(InputError):
            if "date" in roles and _is_daily(table, roles):
                return roles
            if "entity" in roles and len(files) >= _FEWEST_DAYS and not whole:
                by_day = roles
    # Files per day may sort in any order, so only all of them show how far apart they are.
    return by_day if by_day and _has_daily_files(path, files, by_day | written) else None


def _has_daily_files(path: Path, files: list[Path], keys: dict[str, str]) -> bool:
    prices = PriceSettings.model_validate(keys | {"path": path})
    try:
        return spacing(read_bars(prices, files)["timestamp"].unique()) == "daily"
    except InputError:
        # The files are bars, and the proposal settles the fault or reports it.
        return True


def _has_features(table: DataFile) -> bool:
    """Whether other columns of numbers make this a panel. A vendor of bars may add a few."""
    names = [plain_name(column) for column in table.columns]
    others = table.numeric([column for column in table.columns if plain_name(column) not in _KNOWN])
    few = len(others) <= len(_KNOWN.intersection(names)) and not set(names).isdisjoint(_OF_VENDORS)
    return bool(others) and (not few or any(_LABEL.search(plain_name(name)) for name in others))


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
    except Unsettled as error:
        guess: dict[str, Any] = error.guess
        found = _recognize_wide(path, written | guess)
        return found and found | guess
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
    keys: dict[str, Any] = {
        "path": path,
        "date": guess.date,
        "close": close,
        "volatility_index": volatility,
    }
    table = DataFile(path, FileSettings.model_validate(written), "market", [guess.date])
    try:
        table.dates(guess.date, table.read([table.date_column(guess.date)])[0], "daily")
    except Unsettled as error:
        keys |= error.guess
    return {k: v for k, v in (keys | {"returns": returns} | written).items() if v}


def _study(path: Path, keys: dict[str, Any], market: dict[str, Any] | None, folder: Path) -> str:
    def section(settings: dict[str, Any]) -> list[str]:
        relative = settings | {"path": relative_path(settings["path"], folder)}
        return [f"  {key}: {_text(value)}" for key, value in relative.items()]

    keys = {"path": path} | keys
    files = [file for file in tables_in(path) if market is None or file != market["path"]]
    keys, bars = _read_with_guesses(keys, files)
    days = trading_days(bars)
    closure = int(days.to_physical().diff().to_numpy()[1:].max(initial=0))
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
        "# The label is the next period's return, from the close a trading day after the signals'.",
        "# For a longer or a later one: label: {horizon: 3, delay: 2}",
        "",
        *(
            [
                "# The market is an equal-weighted index of these stocks, unless you give one.",
                "# market: {path: market.csv, date: date, close: close}",
            ]
            if market is None
            else ["market:", *section(market)]
        ),
        *(
            [f"regimes: {{max_stale_days: {min(closure, 366)}}}  # The exchange's longest closure."]
            if market is not None and closure > RegimeSettings().max_stale_days
            else []
        ),
        "",
        *price_lines(bars),
        "",
        *_windows(numbers, frequency, path),
    ]
    return "\n".join(lines) + "\n"


def _read_with_guesses(
    keys: dict[str, Any], files: list[Path]
) -> tuple[dict[str, Any], pl.DataFrame]:
    """The keys with a guess for whatever a run would refuse as unclear, and the bars."""
    try:
        return keys, read_bars(PriceSettings.model_validate(keys), files)
    except Unsettled as error:
        if keys | error.guess == keys:
            raise
        guess = error.guess
    return _read_with_guesses({k: v for k, v in (keys | guess).items() if v is not None}, files)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{yaml_text(k)}: {yaml_text(v)}" for k, v in value.items()) + "}"
    return "true" if value is True else yaml_text(value)


def _windows(numbers: pl.Series, frequency: Frequency, path: Path) -> list[str]:
    """The lines for folds and holdout: a tenth is sealed, and half the rest only trains."""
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
