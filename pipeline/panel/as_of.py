"""Joining a further file to the panel's rows as of their decision times."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.histories import firm_codes, spelled_like
from panelgrove.panel.keys import counted
from panelgrove.panel.periods import CLOSED_DAYS, Periods, period_end
from panelgrove.study.data import Frequency
from panelgrove.study.join import JoinSettings, Span

_REPORTS_BRIDGED = 2
"""Without `max_age`, a slower file's figure lasts through one report that is late or missing."""


@dataclass(frozen=True)
class Match:
    """Which of a joined file's rows each of the panel's rows uses."""

    figure: pl.Series
    """For each panel row, the position of the file's row that it uses, or null."""
    counts: dict[str, int]
    """What became of the file's rows, and of the panel's, by reason."""


def usable_from(dates: pl.Series, lag: int | str | None, periods: Periods) -> pl.Series:
    """The first decision time that may use a figure of each date.

    A period's last calendar day stands for its close, which may be up to three days earlier. A lag
    in days is exact.
    """
    span = Span.of(lag or 0)
    if span.unit == "periods" and span.length:
        return pl.Series(periods.first_day(_numbers(dates, periods) + span.length))
    days = _later(dates, span)
    if span.unit == "days" or periods.frequency == "daily":
        return days
    closes = days == period_end(days, periods.frequency)
    return days.dt.offset_by(f"-{CLOSED_DAYS}d").zip_with(closes, days)


def match_rows(
    decisions: pl.DataFrame, figures: pl.DataFrame, settings: JoinSettings, periods: Periods
) -> Match:
    """Give each panel row its firm's newest figure that is usable and has not expired.

    Args:
        decisions: timestamp, symbol and decision_time of the panel's rows, in order of time.
        figures: timestamp and symbol of the file's rows, each pair once.
    """
    symbols = spelled_like(figures["symbol"], decisions["symbol"])
    _, (firm, owner) = firm_codes(decisions["symbol"], symbols)
    dates = figures["timestamp"]
    usable = usable_from(dates, settings.lag, periods)
    _refuse_first_days(dates, usable, settings)
    offered = pl.DataFrame({"firm": owner, "dated": dates, "usable": usable})
    offered = offered.with_columns(expires=_expiry(offered, settings, periods))
    offered = offered.with_row_index("figure").sort("usable", "dated")
    met = decisions.select("decision_time", firm=pl.Series(firm)).join_asof(
        offered, left_on="decision_time", right_on="usable", by="firm", check_sortedness=False
    )
    expired = (met["decision_time"] > met["expires"]).fill_null(False)
    figure = met["figure"].set(expired, None)
    used, known = figure.drop_nulls().n_unique(), int(np.isin(owner, firm).sum())
    if not used:
        remedy = "Check its date and entity, and that both files use the same identifiers."
        if known:
            remedy = (
                "No figure is past its lag and within its max_age at any decision time. Both "
                "count from the figure's own date. Check them, and the file's dates."
            )
        raise InputError(
            f"{settings.path} matches none of the panel's keys. It has {counted(figures)}, and "
            f"the panel has {counted(decisions)}. {remedy}"
        )
    counts = {
        "file_row_used": used,
        "file_row_not_used": known - used,
        "file_row_of_unknown_firm": len(figures) - known,
        "panel_row_joined": figure.count(),
        "panel_row_figure_expired": int(expired.sum()),
        "panel_row_no_figure_yet": met["figure"].null_count(),
    }
    return Match(figure, counts)


def _refuse_first_days(dates: pl.Series, usable: pl.Series, settings: JoinSettings) -> None:
    """Refuse a file dated by its periods' first days, if the lag ends before a period does.

    A lag of over a day says that the dates are not those of publication.
    """
    if not (dates.dt.day() == 1).all() or Span.of(settings.lag or 0).length == 0:
        return
    months = set(dates.dt.month().unique())
    spanned: Frequency = "monthly" if months - {1, 4, 7, 10} else "quarterly"
    ends = period_end(dates, "annual" if months == {1} else spanned)
    if ((usable < ends) & (usable > dates.dt.offset_by("1d"))).any():
        raise InputError(
            f"{settings.path} is dated by first days, such as {dates[0]}. If that figure describes "
            f"the time until {ends[0]}, `lag: {settings.lag}` would use it before then. Add the "
            "period's length to the lag, or date the rows by their last days. If the dates are "
            "those of publication, write `lag: 1 day`."
        )


def _expiry(offered: pl.DataFrame, settings: JoinSettings, periods: Periods) -> pl.Series:
    """The last decision time that may use each figure."""
    dates, spacing = offered["dated"], _spacing(offered, periods)
    if settings.lag is None and (spacing != 1 or periods.frequency in ("quarterly", "annual")):
        pace = f"are about {spacing} {periods.frequency} periods apart" if spacing else "are single"
        slow = f"is slower than the panel: a firm's rows {pace}"
        raise InputError(
            f"{settings.path} {f'is {periods.frequency}' if spacing == 1 else slow}. Such figures "
            "are published after the date that they describe, so state the delay in panel.join, "
            "as in `lag: 4 months`. If the dates are those of publication, write `lag: 1 day`, "
            "and for figures that are known at once, such as prices, `lag: 0`."
        )
    if settings.max_age is None:
        if spacing is None:
            raise InputError(
                f"{settings.path} has one row for each firm. Say how long it holds in panel.join, "
                "as in `max_age: 5 years`."
            )
        last = _numbers(offered["usable"], periods)
        if spacing > 1:
            last += _REPORTS_BRIDGED * spacing - 1
        elif Span.of(settings.lag or 0).unit == "days":
            # A figure that arrives after its period's decision waits for the next one.
            last += periods.frequency != "daily"
        return pl.Series(periods.last_day(last))
    age = Span.of(settings.max_age)
    if age.unit == "periods":
        return pl.Series(periods.last_day(_numbers(dates, periods) + age.length))
    days = _later(dates, age)
    return days if age.unit == "days" else period_end(days, periods.frequency)


def _spacing(offered: pl.DataFrame, periods: Periods) -> int | None:
    """The usual number of periods from one of a firm's rows to the next."""
    rows = offered.select("firm", period=pl.Series(_numbers(offered["dated"], periods)))
    steps = rows.sort("firm", "period").select(
        pl.col("period").diff().filter(pl.col("firm").diff() == 0)
    )["period"]
    usual = steps.filter(steps > 0).quantile(0.5, "lower")
    return None if usual is None else int(usual)


def _later(dates: pl.Series, span: Span) -> pl.Series:
    """The dates a span later. Months after a month's last day end on a last day too."""
    if span.unit != "months":
        return dates.dt.offset_by(f"{span.length}d")
    moved = dates.dt.offset_by(f"{span.length}mo")
    return moved.dt.month_end().zip_with(dates == dates.dt.month_end(), moved)


def _numbers(dates: pl.Series, periods: Periods) -> np.ndarray:
    """Each date's period. Daily periods go on in weekdays on either side of the known ones."""
    numbers = periods.number(dates).astype(np.int64)
    if periods.frequency == "daily":
        days, nearest = dates.to_numpy(), periods.first_day(numbers)
        numbers += np.busday_count(nearest, days) * ((numbers == 0) | (days > nearest))
    return numbers
