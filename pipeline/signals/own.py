"""A study's own signals: SQL or Python over one firm's window, which ends with the row's period."""

import inspect
import re
from collections.abc import Callable, Mapping
from functools import partial
from threading import Lock

import numpy as np
import polars as pl

from panelgrove.errors import InputError, cause, first_line
from panelgrove.inputs.sql import read_sql
from panelgrove.panel.periods import Periods
from panelgrove.signals.functions import ROW, expand
from panelgrove.study.prices import OwnSignal

_KEYS = ["symbol", "period"]
_LISTING = "_listing"
_HIDDEN = (*_KEYS, _LISTING, ROW)
_PRICES = ("open", "high", "low", "close", "previous_close")
# Blocks of firms are computed on several threads, and a user's function may not expect that.
_ONE_AT_A_TIME = Lock()


def with_own_signals(
    table: pl.DataFrame,
    bars: pl.DataFrame,
    periods: Periods,
    market: pl.DataFrame,
    signals: Mapping[str, OwnSignal],
) -> pl.DataFrame:
    """`table`, the built-in signals of these bars' firms by period, with a column for each more."""
    daily = _daily(bars, periods, market)
    listings = daily.select(*_KEYS, _LISTING).unique(_KEYS, keep="last", maintain_order=True)
    listing = _on_keys_of(table, listings)[_LISTING].forward_fill()
    for name, signal in signals.items():
        # Of the names that bars and signals share, only the built-in one can mean the signal.
        hidden = {"timestamp", *daily.columns} - {"dollar_volume", *_KEYS}
        rows = table.drop(hidden, strict=False).rename({"stated": "date"})
        rows = rows.with_columns(listing).with_row_index(ROW)
        compute = _of_function if signal.sql is None else _of_sql
        found = compute(daily, rows, f"prices.signals.{name}", signal)
        table = table.with_columns(_on_keys_of(table, found)["value"].alias(name))
    return table


def after_split(bars: pl.DataFrame, ratio: float | pl.Expr) -> pl.DataFrame:
    """The bars as a vendor restates them after a later split. A power of two rounds nothing."""
    prices = [name for name in _PRICES if name in bars.columns]
    volume = [pl.col("volume") * ratio] if "volume" in bars.columns else []
    return bars.with_columns(pl.col(prices) / ratio, *volume)


def _daily(bars: pl.DataFrame, periods: Periods, market: pl.DataFrame) -> pl.DataFrame:
    close, follows = pl.col("close"), ~pl.col("first_bar")
    prices = pl.selectors.by_name("open", "high", "low", require_all=False)
    daily = bars.with_columns(
        pl.when(prices.is_finite() & (prices > 0)).then(prices),
        pl.col("first_bar").cum_sum().alias(_LISTING),
        period=pl.Series(periods.number(bars["timestamp"])),
        previous_close=pl.when(follows).then(close.shift()),
    ).with_columns(ret=close / pl.col("previous_close") - 1)
    if "volume" in bars.columns:
        volume = pl.when(pl.col("volume").is_between(0, np.inf, "left")).then("volume")
        daily = daily.with_columns(volume, dollar_volume=close * volume)
    returns = market.select("timestamp", market_ret=close / close.shift() - 1)
    daily = daily.join(returns, on="timestamp", how="left", maintain_order="left")
    return daily.drop("first_bar").rename({"timestamp": "date"}).with_row_index(ROW)


def _on_keys_of(rows: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    return rows.select(_KEYS).join(other, _KEYS, "left", maintain_order="left")


def _by_window(rows: pl.DataFrame, length: int, **values: pl.Expr) -> pl.DataFrame:
    """`values` for each firm and period. A window does not reach into an earlier listing."""
    windows = (
        rows.group_by(_LISTING, *_KEYS, maintain_order=True)
        if length == 1
        else rows.group_by_dynamic(
            "period",
            every="1i",
            period=f"{length}i",
            offset=f"-{length}i",
            closed="right",
            label="right",
            group_by=[_LISTING, "symbol"],
        )
    )
    found = windows.agg(**values).sort(_LISTING, "period")
    return found.unique(_KEYS, keep="last", maintain_order=True).drop(_LISTING)


def _of_sql(daily: pl.DataFrame, rows: pl.DataFrame, key: str, signal: OwnSignal) -> pl.DataFrame:
    columns = [column for column in daily.columns if column not in _HIDDEN]
    remedy = (
        f"Give one aggregate, such as avg(abs(ret)), of the columns {', '.join(columns)}, or "
        "combine earlier signals, as in mom_12_1 / vol_12m."
    )

    def read(sql: str, longest_lag: int | None = None) -> pl.Expr:
        try:
            expanded = expand(sql, longest_lag)
        except ValueError as error:
            raise InputError(f"{key} cannot be read as SQL: {error}.") from error
        return read_sql(expanded, key, {**rows.schema, **daily.schema})

    def evaluate(frame: pl.DataFrame, value: pl.Expr) -> pl.DataFrame:
        try:
            found = _by_window(frame, signal.periods, value=value)
        except pl.exceptions.PolarsError as error:
            reason = first_line(error)
            raise InputError(f"{key} cannot be computed: {reason}. {remedy}") from error
        if not ((kind := found["value"].dtype).is_numeric() or kind == pl.Boolean):
            raise InputError(f"{key} does not give one number a period. {remedy}")
        return _finite(found)

    sql = str(signal.sql)
    # A subquery could name a file as its table.
    if re.search(r"\b(select|table)\b", sql, re.IGNORECASE):
        raise InputError(f"{key} holds a query. {remedy}")
    names = set(read(sql).meta.root_names()) - {ROW}
    reused = names.intersection(rows.columns) - {*daily.columns}
    if unknown := names - {*columns, *reused}:
        raise InputError(f"{key}: there is no '{min(unknown)}'. {remedy}")
    if reused and names <= {*rows.columns}:
        return evaluate(rows, read(sql, signal.periods - 1).last())
    if reused:
        daily = daily.hstack(_on_keys_of(daily, rows.select(*_KEYS, *reused)).drop(_KEYS))
    compute = partial(evaluate, value=read(sql).last() if reused else read(sql))
    if names.isdisjoint([*_PRICES, "volume"]):
        return compute(daily)
    return _unless_level_dependent(compute, daily, key, signal)


def _of_function(
    daily: pl.DataFrame, rows: pl.DataFrame, key: str, signal: OwnSignal
) -> pl.DataFrame:
    """The function is handed a window at a time, and the signals that its parameters name."""
    function = partial(signal.load_function(), **signal.params)
    asked = set(list(inspect.signature(function).parameters)[1:]) - {*signal.params, *_HIDDEN}
    reused = [name for name in rows.columns if name in asked]
    windows = _by_window(daily, signal.periods, _start=pl.first(ROW), _bars=pl.len())
    dated = rows.drop_nulls("date").select(*_KEYS, *reused, _day="date")
    windows = windows.join(dated, _KEYS, maintain_order="left")
    calls = windows.fill_null(np.nan).select("symbol", "_day", *reused)

    def evaluate(frame: pl.DataFrame) -> pl.DataFrame:
        frame, values = frame.drop(_HIDDEN), []
        spans = zip(windows["_start"], windows["_bars"], calls.iter_rows(), strict=True)
        for start, length, (symbol, day, *given) in spans:
            try:
                value = function(
                    frame.slice(start, length), **dict(zip(reused, given, strict=True))
                )
                values.append(None if value is None else float(value))
            except Exception as error:
                raise InputError(
                    f"{key} failed on the bars of {symbol} up to {day} ({cause(error)}). It is "
                    "given a Polars frame of one or more bars, and must return a number or None."
                ) from error
        return _finite(windows.select(*_KEYS, value=pl.Series(values, dtype=pl.Float64)))

    with _ONE_AT_A_TIME:
        return _unless_level_dependent(evaluate, daily, key, signal)


def _finite(found: pl.DataFrame) -> pl.DataFrame:
    value = pl.col("value").cast(pl.Float64)
    return found.with_columns(pl.when(value.is_finite()).then(value))


def _unless_level_dependent(
    compute: Callable[[pl.DataFrame], pl.DataFrame],
    daily: pl.DataFrame,
    key: str,
    signal: OwnSignal,
) -> pl.DataFrame:
    """The signal, if a later split would change it in no window."""
    found = compute(daily)
    before, after = found["value"].to_numpy(), compute(after_split(daily, 8))["value"].to_numpy()
    usual = found.select(pl.col("value").abs().replace(0, None).median()).item() or 0
    same = np.isclose(before, after, rtol=1e-6, atol=1e-6 * usual, equal_nan=True)
    if same.all():
        return found
    # Where the close never moved, the spread of its logarithm is only rounding.
    moved = _by_window(daily, signal.periods, moved=pl.max("close") > pl.min("close"))
    if not _on_keys_of(found.filter(~same), moved)["moved"].any():
        return found.with_columns(pl.when(pl.Series(same)).then("value"))
    raise InputError(
        f"{key} depends on the level of a price or of the volume, which later splits have set. "
        "Divide it by another level, as in max(high) / last(close)."
        + " Its function must also keep nothing between calls."
        * (signal.sql is None)
    )
