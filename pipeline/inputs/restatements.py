"""The fiscal periods of a file that is dated by publication, and the rows that come too late."""

import re

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.names import plain_name

_PERIOD = re.compile(
    r".*(period|fiscal|quarter|qtr|year).*|datadate|end(date)?|accper|calendardate|ddate|f[yq]e?"
)
_QUARTER = re.compile(r"f(iscal)?(qtr|quarter|q|period|p)|qtr|quarter")
_SAMPLED_CELLS = 200
_NEARLY_ALL = 0.9


def other_dates(data_file: DataFile, columns: list[str]) -> dict[str, tuple[pl.Series, str]]:
    """Those of `columns` that hold dates, each with its dates and their precision.

    Any whole number could be a date, so a column of numbers counts only by its name.
    """
    first = next(data_file.batches(columns, _SAMPLED_CELLS * len(columns)), []) if columns else []
    found: dict[str, tuple[pl.Series, str]] = {}
    for column, cells in zip(columns, first, strict=False):
        named = _PERIOD.fullmatch(plain_name(column)) or "date" in column.casefold()
        written = cells.dtype == pl.String and cells.str.contains(r"\w[-/]\w|\d\.\d+\.\d").any()
        if named or written or cells.dtype.is_temporal():
            try:
                dates, precision = data_file.any_dates(column, data_file.read([column])[0])
            except InputError:
                if written and _PERIOD.fullmatch(plain_name(column)):
                    data_file.remarks.append(
                        f"cannot read {column!r} as dates, so it does not tell restatements apart."
                    )
            else:
                found |= {column: (dates, precision)} if dates.count() else {}
    return found


def period_columns(
    columns: list[str], others: dict[str, tuple[pl.Series, str]], published: pl.Series
) -> list[str]:
    """The columns that say which period a row describes, the weightiest first."""

    def fits(column: str) -> bool:
        dates, precision = others[column]
        # A fiscal year or quarter may be numbered ahead of the calendar.
        begun = dates if precision == "day" else dates.dt.offset_by("-1y")
        ends = precision != "day" or _nearly_all(dates == dates.dt.month_end())
        return _nearly_all(begun < published) and bool(
            _PERIOD.fullmatch(plain_name(column)) or ends
        )

    def fineness(column: str) -> tuple[bool, bool, int]:
        dates, precision = others[column]
        return precision != "year", bool(_PERIOD.fullmatch(plain_name(column))), dates.n_unique()

    best = max(filter(fits, others), key=fineness, default=None)
    if best is None or _PERIOD.fullmatch(plain_name(published.name)):
        return []
    if others[best][1] != "year":
        return [best]
    # Such a file is dated by its periods, whose fiscal numbers step back if the year is changed.
    if _nearly_all(published == published.dt.month_end()):
        return []
    return [best, *[column for column in columns if _QUARTER.fullmatch(plain_name(column))][:1]]


def _nearly_all(truths: pl.Series) -> bool:
    return truths.sum() >= _NEARLY_ALL * truths.count()


def period_order(data_file: DataFile, columns: list[str]) -> pl.Series:
    """A number that rises with each row's period, and is null where that is not given."""
    parts: dict[str, pl.Series] = {}
    for column, cells in zip(columns, data_file.read(columns), strict=True):
        text = data_file.sectors(column, cells)
        numbered = text.str.extract(r"^[Qq]?(\d\d?)$").cast(pl.Int32)
        # The fourth quarter's report may be called the year's.
        numbered = numbered.set(text.str.to_uppercase() == "FY", 4)
        whole = numbered.count() == text.count()
        try:
            parts[str(len(parts))] = numbered if whole else data_file.any_dates(column, cells)[0]
        except InputError as error:
            raise InputError(f"{error} If it is no period, set panel.join.period.") from error
    given = pl.all_horizontal(pl.all().is_not_null())
    order = pl.when(given).then(pl.struct(pl.all()).rank("dense"))
    return pl.DataFrame(parts).select(order).to_series()


def superseded(keys: pl.DataFrame, order: pl.Series) -> pl.Series:
    """Which rows describe an older period than one that their firm had published by that day."""
    period = pl.col("period")
    rows = keys.with_columns(period=order).with_row_index()
    rows = rows.sort("timestamp", "period", descending=[False, True], nulls_last=True)
    late = rows.select("index", late=period < period.cum_max().over("symbol"))
    return late.sort("index")["late"].fill_null(False)
