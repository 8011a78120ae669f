"""What a data file's columns seem to be, for a first draft of its study."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.cells import identifiers, is_text
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.features import named_like_the_future
from panelgrove.study.data import FileSettings, Frequency

# The usual names of each role, the likeliest first.
_DATES = ("eom", "date", "timestamp", "yyyymm", "mthcaldt", "datadate", "datetime", "month", "time")
_FIRMS = (
    *("id", "permno", "symbol", "ticker", "gvkey", "isin", "sedol", "cusip", "permco"),
    *("firm", "firm_id", "stock", "stock_id", "asset", "entity", "secid", "cik"),
)
_RETURNS = ("ret", "return", "returns", "mthret", "ret_exc", "exret", "excess_return", "label")
_PRICES = ("adj close", "adj_close", "adjclose", "close", "price")
_SIZES = ("me", "market_cap", "marketcap", "mktcap", "market_equity", "mcap", "mthcap", "mvel1")
_GROUPS = ("sector", "industry", "gsector", "ff49", "ff48", "ff12", "sic2", "gics", "siccd", "sic")
_BOOKKEEPING = ("index", "level_0", "year", "yyyy", "quarter", "naics", "exchcd", "shrcd")
_LONGEST_STEP: dict[Frequency, int] = {"daily": 4, "weekly": 14, "monthly": 45}


@dataclass(frozen=True)
class Guess:
    date: str
    entity: str | None
    label: str | None
    size: str | None
    group: str | None
    exclude: list[str]
    frequency: Frequency | None
    dates: pl.Series
    """The distinct dates, sorted. Empty if they cannot be read without a setting."""
    first_of_month: bool
    date_problem: str | None


def guess_roles(path: Path) -> Guess:
    data_file = DataFile(path, FileSettings(), "panel", [*_DATES, *_FIRMS, *_RETURNS])
    date = _date_column(data_file)
    cells, problem = data_file.read([date])[0], None
    try:
        stated, precision = data_file.typed_dates(date, cells)
    except InputError as error:
        stated, precision, problem = pl.Series(dtype=pl.Date), "month", str(error)
    entity, firms = _entity(data_file, date, cells)
    numeric = [c for c in data_file.numeric(data_file.columns) if c not in (date, entity)]
    future = named_like_the_future(numeric)
    labels = [
        *(column for column in future if "ret" in column.casefold()),
        *_present(data_file, _RETURNS),
        *future,
        *_present(data_file, _PRICES),
        *_worded(numeric, r"\breturns?\b(?! on)"),
    ]
    sizes = [*_present(data_file, _SIZES), *_worded(numeric, r"^(market|mkt) (cap|value)")]
    label, size, group = (
        next(iter(found), None) for found in (labels, sizes, _present(data_file, _GROUPS))
    )
    # Beside a return as the label, another return may be the same thing under a second name.
    twins = _present(data_file, (*_RETURNS, "retx", "dlret")) if label not in future else []
    doubtful = {*future, *twins, *_present(data_file, (*_DATES, *_FIRMS, *_GROUPS, *_BOOKKEEPING))}
    exclude = [column for column in numeric if column in doubtful - {label, size, group}]
    frequency = None if problem else _frequency(stated, firms)
    dates = stated.drop_nulls().unique().sort()
    firsts = precision == "day" and (dates.dt.day() == 1).all()
    return Guess(date, entity, label, size, group, exclude, frequency, dates, firsts, problem)


def _present(data_file: DataFile, names: tuple[str, ...]) -> list[str]:
    return [column for name in names if (column := data_file.find(name)) is not None]


def _worded(columns: list[str], words: str) -> list[str]:
    """Vendors write names out, as in "Total Return (%)"."""
    return [c for c in columns if re.search(words, re.sub(r"[\W_]+", " ", c.casefold()))]


def _date_column(data_file: DataFile) -> str:
    candidates = [
        *_present(data_file, _DATES),
        *(
            column
            for column in data_file.columns
            if data_file.dtype(column) in (pl.Date, pl.Datetime)
        ),
        *(column for column in data_file.columns if "date" in column.casefold()),
    ]
    return candidates[0] if candidates else data_file.columns[0]


def _entity(
    data_file: DataFile, date: str, dates: pl.Series
) -> tuple[str | None, pl.Series | None]:
    """A column with a firm's usual name, or else one that recurs and tells a date's rows apart."""
    named = _present(data_file, _FIRMS)
    others = [
        c
        for c in data_file.columns
        if is_text(data_file.dtype(c)) or data_file.dtype(c).is_integer()
    ]
    for column in [*named, *(c for c in others[:5] if c != date and c not in named)]:
        firms = identifiers(data_file.read([column])[0])
        keys = pl.DataFrame({"date": dates, "firm": firms})
        recurs = firms.n_unique() <= len(firms) / 2 and not firms.str.contains(r"\d[.,]\d").any()
        if not firms.has_nulls() and keys.n_unique() == len(keys) and (recurs or column in named):
            return column, firms
    return (named[0], identifiers(data_file.read(named[:1])[0])) if named else (None, None)


def _frequency(stated: pl.Series, firms: pl.Series | None) -> Frequency | None:
    """By the usual number of days from a firm's row to its next."""
    rows = pl.DataFrame({"date": stated}).with_columns(firm=pl.lit(firms)).unique().sort("date")
    step = rows.select(pl.col("date").diff().over("firm").dt.total_days().median()).item()
    if step is None:
        return None
    return next((name for name, days in _LONGEST_STEP.items() if step <= days), "quarterly")
