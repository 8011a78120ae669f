"""Joining a daily series to a panel's decision times."""

from datetime import date
from typing import Any

import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.frames import Frame, like, time_series
from panelgrove.regimes.features import checked_settings
from panelgrove.study.regimes import RegimeSettings

_REMEDY = "Supply the missing days, or raise regimes.max_stale_days if the market was closed."


def as_of(
    daily: Frame, decisions: Frame, settings: RegimeSettings | None = None, **changes: Any
) -> Frame:
    """An as-of join: each panel date's latest values of `daily` by its decision time.

    The result has `observed`, the latest day that any of its values comes from, and the other
    columns of `daily`. A blank is passed over for an earlier value, within `max_stale_days`. A
    decision made before the series starts, or while it warms up, gets nulls.

    Args:
        daily: timestamp, the day on which the values are known, and any other columns.
        decisions: timestamp and decision_time, for each panel date.
        settings: A study's `regimes` section. Without one, the defaults apply.
        changes: Any key of that section, which overrides it.

    Example:
        >>> sunday = pl.DataFrame({"timestamp": [date(2023, 4, 30)]})
        >>> as_of(market, sunday.with_columns(decision_time="timestamp"))["observed"].item()
        datetime.date(2023, 4, 28)
    """
    limit = checked_settings(changes, settings).max_stale_days
    days = time_series(daily, "`daily`").fill_nan(None).rename({"timestamp": "observed"})
    dates = time_series(decisions, "`decisions`", ["decision_time"])
    dates = dates.select("timestamp", pl.col("decision_time").cast(pl.Date)).sort("decision_time")
    if days.is_empty() or "decision_time" in days.columns or dates["decision_time"].has_nulls():
        raise InputError(
            "`daily` needs rows and no decision_time column, and each decision needs its time."
        )

    def latest(rows: pl.DataFrame, tolerance: str | None = None) -> pl.DataFrame:
        return dates.join_asof(
            rows, left_on="decision_time", right_on="observed", tolerance=tolerance
        )

    age = (pl.col("decision_time") - pl.col("observed")).dt.total_days()
    stale = latest(days.select("observed")).filter(age > limit)
    if stale.height:
        _, decision_time, observed = stale.row(0)
        raise _stale(observed, decision_time, ends=observed == days["observed"][-1])

    def fresh(rows: pl.DataFrame) -> pl.DataFrame:
        return latest(rows.filter(pl.sum_horizontal(pl.all().is_not_null()) > 1), f"{limit}d")

    values = [fresh(days.select("observed").hstack([c]))[c.name] for c in days.drop("observed")]
    joined = fresh(days).select("timestamp", "decision_time", "observed").hstack(values)
    return like(joined.sort("timestamp"), decisions)


def refuse_holes(days: pl.Series, first: date, last: date, limit: int) -> None:
    """Refuse sorted `days` that, once begun, leave a date from `first` to `last` stale."""
    seen = days.filter(days <= last).to_frame("day")
    until = (pl.col("day").shift(-1) - pl.duration(days=1)).fill_null(last)
    holes = seen.with_columns(until=until).filter(
        pl.col("until") >= first, (pl.col("until") - pl.col("day")).dt.total_days() > limit
    )
    if holes.height:
        day, end = holes.row(0)
        raise _stale(day, end, ends=day == days[-1])


def _stale(observed: date, needed: date, ends: bool) -> InputError:
    problem = "ends early, on" if ends else "has a long hole after"
    return InputError(
        f"The market series {problem} {observed}, so its value on {needed} would be "
        f"{(needed - observed).days} days stale. {_REMEDY}"
    )
