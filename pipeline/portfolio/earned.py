"""When a frame's returns are earned, where no study's calendar says so."""

import polars as pl

from panelgrove.panel.periods import Periods
from panelgrove.study.data import Frequency


def period_ends(dates: pl.Series, frequency: Frequency, ahead: int) -> pl.Series:
    """The last day of the period that comes `ahead` periods after each date's."""
    periods = Periods.of(frequency, dates, dates)
    return pl.Series(periods.last_day(periods.number(dates) + ahead))
