"""Factor returns over the very periods in which a portfolio's returns were earned."""

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.factors import factor_frequency
from panelgrove.panel.periods import Periods
from panelgrove.study.data import Frequency

_FITS_INTO = {
    "daily": ("daily", "weekly", "monthly", "quarterly", "annual"),
    "weekly": ("weekly",),
    "monthly": ("monthly", "quarterly", "annual"),
    "quarterly": ("quarterly", "annual"),
}
# A weekend and its holidays can part a period's first or last trading day from its edge.
_CLOSED = np.timedelta64(4, "D")
_LONGEST_HOLIDAY = np.timedelta64(14, "D")


def factors_earned(
    factors: pl.DataFrame, earned: pl.Series, span: int, frequency: Frequency
) -> np.ndarray:
    """(dates, factors): each factor compounded over the `span` periods that end on `earned`.

    It is NaN where the factors do not cover those periods whole.
    """
    ends, values = factors["timestamp"], factors.drop("timestamp").to_numpy()
    result = np.full((len(earned), values.shape[1]), np.nan)
    if factors.height < 2 or earned.is_empty():
        return result
    own, days = factor_frequency(ends), ends.to_numpy()
    if frequency not in _FITS_INTO[own]:
        usable = "daily" if frequency == "daily" else f"daily or {frequency}"
        raise InputError(
            f"The factors are {own}, which does not add up to the panel's {frequency} periods. "
            f"Give a file of {usable} factors."
        )
    last = earned.to_numpy()
    stops = np.searchsorted(days, last, side="right")
    if frequency == "daily":
        starts = stops - span
        whole = (starts >= 0) & (days[stops - 1] == last)
    else:
        periods = Periods(frequency)
        first = periods.first_day(periods.number(earned) - span + 1)
        starts = np.searchsorted(days, first)
        if own == "daily":
            whole = _traded_throughout(days, first, last, starts, stops)
        else:
            number = Periods(own).number
            whole = stops - starts == number(earned) - number(pl.Series(first)) + 1
    for date in np.flatnonzero(whole):
        rows = values[starts[date] : stops[date]]
        result[date] = rows[0] if len(rows) == 1 else np.prod(1 + rows, axis=0) - 1
    return result


def _traded_throughout(
    days: np.ndarray, first: np.ndarray, last: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """Whether the file has days in each window, reaches both its edges, and has no hole in it."""
    whole = (stops > starts) & (days[0] <= first + _CLOSED) & (days[-1] >= last - _CLOSED)
    for hole in np.flatnonzero(np.diff(days) > _LONGEST_HOLIDAY):
        whole &= (days[hole] >= last - _CLOSED) | (days[hole + 1] <= first + _CLOSED)
    return whole
