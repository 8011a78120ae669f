"""Reading a column of dates, in whichever one form the whole column has."""

import re
from datetime import date, datetime
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.cells import identifiers
from panelgrove.study.data import FileSettings

Precision = Literal["day", "month", "quarter"]

_YEARS = range(1700, 2300)
_TIME_OF_DAY = re.compile(r"(?<=\d\d)[T :]\s*\d{1,2}:\d\d.*$")
_ZONE = re.compile(r"\d:\d\d.*(Z|[-+]\d\d(:?\d\d)?)$")
_QUARTER = "%Y-q-%m"
# Each form is a shape and its format, once punctuation has been reduced to dashes.
_FORMS = [
    (r"\d{4}-\d\d?-\d\d?", "%Y-%m-%d"),
    (r"\d{8}", "%Y%m%d"),
    (r"\d\d?-\d\d?-\d{4}", "%m-%d-%Y"),
    (r"\d\d?-\d\d?-\d{4}", "%d-%m-%Y"),
    (r"\d\d?-[a-z]+-\d{4}", "%d-%b-%Y"),
    (r"[a-z]+-\d\d?-\d{4}", "%b-%d-%Y"),
    (r"\d{6}", "%Y%m"),
    (r"\d{4}-\d\d?", "%Y-%m"),
    (r"\d{4}-m-\d\d?", "%Y-m-%m"),
    (r"\d\d?-\d{4}", "%m-%Y"),
    (r"[a-z]+-\d{4}", "%b-%Y"),
    (r"\d{4}-q-[1-4]", _QUARTER),
]


def read_dates(
    cells: pl.Series, settings: FileSettings, where: str, section: str
) -> tuple[pl.Series, Precision]:
    """The cells as dates, and how much of each was typed. A month reads as its first day."""
    if isinstance(cells.dtype, pl.Datetime):
        if cells.dtype.time_zone is not None and settings.timezone is not None:
            cells = cells.dt.convert_time_zone(settings.timezone)
        cells = cells.dt.date()
    if cells.dtype == pl.Date:
        return cells, "day"
    text = identifiers(cells)
    typed = text.unique().drop_nulls().sort().to_list()
    if not typed:
        return text.cast(pl.Date, strict=False), "day"
    if settings.date_format is None:
        form, days = _infer(typed, settings.timezone, where, section)
    else:
        form = settings.date_format
        days = [_parse(cell, form) or _parse(_TIME_OF_DAY.sub("", cell), form) for cell in typed]
    if unread := [cell for cell, day in zip(typed, days, strict=True) if day is None]:
        remedy = f"Fix or remove those rows, or set {section}.date_format, such as to '%d/%m/%y'."
        if all(re.fullmatch(r"\d{5}", cell) for cell in unread):
            remedy = "They look like a spreadsheet's or SAS's day counts. Export them as dates."
        raise InputError(
            f"{where} has cells that are not dates in one form, such as "
            f"{', '.join(map(repr, unread[:3]))}. {remedy}"
        )
    dates = text.replace_strict(typed, pl.Series(days, dtype=pl.Date), return_dtype=pl.Date)
    if form == _QUARTER:
        # No format reads a quarter, so its number stands in the month's place.
        day = pl.lit(dates).dt
        return pl.select(pl.date(day.year(), day.month() * 3, 1)).to_series(), "quarter"
    return dates, "day" if re.search("%[djxc]", form) else "month"


def _parse(cell: str, form: str) -> date | None:
    try:
        day = datetime.strptime(cell, form).date()
    except (ValueError, re.error):
        return None
    return day if day.year in _YEARS else None


def _plain(cell: str, timezone: str | None) -> str:
    """The day as typed, in runs of digits or letters between dashes. Months get three letters."""
    if timezone is not None and _ZONE.search(cell):
        try:
            cell = str(datetime.fromisoformat(cell).astimezone(ZoneInfo(timezone)).date())
        except ValueError:
            return ""
    parts = re.findall(r"\d+|[^\W\d_]+", _TIME_OF_DAY.sub("", cell).lower())
    return "-".join(part if part.isdigit() else part[:3] for part in parts)


def _infer(
    typed: list[str], timezone: str | None, where: str, section: str
) -> tuple[str, list[date | None]]:
    """The form that reads the most cells, and its readings."""
    plain = [_plain(cell, timezone) for cell in typed]
    readings = {
        form: [_parse(cell, form) if shaped(cell) else None for cell in plain]
        for shaped, form in ((re.compile(shape).fullmatch, form) for shape, form in _FORMS)
    }
    month_first, day_first = readings["%m-%d-%Y"], readings["%d-%m-%Y"]
    if None not in month_first + day_first and month_first != day_first:
        cell = next(c for c, a, b in zip(typed, month_first, day_first, strict=True) if a != b)
        mark = cell.lstrip("0123456789")[0]
        raise InputError(
            f"{where} could be day-first or month-first: no date settles what {cell!r} means. Set "
            f"{section}.date_format to '%d{mark}%m{mark}%Y' or '%m{mark}%d{mark}%Y'."
        )
    return min(readings.items(), key=lambda reading: reading[1].count(None))
