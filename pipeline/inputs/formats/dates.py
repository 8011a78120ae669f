"""Reading a column of dates, in whichever one form the whole column has."""

import re
from datetime import date, datetime, timedelta
from itertools import combinations
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.formats.cells import identifiers
from panelgrove.study.data import YEARS
from panelgrove.study.files import FileSettings

Precision = Literal["day", "month", "quarter", "year"]

_EPOCHS = {"excel": date(1899, 12, 30), "sas": date(1960, 1, 1), "unix": date(1970, 1, 1)}
_DAY_COUNT = re.compile(r"-?\d{1,5}(\.\d+)?")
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
    (r"\d{4}", "%Y"),
    (r"\d\d?-[a-z]+-\d\d", "%d-%b-%y"),
    *((r"\d\d?-\d\d?-\d\d", form) for form in ("%m-%d-%y", "%d-%m-%y")),
    (r"\d\d-\d\d-\d\d", "%y-%m-%d"),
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
    form = settings.date_format or _day_count_form(typed, where, section)
    if form is None:
        form, days = _infer(typed, settings.timezone, where, section)
    elif form in _EPOCHS:
        days = [_counted(cell, form) for cell in typed]
    else:
        days = [_parse(cell, form) or _parse(_TIME_OF_DAY.sub("", cell), form) for cell in typed]
    if unread := [cell for cell, day in zip(typed, days, strict=True) if day is None]:
        remedy = f"Fix or remove those rows, or set {section}.date_format, such as to '%d/%m/%y'."
        raise InputError(
            f"{where} has cells that are not dates in one form, such as "
            f"{', '.join(map(repr, unread[:3]))}. {remedy}"
        )
    if "%y" in form:
        days = list(_in_their_century([day for day in days if day], where))
    dates = text.replace_strict(typed, pl.Series(days, dtype=pl.Date), return_dtype=pl.Date)
    if form == _QUARTER:
        # No format reads a quarter, so its number stands in the month's place.
        day = pl.lit(dates).dt
        return pl.select(pl.date(day.year(), day.month() * 3, 1)).to_series(), "quarter"
    if form in _EPOCHS or re.search("%[djxc]", form):
        return dates, "day"
    return dates, "month" if re.search("%[mbB]", form) else "year"


def _counted(cell: str, form: str) -> date | None:
    return _EPOCHS[form] + timedelta(float(cell) // 1) if _DAY_COUNT.fullmatch(cell) else None


def _day_count_form(typed: list[str], where: str, section: str) -> str | None:
    """`excel` for day counts that from any later epoch would all lie in the future."""
    if not all(map(_DAY_COUNT.fullmatch, typed)) or max(map(float, typed)) < YEARS.stop:
        return None
    first, last = min(map(float, typed)), max(map(float, typed))
    today = {form: (date.today() - epoch).days + 366 for form, epoch in _EPOCHS.items()}
    if first > today["sas"] and last < today["excel"]:
        return "excel"
    if all(re.fullmatch(r"\d{4}\.\d+", cell) for cell in typed):
        return None
    raise InputError(
        f"{where} looks like day counts, such as {typed[0]!r}, but from which day is unclear. Set "
        f"{section}.date_format to excel (from 1900), sas (from 1960, as in Stata) or unix (from "
        "1970, as in R)."
    )


def _in_their_century(days: list[date], where: str) -> list[date]:
    """The days with a century for their two-digit years.

    The years end before their widest gap, in the latest such year that is not in the future.
    """
    years = sorted({day.year % 100 for day in days})
    gaps = {a: (b - a - 1) % 100 for a, b in zip(years, [*years[1:], years[0]], strict=True)}
    if not any(gaps.values()):
        raise InputError(f"{where} has every two-digit year, so none is clear. Write four digits.")
    now = date.today().year
    last = now - (now - max(gaps, key=gaps.__getitem__)) % 100
    return [day.replace(year=last - (last - day.year) % 100) for day in days]


def _parse(cell: str, form: str) -> date | None:
    try:
        day = datetime.strptime(cell, form).date()
    except (ValueError, re.error):
        return None
    return day if day.year in YEARS else None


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
    whole = {form: days for form, days in readings.items() if None not in days}
    for (form, days), (other, others) in combinations(whole.items(), 2):
        if days != others:
            cell = next(c for c, a, b in zip(typed, days, others, strict=True) if a != b)
            mark = cell.lstrip("0123456789")[0]
            order = "year-first or year-last" if other[1] == "y" else "day-first or month-first"
            raise InputError(
                f"{where} could be {order}: no date settles what {cell!r} means. Set "
                f"{section}.date_format to '{other.replace('-', mark)}' or "
                f"'{form.replace('-', mark)}'."
            )
    return min(readings.items(), key=lambda reading: reading[1].count(None))
