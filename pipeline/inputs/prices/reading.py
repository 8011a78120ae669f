"""Reading daily prices from a long file, a wide file or a folder of files."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from panelgrove.errors import InputError
from panelgrove.inputs.capacity import BYTES_PER_BAR, require_room_for_keys
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.files import is_parquet, table_name
from panelgrove.inputs.formats.cells import identifiers
from panelgrove.inputs.formats.contents import Contents, in_memory
from panelgrove.inputs.formats.opening import open_contents
from panelgrove.inputs.names import plain_name
from panelgrove.inputs.prices.adjusting import adjusted_alike, is_adjusted
from panelgrove.inputs.prices.bars import clean_bars, coded
from panelgrove.inputs.prices.repeats import RepeatedBars, main_series
from panelgrove.numerics.parallel import thread_map
from panelgrove.study.prices import PriceSettings

_CELLS = 4_000_000
Table = tuple[DataFile, str | None]
"""A table, and the ticker of all its rows unless it has a column of tickers."""

_MOST_SERIES, _COLUMNS_TRIED = 300, 4
_DAY_IN_NAME = re.compile(
    r"(?<!\d)(\d{4}[-_./]\d\d?[-_./]\d\d?|\d\d?[-_.]\d\d?[-_.]\d{4}|\d{8}|\d{6}"
    r"|\d\d[-_]?[A-Za-z]{3}[-_]?\d{2,4})(?!\d)"
)
_OTHER_CLOSES = {"unadjusted": ["close"], "adjusted": ["adjclose", "adjustedclose", "closeadj"]}
_PLAIN = (pl.String, pl.Categorical, pl.Date, pl.Datetime)
_PAIR = re.compile(r"\('(.*)', '(.*)'\)")
"""How pandas saves the name of a column that has two headers."""


def read_bars(
    prices: PriceSettings, files: Sequence[Path], notes: list[str] | None = None
) -> pl.DataFrame:
    """The bars in these files, adjusted alike, as `clean_bars` gives them."""
    return quoted_bars(prices, files, [] if notes is None else notes)[0]


def quoted_bars(
    prices: PriceSettings, files: Sequence[Path], notes: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`read_bars`, and each firm's last: its row, symbol, day, and the price at which it traded."""
    require_room_for_keys(files, BYTES_PER_BAR)
    try:
        bars = clean_bars(_rows(prices, files, notes), prices.path, notes, prices.repeats)
    except RepeatedBars as error:
        raise (_series_refusal(prices, files, str(error).partition(". Keep")[0]) or error) from None
    last = bars.with_row_index("row").filter(
        pl.col("symbol").ne_missing(pl.col("symbol").shift(-1))
    )
    traded = pl.col("unadjusted" if "unadjusted" in bars.columns else "close").abs()
    price = pl.when(traded.is_finite() & (traded > 0)).then(traded)
    quotes = last.select("row", pl.col("symbol").cast(pl.String), day="timestamp", price=price)
    return adjusted_alike(bars, prices, notes), quotes


def _rows(
    prices: PriceSettings, files: Sequence[Path], notes: list[str], series: str | None = None
) -> pl.DataFrame:
    """The rows with their keys and the parts of a bar, and with the column `series` as text."""
    batches, first = list[pl.DataFrame](), None
    for table, ticker in price_tables(prices, files, notes):
        first = first or table
        batches += _batches(table, ticker, prices, series)
        notes += [remark for remark in table.remarks if remark not in notes]
    if first is None or not batches:
        kept = ", and the values in prices.keep" if prices.keep else ""
        raise InputError(
            f"{prices.path} has no rows with a date and the column '{prices.close}'. Check "
            f"prices.date and prices.close{kept}."
        )
    # Dates are read together, since one file of a folder may not settle day-first or month-first.
    first.path = prices.path
    if any("unadjusted" in batch for batch in batches):
        batches = [b if "unadjusted" in b else b.with_columns(unadjusted="close") for b in batches]
    rows = pl.concat(batches, how="diagonal_relaxed", rechunk=False)
    del batches
    dates = first.dates(prices.date or "file name", rows["timestamp"], "daily")
    rows = rows.with_columns(dates["timestamp"])
    if prices.entity is not None and prices.layout == "long":
        rows = rows.with_columns(symbol=coded(rows["symbol"], partial(first.firms, prices.entity)))
    return rows


def _series_refusal(
    prices: PriceSettings, files: Sequence[Path], problem: str
) -> RepeatedBars | None:
    """The refusal that names a column of few values, if one tells the repeated bars apart."""
    table = next(price_tables(prices, files, []))[0]
    used = {table.find(name or "") for name in (prices.date, prices.entity, prices.close)}
    others = [c for c in table.columns if c not in used and not table.dtype(c).is_nested()]
    top = next(table.batches(others), []) if others else []
    values = {name: cells.head(5_000).n_unique() for name, cells in zip(others, top, strict=False)}
    few = [name for name in values if values[name] <= min(_MOST_SERIES, len(top[0]) / 2)]
    for name in sorted(few, key=lambda name: (values[name] == 1, values[name]))[:_COLUMNS_TRIED]:
        with suppress(InputError):
            if kept := main_series(_rows(prices, files, [], name)):
                return RepeatedBars(
                    f"{problem}, which differ in '{name}'. Choose among them, as with "
                    f"prices.keep: {{{name}: [{', '.join(kept)}]}}.",
                    keep=(prices.keep or {}) | {name: kept},
                )
    return None


def day_in_name(path: Path) -> str | None:
    """The date in a file's name as it is typed there, with any folders for the year and month."""
    found = _DAY_IN_NAME.findall("/".join(path.parts[-3:]))
    return found[-1] if found else None


def _batches(
    table: DataFile, ticker: str | None, prices: PriceSettings, series: str | None
) -> Iterator[pl.DataFrame]:
    keys = {} if prices.date is None else {"timestamp": table.date_column(prices.date)}
    keys |= {} if series is None else {"series": table.column(series, "prices.keep")}
    keep = {table.column(name, "prices.keep"): kept for name, kept in (prices.keep or {}).items()}
    if ticker is None:
        keys["symbol"] = table.column(prices.entity or "", "prices.entity")
    values = {role: table.column(name, f"prices.{role}") for role, name in prices.columns().items()}
    values |= _other_close(table, prices)
    style = table.style()
    for batch in table.batches([*keys.values(), *values.values(), *keep], _CELLS):
        for kept in reversed(keep.values()):
            chosen = identifiers(batch.pop()).is_in(kept)
            batch = [column.filter(chosen) for column in batch]
        cells = dict(zip([*keys, *values], batch, strict=True))
        columns = [(name, cells[role], style) for role, name in values.items()]
        threads = None if len(batch[0]) > _CELLS // len(batch) else 1
        cells |= zip(values, thread_map(lambda c: table.numbers(*c), columns, threads), strict=True)
        rows = pl.DataFrame(cells)
        if ticker is not None:
            rows = rows.with_columns(symbol=pl.lit(ticker))
        if prices.date is None:
            rows = rows.with_columns(timestamp=pl.lit(day_in_name(table.path)))
        if series is not None:
            rows = rows.with_columns(series=identifiers(rows["series"]))
        if len(rows):
            yield rows


def _other_close(table: DataFile, prices: PriceSettings) -> dict[str, str]:
    """The `unadjusted` close beside an adjusted one, or the `adjusted` one beside a plain one."""
    if prices.unadjusted_close is not None:
        return {"unadjusted": table.column(prices.unadjusted_close, "prices.unadjusted_close")}
    role = "unadjusted" if is_adjusted(prices.close) else "adjusted"
    found = [column for column in table.columns if plain_name(column) in _OTHER_CLOSES[role]]
    return {role: found[0]} if found else {}


def price_tables(prices: PriceSettings, files: Sequence[Path], notes: list[str]) -> Iterator[Table]:
    """The tables of bars in these files, whatever their layout."""
    wanted = [prices.date, prices.entity, *prices.columns().values()]
    if prices.layout == "wide":
        yield from _wide(prices)
    elif prices.path.is_file() or (prices.entity and prices.date and all(map(is_parquet, files))):
        if prices.date is None:
            raise InputError(f"{prices.path} is one file, so set prices.date to its date column.")
        if prices.entity is None:
            raise InputError(
                f"{prices.path} is one file, so set prices.entity to its ticker column, or "
                "prices.layout: wide if it has a column for each ticker."
            )
        yield _long(prices, wanted), None
    else:
        yield from _folder(prices, files, wanted, notes)


def _long(prices: PriceSettings, wanted: Collection[str | None]) -> DataFile:
    """A long table of bars. Polars reads plain Parquet several times as fast as Arrow does here."""
    path = prices.path
    table = DataFile(path, prices, "prices", wanted)
    if not (path.is_file() and is_parquet(path)):
        return table
    contents = open_contents(path, prices, "prices", [])
    stored = pq.read_schema(path).types
    if not all(kind.is_numeric() or kind in _PLAIN for kind in contents.dtypes) or any(
        getattr(kind, "tz", None) for kind in stored
    ):
        return table

    def column(position: int) -> pl.Series:
        cells = pl.read_parquet(path, columns=[position], glob=False).to_series()
        if cells.n_chunks() == 1 or not cells.dtype.is_float() or cells.has_nulls():
            return cells
        # Kernels need one piece, and NumPy gets fresh memory faster than Polars does.
        return pl.Series(np.concatenate([piece.to_numpy() for piece in cells.get_chunks()]))

    def batches(positions: Sequence[int], rows: int) -> Iterator[list[pl.Series]]:
        yield thread_map(column, positions)

    return DataFile(path, prices, "prices", wanted, replace(contents, batches=batches))


def _folder(
    prices: PriceSettings, files: Sequence[Path], wanted: Collection[str | None], notes: list[str]
) -> Iterator[Table]:
    """A folder's tables of bars, without the empty files and ticker lists that vendors add."""
    skipped, marks = [], [name for name in (prices.date, prices.close) if name]
    for path in files:
        table = DataFile(path, prices, "prices", wanted) if path.stat().st_size else None
        if table is not None and any(map(table.find, marks)):
            if prices.date is None and day_in_name(path) is None:
                raise InputError(
                    f"{path} has no date in its name. Name it like 2021-03-15{path.suffix}, move "
                    "it out of the folder, or set prices.date to the date column."
                )
            yield table, None if prices.entity else table_name(path)
        else:
            skipped.append(path.name)
    if skipped:
        some = ", ".join(skipped[:5]) + f" and {len(skipped) - 5:,} more" * (len(skipped) > 5)
        notes.append(f"skipped what has no column {' or '.join(map(repr, marks))}: {some}.")


def _wide(prices: PriceSettings) -> Iterator[Table]:
    """A table for each ticker of a wide file: its closes or, under two headers, whole bars."""
    assert prices.date is not None
    table = DataFile(prices.path, prices, "prices", [prices.date], _under_two_headers(prices))
    date = table.find(f"('{prices.date}', '')") or table.date_column(prices.date)
    columns = [column for column in table.columns if column != date]
    pairs = [
        found.groups() if (found := _PAIR.fullmatch(c)) else (prices.close, c) for c in columns
    ]
    if not any("close" in plain_name(part) or part == prices.close for part, _ in pairs):
        pairs = [pair[::-1] for pair in pairs]
    require_room_for_keys([prices.path], BYTES_PER_BAR, len({ticker for _, ticker in pairs}))
    cells, *stored = table.read([date, *columns])
    dates = table.dates(date, cells, "daily")["timestamp"]
    tickers = {ticker: {prices.date: dates} for _, ticker in pairs}
    for (part, ticker), column, values in zip(pairs, columns, stored, strict=True):
        hint = "With prices.layout: wide, every column but the date is a ticker's."
        tickers[ticker][part] = table.numbers(column, values, table.style(), hint)
    for ticker, parts in tickers.items():
        contents = in_memory(list(parts), list(parts.values()))
        yield DataFile(prices.path, prices, "prices", [], contents), ticker


def _under_two_headers(prices: PriceSettings) -> Contents | None:
    """The file under names that join its two header rows, if it has two as yfinance writes."""
    if prices.header_row is not None or prices.path.suffix.lower() != ".csv":
        return None
    rows = []
    for number in (1, 2):
        settings = prices.model_copy(update={"header_row": number})
        try:
            rows.append(open_contents(prices.path, settings, "prices", []))
        except (OSError, ValueError):
            # The plain reader says what is wrong with the file.
            return None
    if not any([plain_name(name) for name in row.names].count("close") > 1 for row in rows):
        return None
    names = [f"('{a}', '{b}')" for a, b in zip(rows[0].names, rows[1].names, strict=False)]
    return replace(rows[1], names=[str(prices.date), *names[1:]])
