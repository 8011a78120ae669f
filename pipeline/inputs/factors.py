"""Reading factor returns, from Kenneth French's files as they are downloaded or a plain table."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.formats.cells import identifiers
from panelgrove.inputs.names import find, plain_name
from panelgrove.panel.frames import refuse_infinite
from panelgrove.panel.periods import period_end
from panelgrove.study.data import Frequency
from panelgrove.study.factors import FactorSettings

RISK_FREE = "RF"
_DATES = ("date", "timestamp", "month")
_DATE_PARTS = ("year", "quarter", "month", "day")
_RISK_FREE = ("rf", "riskfree", "riskfreerate")
_MARKET = ("mktrf", "mktexcess", "rmrf", "rmkt", "mkt", "market", "marketexcess")
_STYLES = ("smb", "hml", "rmw", "cma", "umd", "wml", "mom", "rme", "ria", "rroe", "qmj", "bab")
_LONGEST_GAP: dict[Frequency, int] = {"daily": 4, "weekly": 10, "monthly": 45, "quarterly": 135}
# The usual size of a return is at least 0.2 in percent (daily), and at most 0.05 as a decimal.
_SMALLEST_IN_PERCENT = 0.1
_EARLIEST = 60


def read_factors(settings: FactorSettings, *, risk_free: bool = False) -> pl.DataFrame:
    """timestamp (the last day of the period earned) and each factor's decimal return.

    With `risk_free`, the file's risk-free rate, if it has one, follows them as `RISK_FREE`.
    """
    wanted = [*([settings.date] if settings.date else (*_DATES, "year")), settings.market]
    file = DataFile(settings.path, settings, "factors", [*wanted, *(settings.columns or ())])
    parts = list(filter(None, map(file.find, _DATE_PARTS)))
    if settings.date is not None:
        date = file.date_column(settings.date)
    else:
        usual = [*map(file.find, _DATES), *parts[:-1], file.row_index, *file.columns]
        date = next(name for name in usual if name is not None)
    names = file.numeric([name for name in file.columns if name not in (date, *parts)])
    if settings.columns is not None:
        rates = [name for name in names if risk_free and plain_name(name) in _RISK_FREE]
        chosen = [file.column(name, "factors.columns") for name in settings.columns]
        names = list(dict.fromkeys([*chosen, *rates]))
    cells, *stored = file.read([date, *names])
    if date in parts and parts[0] == file.find("year") and len(parts) > 1:
        cells = _dates_from_parts(file, parts, cells)
    style = file.style()
    columns = [file.numbers(n, c, style).alias(n) for n, c in zip(names, stored, strict=True)]
    dates = file.typed_dates(date, cells)[0]
    return factor_table(dates, columns, settings, str(settings.path), risk_free)


def _dates_from_parts(file: DataFile, parts: list[str], whole: pl.Series) -> pl.Series:
    """Dates from a column of years and those of months and days, or of quarters."""
    texts = dict(zip(map(str.casefold, parts), map(identifiers, file.read(parts)), strict=True))
    if "month" not in texts:
        quarter = texts.get("quarter", texts["year"]).str.strip_chars_start("Qq")
        return texts["year"] + "Q" + quarter if (quarter.str.len_chars() == 1).all() else whole
    year, month, day = texts["year"], texts["month"], texts.get("day")
    if not month.str.contains(r"^(\d\d?|[A-Za-z]+)$").any():
        return whole
    return month + "-" + year if day is None else year + "-" + month + "-" + day


def factor_table(
    dates: pl.Series,
    columns: Sequence[pl.Series],
    settings: FactorSettings,
    owner: str,
    risk_free: bool,
) -> pl.DataFrame:
    """What `read_factors` gives, from dates and numeric columns. Messages name `owner`."""
    if dates.has_nulls() or dates.n_unique() < max(len(dates), 3):
        raise InputError(
            f"{owner} needs a row for each of at least three periods, each with a date of its "
            "own. Give one row per period and one column per factor."
        )
    given = {column.name: column.cast(pl.Float64).fill_nan(None) for column in columns}
    names = [_named(name, list(given), owner, "columns") for name in settings.columns or given]
    names = [name for name in dict.fromkeys(names) if plain_name(name) not in _RISK_FREE]
    if not names or "timestamp" in names:
        raise InputError(f"{owner} has no factor beside its dates and RF. Check factors.path.")
    for name in names:
        refuse_infinite(given[name], f"{owner}: column '{name}'")
        if given[name].count() == 0:
            raise InputError(f"{owner}: '{name}' has no values. Choose with factors.columns.")
    market_factor(names, settings.market, owner)
    ends = period_end(dates, factor_frequency(dates, owner))
    for end in ends.filter(ends.is_duplicated()).head(1):
        raise InputError(f"{owner} has two rows in the period that ends on {end}. Keep one.")
    table = pl.DataFrame([ends.alias("timestamp"), *(given[name] for name in names)])
    rates = [own for name, own in given.items() if plain_name(name) in _RISK_FREE and own.count()]
    if risk_free and rates:
        refuse_infinite(rates[0], f"{owner}: column '{rates[0].name}'")
        table = table.with_columns(rates[0].alias(RISK_FREE))
    return _as_decimals(table.sort("timestamp"), settings.percent, owner)


def factor_frequency(dates: pl.Series, owner: str = "The table of factors") -> Frequency:
    """The usual spacing of at least two dates."""
    usual = np.median(np.diff(dates.sort().to_physical().to_numpy()))
    for frequency, longest in _LONGEST_GAP.items():
        if usual <= longest:
            return frequency
    raise InputError(f"{owner} has dates over a quarter apart. Give monthly or daily factors.")


def market_factor(names: Sequence[str], named: str | None, owner: str = "factors") -> str | None:
    """Which of the factors is the market, if any."""
    if named is not None:
        return _named(named, names, owner, "market")
    by_spelling = {plain_name(name): name for name in names}
    return next((by_spelling[name] for name in _MARKET if name in by_spelling), None)


def named_like_factors(names: Sequence[str]) -> bool:
    """Whether at least two of the names are those of well-known factors, and one is no market."""
    plain = set(map(plain_name, names))
    return bool(plain & {*_STYLES}) and len(plain & {*_STYLES, *_MARKET, *_RISK_FREE}) > 1


def _named(name: str, names: Sequence[str], owner: str, key: str) -> str:
    if (found := find(name, names)) is not None:
        return found
    hint = suggestion(name, names, f"It has {', '.join(names)}.")
    raise InputError(f"{owner} has no factor '{name}' (factors.{key}). {hint}")


def _as_decimals(table: pl.DataFrame, percent: bool | None, owner: str) -> pl.DataFrame:
    """The returns as decimals. The earliest decide the unit, so that no sealed one can."""
    factors = pl.exclude("timestamp", RISK_FREE)
    sizes = table.select(factors.drop_nulls().head(_EARLIEST).abs().median()).row(0)
    usual = float(np.median(sizes))
    large = usual > _SMALLEST_IN_PERCENT
    near = _SMALLEST_IN_PERCENT / 2.5 < usual < 2.5 * _SMALLEST_IN_PERCENT
    if percent not in (None, large) and not near:
        raise InputError(
            f"{owner}: a factor's usual return is {usual:.3g} in size, which is "
            f"{'in percent' if large else 'a decimal'}. Set factors.percent: {str(large).lower()}."
        )
    if large if percent is None else percent:
        table = table.with_columns(pl.exclude("timestamp") / 100)
    for column in table.drop("timestamp"):
        if (column <= -1).any() or (column > 0.5).sum() > column.count() / 2:
            raise InputError(
                f"{owner}: column '{column.name}' does not hold returns. List any code for a "
                "missing value in factors.missing, or choose the factors with factors.columns."
            )
    return table
