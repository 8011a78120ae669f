"""Daily rows whose stamps were moved to another time zone, and so name the day before."""

from contextlib import suppress
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import polars as pl

from panelgrove.errors import Unsettled

# A zone for each clock that exchanges east of Greenwich keep.
_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki", "Europe/Istanbul", "Europe/Moscow"),
    *("Africa/Lagos", "Africa/Johannesburg", "Africa/Cairo", "Asia/Jerusalem", "Asia/Riyadh"),
    *("Asia/Tehran", "Asia/Dubai", "Asia/Karachi", "Asia/Kolkata", "Asia/Kathmandu", "Asia/Dhaka"),
    *("Asia/Bangkok", "Asia/Shanghai", "Asia/Tokyo", "Australia/Sydney", "Pacific/Auckland"),
)
_FRIDAY = 4
_FEWEST_STAMPS, _SAMPLED_CELLS = 10, 5_000
# No midnight of those zones is earlier in UTC, and no exchange that trades on Sundays closes later.
_FIRST_MIDNIGHT, _LAST_CLOSE = 11, 17


def on_local_days(cells: pl.Series, timezone: str | None, where: str, section: str) -> pl.Series:
    """The cells or, if they name the day before, their days in `timezone`, which is then required.

    Such stamps are taken for UTC if they have no zone.
    """
    if (zone := true_zone(cells)) is None:
        return cells
    typed = cells.unique().drop_nulls().sort()
    if timezone is None:
        raise Unsettled(
            f"{where} has stamps such as {typed[0]}, late in the day, that fall on Sundays and "
            f"not on Fridays. Read as they stand, the rows would be a day early. Set "
            f"{section}.timezone to the exchange's zone, probably {zone}, or to UTC if the days "
            "are right.",
            timezone=zone,
        )
    moments = list(map(_moment, typed))
    if None in moments:
        return cells
    days = [_aware(moment).astimezone(ZoneInfo(timezone)).date() for moment in moments if moment]
    return cells.replace_strict(typed, pl.Series(days), return_dtype=pl.Date)


def _moment(cell: str | datetime) -> datetime | None:
    with suppress(ValueError):
        text = str(cell).strip().replace("/", "-").replace(" UTC", "Z")
        return datetime.fromisoformat(text)
    return None


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def true_zone(cells: pl.Series) -> str | None:
    """The likely zone of daily stamps that are late in the day, at weekends and not on Fridays."""
    if cells.dtype not in (pl.Datetime, pl.String):
        return None
    if len(cells) > _SAMPLED_CELLS:
        cells = cells.sample(_SAMPLED_CELLS, with_replacement=True, seed=0)
    moments = filter(None, map(_moment, cells.unique().drop_nulls()))
    late = [moment for moment in moments if moment.hour >= _FIRST_MIDNIGHT]
    fridays = sum(moment.weekday() == _FRIDAY for moment in late)
    weekends = sum(moment.weekday() > _FRIDAY for moment in late)
    some_weekends = len(late) / 10 <= weekends <= len(late) / 2
    if len(late) < _FEWEST_STAMPS or not some_weekends or 4 * fridays > weekends:
        return None

    def midnights(zone: str) -> int:
        return sum(_aware(moment).astimezone(ZoneInfo(zone)).time() == time() for moment in late)

    if 2 * midnights(zone := max(_ZONES, key=midnights)) > len(late):
        return zone
    # Sydney and Auckland open before midnight in UTC.
    evenings = sum(m.hour > _LAST_CLOSE and m.tzname() == "UTC" for m in late)
    return "Australia/Sydney" if 2 * evenings > len(late) else None
