"""Reading a study's daily prices."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.names import plain_name
from panelgrove.inputs.prices.bars import clean_bars
from panelgrove.inputs.prices.layouts import price_tables
from panelgrove.study.prices import PriceSettings

_CELLS = 4_000_000


def read_bars(
    prices: PriceSettings, files: Sequence[Path], notes: list[str] | None = None
) -> pl.DataFrame:
    """The bars in these files, adjusted alike, as `clean_bars` gives them."""
    notes = [] if notes is None else notes
    batches, first = list[pl.DataFrame](), None
    for table, ticker in price_tables(prices, files, notes):
        first = first or table
        batches += _batches(table, ticker, prices)
        notes += [remark for remark in table.remarks if remark not in notes]
    if first is None or not batches:
        raise InputError(
            f"{prices.path} has no rows with the columns '{prices.date}' and '{prices.close}'. "
            "Check prices.date and prices.close."
        )
    # Dates are read together, since one file of a folder may not settle day-first or month-first.
    first.path = prices.path
    rows = pl.concat(batches, how="vertical_relaxed", rechunk=False)
    del batches
    rows = rows.with_columns(first.dates(prices.date, rows["timestamp"], "daily")["timestamp"])
    if prices.entity is not None and prices.layout == "long":
        rows = rows.with_columns(symbol=first.firms(prices.entity, rows["symbol"]))
    return clean_bars(rows, prices.path, notes)


def _batches(table: DataFile, ticker: str | None, prices: PriceSettings) -> Iterator[pl.DataFrame]:
    keys = {"timestamp": table.date_column(prices.date)}
    if ticker is None:
        keys["symbol"] = table.column(prices.entity or "", "prices.entity")
    values = {role: table.column(name, f"prices.{role}") for role, name in prices.columns().items()}
    unadjusted = _unadjusted_close(table, prices)
    stale = [role for role, name in values.items() if role != "close" and not _is_adjusted(name)]
    if unadjusted is not None and stale:
        values["unadjusted"] = unadjusted
    style = table.style()
    for batch in table.batches([*keys.values(), *values.values()], _CELLS):
        cells = dict(zip([*keys, *values], batch, strict=True))
        cells |= {role: table.numbers(name, cells[role], style) for role, name in values.items()}
        rows = pl.DataFrame(cells)
        if ticker is not None:
            rows = rows.with_columns(symbol=pl.lit(ticker))
        if len(rows):
            yield _adjusted(rows, stale) if "unadjusted" in values else rows


def _is_adjusted(column: str) -> bool:
    name = plain_name(column)
    return "adj" in name and "unadj" not in name


def _unadjusted_close(table: DataFile, prices: PriceSettings) -> str | None:
    if prices.unadjusted_close is not None:
        return table.column(prices.unadjusted_close, "prices.unadjusted_close")
    plain = (column for column in table.columns if plain_name(column) == "close")
    return next(plain, None) if _is_adjusted(prices.close) else None


def _adjusted(rows: pl.DataFrame, stale: list[str]) -> pl.DataFrame:
    """The `stale` columns adjusted as the close is. Close times volume stays the money traded."""
    factor = pl.col("close") / pl.col("unadjusted")
    scaled = (
        pl.col(role) / factor if role == "volume" else pl.col(role) * factor for role in stale
    )
    return rows.with_columns(scaled).drop("unadjusted")
