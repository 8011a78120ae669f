"""When each period's features and label are known, and which side of the seal it is on."""

from datetime import date

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.keys import counted
from panelgrove.panel.periods import CLOSED_DAYS, DAY, Periods
from panelgrove.study import Study

DEVELOPMENT, HOLDOUT = "development", "holdout"
PARTS = (DEVELOPMENT, "straddling", HOLDOUT, "after_holdout")

LONGEST_HALT = 365
"""After more calendar days than this without a price, a firm is taken never to return."""

# No exchange's holidays last this long.
_LONGEST_HOLIDAY = 21
_HALF_A_YEAR = 183


def execution_days(
    periods: Periods, period: np.ndarray, days: pl.Series | None, delay: int
) -> np.ndarray:
    """The day on which each period's return ends, `delay` of the trading `days` after its last day.

    Weekdays follow the last of `days`. A period in which the market was closed takes the next
    one's day, so that the label before it spans the closure.
    """
    ends = periods.last_day(period)
    if not delay or days is None or not len(period):
        return ends
    known = days.to_numpy()
    later = np.arange(known[-1] + DAY, max(known[-1], ends.max()) + (7 * delay + 40) * DAY, DAY)
    known = np.concatenate([known, later[np.is_busday(later)]])
    span = np.arange(period.min(), period.max() + 1)
    opening = pl.Series(known[np.searchsorted(known, periods.first_day(span))])
    closing = np.searchsorted(known, periods.last_day(periods.number(opening)), "right") - 1
    return known[closing + delay][period - span[0]]


def build_calendar(
    keys: pl.DataFrame, periods: Periods, study: Study, days: pl.Series | None = None
) -> tuple[pl.DataFrame, date]:
    """A row per period that has panel rows, and the holdout's first day.

    The columns are timestamp, period (of the decision), decision_time, known_time and part. With a
    delay, which is counted in the trading `days`, there is also execution_time.
    """
    dated = keys.group_by("timestamp").agg(pl.col("stated").max(), pl.len()).sort("timestamp")
    _refuse_outlying_dates(keys, dated, study)
    own = periods.number(dated["timestamp"])
    _refuse_sparse(own, study)
    horizon = study.label.horizon
    period = own - (horizon if study.label.timing == "features_lagged" else 0)
    decision = _decision_times(period, own, dated["stated"], periods, study)
    known = execution_days(periods, period + horizon, days, study.label.delay)
    at_the_close = periods.last_day(period) - decision <= CLOSED_DAYS * DAY
    earned_from = np.where(at_the_close, periods.first_day(period + 1), decision + DAY)

    seal = study.holdout.start or _rolling_seal(own, periods, study)
    sealed_from, end = np.datetime64(seal), np.datetime64(study.holdout.end or date.max)
    part = np.select(
        [known < sealed_from, earned_from < sealed_from, known <= end], PARTS[:3], PARTS[3]
    )
    calendar = dated.select(
        "timestamp",
        period=pl.Series(period, dtype=pl.Int32),
        decision_time=pl.Series(decision),
        known_time=pl.Series(known),
        part=pl.Series(part, dtype=pl.String),
    )
    if study.label.delay:
        executed = execution_days(periods, period, days, study.label.delay)
        calendar = calendar.with_columns(execution_time=executed)
    return calendar, seal


def _decision_times(
    period: np.ndarray, own: np.ndarray, stated: pl.Series, periods: Periods, study: Study
) -> np.ndarray:
    """The decision time of each `period`, from the latest dates typed in the periods `own`."""
    known_at = study.panel.known_at
    monthly_or_longer = study.panel.frequency in ("monthly", "quarterly", "annual")
    if known_at is None and monthly_or_longer and (stated.dt.day() == 1).all():
        if study.market is not None:
            raise InputError(
                f"{study.panel.path}: every date is the first of a month, such as {stated[0]}, "
                "which can stand for either end of its period. That decides which market data a "
                "row may see. Set panel.known_at to start or end."
            )
        known_at = "end"
    if known_at is not None:
        return periods.first_day(period) if known_at == "start" else periods.last_day(period)
    nearest = np.searchsorted(own, period)
    return np.where(own[nearest] == period, stated.to_numpy()[nearest], periods.last_day(period))


def _rolling_seal(own: np.ndarray, periods: Periods, study: Study) -> date:
    last, span = study.holdout.last or 0, own[-1] - own[0] + 1
    if last >= span:
        raise InputError(
            f"{study.panel.path} has {span} periods, so holdout.last: {last} leaves none for "
            "development. Lower it."
        )
    return periods.first_day(own[-1:] - last + 1)[0].item()


def _refuse_sparse(own: np.ndarray, study: Study) -> None:
    """Refuse rows further apart than the frequency, whose labels would seem known too early."""
    if len(own) > 2 and (step := np.diff(own).min()) > study.label.horizon:
        raise InputError(
            f"{study.panel.path}: its dates are at least {step} {study.panel.frequency} periods "
            "apart. Set panel.frequency to the spacing of the rows, or label.horizon to the "
            "number of periods that a label spans."
        )


def _refuse_outlying_dates(keys: pl.DataFrame, dated: pl.DataFrame, study: Study) -> None:
    """Refuse dates long after the rest. A mistyped year would move a rolling seal past real rows.

    Such dates follow a gap, and have far fewer rows than the dates before it. Under a rolling seal,
    a few full dates after a long gap count too.
    """
    if study.holdout.end is not None:
        dated = dated.filter(pl.col("timestamp") <= study.holdout.end)
    if len(dated) < 3:
        return
    rows, gaps = dated["len"].to_numpy(), np.diff(dated["timestamp"].to_physical().to_numpy())
    usual = np.quantile(gaps, 0.5, method="lower")
    for last in np.flatnonzero(gaps > max(1.5 * usual, _LONGEST_HOLIDAY)).tolist():
        before, after = rows[: last + 1], rows[last + 1 :]
        thin = np.median(after) <= np.median(before[-12:]) / 4 and after.sum() <= before.sum() / 20
        far = gaps[last] > max(3 * usual, _HALF_A_YEAR) and len(after) <= min(3, len(before) / 4)
        if thin or (far and study.holdout.last is not None):
            end = dated["timestamp"][last]
            raise InputError(
                f"{study.panel.path} has {counted(keys.filter(pl.col('timestamp') > end))} long "
                f"after the rest, which end on {end}. The holdout would be measured to such a "
                "stray date. Correct the dates or remove the rows. If they are right, give "
                f"holdout.start, and holdout.end: {end} to leave them out."
            )
