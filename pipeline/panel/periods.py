"""Numbering periods, so that a shift goes by period and never by row."""

from datetime import date

import numpy as np
import polars as pl

from panelgrove.study.data import Frequency

CLOSED_DAYS = 3
"""A weekend and a holiday can separate a period's last trading day from its last day."""
_MONTHS = {"monthly": 1, "quarterly": 3, "annual": 12}
_LONGEST_STEP: dict[Frequency, int] = {"daily": 4, "weekly": 14, "monthly": 45, "quarterly": 270}
_ROWS_TO_TELL_SPACING = 200_000
_A_MONDAY = np.datetime64("1970-01-05")
DAY = np.timedelta64(1, "D")


class Periods:
    """Consecutive periods. A daily period is one of `days`; the others follow the calendar."""

    def __init__(self, frequency: Frequency, days: np.ndarray | None = None) -> None:
        self.frequency = frequency
        self._days = np.array([], dtype="datetime64[D]") if days is None else days

    @classmethod
    def of(cls, frequency: Frequency, *dates: pl.Series) -> "Periods":
        """The periods of some files' dates. A day that any of them has is a trading day."""
        if frequency != "daily":
            return cls(frequency)
        days = np.concatenate([each.unique().drop_nulls().to_numpy() for each in dates])
        return cls(frequency, np.unique(days))

    def number(self, dates: pl.Series) -> np.ndarray:
        """The period of each date. A day between two daily periods gets the later one."""
        days = dates.to_physical().to_numpy()
        if len(days) == 0:
            return np.zeros(0, dtype=np.int32)
        first = int(days.min())
        span = np.arange(first, int(days.max()) + 1).astype("datetime64[D]")
        return self._number(span).astype(np.int32).take(days - first)

    def _number(self, days: np.ndarray) -> np.ndarray:
        if self.frequency == "daily":
            return np.searchsorted(self._days, days)
        if self.frequency == "weekly":
            return (days - _A_MONDAY).astype(np.int64) // 7
        return days.astype("datetime64[M]").astype(np.int64) // _MONTHS[self.frequency]

    def first_day(self, periods: np.ndarray) -> np.ndarray:
        """Each period's first day. Daily periods go on in weekdays beyond the known ones."""
        if self.frequency == "daily":
            inside = np.clip(periods, 0, len(self._days) - 1)
            days, beyond = self._days[inside], periods - inside
            later = np.busday_offset(days, beyond, roll="backward")
            earlier = np.busday_offset(days, beyond, roll="forward")
            return np.where(beyond > 0, later, np.where(beyond < 0, earlier, days))
        if self.frequency == "weekly":
            return _A_MONDAY + 7 * DAY * periods
        return (periods * _MONTHS[self.frequency]).astype("datetime64[M]").astype("datetime64[D]")

    def last_day(self, periods: np.ndarray) -> np.ndarray:
        """Each period's last day."""
        if len(periods) == 0:
            return np.array([], dtype="datetime64[D]")
        first = periods.min()
        span = np.arange(first, periods.max() + 1)
        daily = self.frequency == "daily"
        last = self.first_day(span) if daily else self.first_day(span + 1) - DAY
        return last.take(periods - first)


def spacing(dates: pl.Series, firms: pl.Series | None = None) -> Frequency | None:
    """The frequency of rows, by the usual number of days from a firm's row to its next."""
    rows = pl.DataFrame({"date": dates}).with_columns(firm=pl.lit(firms))
    if firms is not None and (stride := len(rows) // _ROWS_TO_TELL_SPACING) > 1:
        some = firms.unique().sort().gather_every(stride)
        rows = rows.filter(firms.is_in(some.implode(), nulls_equal=True))
    steps = pl.col("date").diff().over("firm").dt.total_days()
    step = rows.unique().sort("date").select(steps.median()).item()
    if step is None:
        return None
    return next((name for name, days in _LONGEST_STEP.items() if step <= days), "annual")


def period_end(dates: pl.Series, frequency: Frequency) -> pl.Series:
    """The last calendar day of each date's period. Weeks end on Sunday."""
    if frequency == "daily":
        return dates
    periods = Periods(frequency)
    ends = pl.Series(periods.last_day(periods.number(dates.fill_null(date(2000, 1, 1)))))
    return pl.select(pl.when(dates.is_not_null()).then(ends)).to_series()
