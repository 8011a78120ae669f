"""What data files and their columns seem to be, for a first draft of a study."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.features import adjustment_factors
from panelgrove.inputs.formats.cells import identifiers, is_text
from panelgrove.inputs.names import FIRMS, SIZES
from panelgrove.inputs.proposal.liquidity import panel_lines
from panelgrove.panel.names import named_like_the_future
from panelgrove.panel.periods import spacing
from panelgrove.study.data import Frequency
from panelgrove.study.files import FileSettings

# The usual names of each role, the likeliest first.
_DATES = (
    *("eom", "date", "timestamp", "yyyymm", "mthcaldt", "dlycaldt", "datadate", "datetime"),
    *("month", "time"),
)
_YEARS = ("year", "fyear", "yyyy")
_RETURNS = (
    *("ret", "return", "returns", "mthret", "dlyret", "mretwd", "dretwd", "ret_exc", "exret"),
    *("excess_return", "label"),
)
HEADERS = (*_DATES, *FIRMS, *_RETURNS)
_PRICES = ("adj close", "adj_close", "adjclose", "close", "price")
_SIZES = (*SIZES, "mvel1")
_GROUPS = ("sector", "industry", "gsector", "ff49", "ff48", "ff12", "sic2", "gics", "siccd", "sic")
_BOOKKEEPING = (
    "index",
    "level_0",
    *_YEARS,
    "quarter",
    "fyearq",
    "fqtr",
    "fyr",
    "naics",
    "exchcd",
    "shrcd",
)
_OTHER_RETURNS = (*_RETURNS, "retx", "dlret", "mthretx", "dlyretx", "mretnd", "dretnd")
_SAMPLED_CELLS = 200
_MOST_TRIED = 20
"""A column of dates without a telling name is looked for among this many at either end."""
_FEWEST_WIDE_FIRMS = 10
_VOLATILITY = re.compile(r"vix.*|vstoxx|volatility_index", re.IGNORECASE)
_INDEX_RETURN = re.compile(r"sprtrn|[ve]wret[dx]|mkt([-_]?rf)?|ret|returns?", re.IGNORECASE)


@dataclass(frozen=True)
class Guess:
    """The roles of one file's columns, as their names and values suggest."""

    path: Path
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
    numeric: list[str]
    """The columns of numbers, without the date and the firm."""
    unread: list[str]
    """The columns that hold no numbers and have no role."""
    delisting: str | None
    row_per_date: bool
    liquidity: list[str]
    """The lines of that section, were this the panel."""
    identifiers: dict[str, set[str]]
    """The columns that could name the firm, the likeliest first, each with its firms."""

    @property
    def wide(self) -> bool:
        """Whether the columns seem to be firms."""
        return self.row_per_date and len(self.numeric) >= _FEWEST_WIDE_FIRMS and not self.label


def guess_roles(path: Path, settings: FileSettings, firm: str | None = None) -> Guess:
    """The roles of a file's columns. `firm` names the firm's, if another file has shown it."""
    data_file = DataFile(path, settings, "panel", HEADERS)
    date = _date_column(data_file)
    cells, problem = data_file.read([date])[0], None
    try:
        stated, precision = data_file.typed_dates(date, cells)
    except InputError as error:
        stated, precision, problem = pl.Series(dtype=pl.Date), "month", str(error)
    keys = _identifiers(data_file, date, cells)
    entity = firm or next(iter(keys), None)
    firms = keys.get(entity or "")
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
    other_returns = _present(data_file, _OTHER_RETURNS) if label not in future else []
    doubtful = {
        *future,
        *other_returns,
        *_present(data_file, (*_DATES, *FIRMS, *_GROUPS, *_BOOKKEEPING)),
    }
    doubtful.update(column for column in keys if _one_to_one(keys[column], keys[entity or column]))
    doubtful.update(adjustment_factors(numeric))
    exclude = [column for column in numeric if column in doubtful - {label, size, group}]
    frequency = None if problem else spacing(stated, firms)
    dates = stated.drop_nulls().unique().sort()
    firsts = precision == "day" and (dates.dt.day() == 1).all()
    return Guess(
        *(path, date or "date", entity, label, size, group, exclude),
        *(frequency, dates, firsts, problem, numeric),
        unread=[c for c in data_file.columns if c not in {*numeric, date, entity, group}],
        delisting=data_file.find("dlret") if label == data_file.find("ret") else None,
        row_per_date=cells.n_unique() == len(cells),
        liquidity=panel_lines(data_file, [c for c in numeric if c not in doubtful], firms),
        identifiers={
            c: set(keys[c].drop_nulls().unique().str.strip_chars_start("0")) for c in keys
        },
    )


def _present(data_file: DataFile, names: tuple[str, ...]) -> list[str]:
    return [column for name in names if (column := data_file.find(name)) is not None]


def _worded(columns: list[str], words: str) -> list[str]:
    """The columns whose names hold these words, as in a vendor's "Total Return (%)"."""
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
    unnamed = [] if data_file.row_index is None else [data_file.row_index]
    columns = list(dict.fromkeys([*candidates, *unnamed, *data_file.columns]))
    firms = _present(data_file, FIRMS)
    columns = [c for c in columns if c not in firms] or columns
    if len(columns) > _MOST_TRIED:
        columns = columns[:_MOST_TRIED] + columns[_MOST_TRIED:][-_MOST_TRIED:]
    batch = next(data_file.batches(columns, _SAMPLED_CELLS * len(columns)), [])
    found = [_precision(data_file, *pair) for pair in zip(columns, batch, strict=False)]
    years = _present(data_file, _YEARS)
    # Many a column of whole numbers could be years or day counts, so those need a fitting name.
    dated = [c for c, kind in zip(columns, found, strict=False) if kind not in (None, "year")]
    return next(
        iter([*(c for c in candidates if c in dated), *candidates, *dated, *years]), columns[0]
    )


def _precision(data_file: DataFile, column: str, cells: pl.Series) -> str | None:
    """How much of a date the first cells of a column hold, or None if they are no dates."""
    cells = cells.drop_nulls().head(_SAMPLED_CELLS)
    if cells.is_empty() or cells.dtype.is_nested():
        return None
    if (
        not cells.dtype.is_temporal()
        and identifiers(cells).str.contains(r"^-?\d{0,5}(\.\d+)?$").all()
    ):
        return "year"
    try:
        return data_file.typed_dates(column, cells)[1]
    except InputError as error:
        return "day" if "no date settles" in str(error) else None


def _identifiers(data_file: DataFile, date: str, dates: pl.Series) -> dict[str, pl.Series]:
    """Columns with a firm's usual name, and others that recur and tell a date's rows apart."""
    named = _present(data_file, FIRMS)
    others = [
        c
        for c in data_file.columns
        if (is_text(data_file.dtype(c)) or data_file.dtype(c).is_integer())
        and c not in (date, *named)
    ]
    columns = [*named, *([] if dates.is_unique().all() else others[:5])]
    stored = data_file.read(columns) if columns else []
    found, faults = dict(zip(columns, map(identifiers, stored), strict=True)), {}
    for column, firms in found.items():
        recurs = firms.n_unique() <= len(firms) / 2 and not firms.str.contains(r"\d[.,]\d").any()
        share = pl.DataFrame({"date": dates, "firm": firms}).drop_nulls().n_unique() / len(firms)
        if column in named or (recurs and share > 0.95):
            faults[column] = share <= 0.95, not recurs, column not in named, share < 1
    return {column: found[column] for column in sorted(faults, key=faults.__getitem__)}


def _one_to_one(first: pl.Series, second: pl.Series) -> bool:
    """Whether two columns map nearly one to one, as identifiers of the same firms do."""
    pairs = pl.DataFrame({"first": first, "second": second}).n_unique()
    return pairs <= 1.2 * min(first.n_unique(), second.n_unique())


def market_columns(guess: Guess) -> tuple[str, str | None, bool]:
    """The index's column, the volatility index's if there is one, and whether it holds returns."""
    volatility = next(filter(_VOLATILITY.fullmatch, guess.numeric), None)
    levels = [c for c in guess.numeric if re.search("close|price|level|spindx", c, re.IGNORECASE)]
    returns = list(filter(_INDEX_RETURN.fullmatch, guess.numeric))
    rest = [column for column in guess.numeric if column != volatility]
    return [*levels, *returns, *rest, *guess.numeric][0], volatility, bool(returns and not levels)
