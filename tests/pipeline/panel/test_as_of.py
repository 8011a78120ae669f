"""A joined figure is used from the end of its lag until it expires."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from panelgrove.errors import InputError
from panelgrove.panel.as_of import match_rows
from panelgrove.panel.periods import Periods
from panelgrove.study.join import JoinSettings, Span

WEEKDAYS = pl.date_range(date(2019, 1, 1), date(2021, 12, 31), eager=True)
WEEKDAYS = WEEKDAYS.filter(WEEKDAYS.dt.weekday() < 6)
CLOSES = WEEKDAYS.filter(WEEKDAYS.dt.month_end().is_last_distinct())


def used(days, dates, frequency="monthly", **settings):
    """The date of the figure that one firm uses on each of `days`."""
    decisions = pl.DataFrame({"timestamp": days, "symbol": "A", "decision_time": days})
    figures = pl.DataFrame({"timestamp": dates, "symbol": "A"})
    periods = Periods.of(frequency, days, days)
    match = match_rows(decisions, figures, JoinSettings(path="x", **settings), periods)
    return figures["timestamp"].gather(match.figure).to_list()


def month(day):
    return 12 * day.year + day.month


@pytest.mark.parametrize(("lag", "age"), [(4, 8), ("4 months", "8mo"), ("4m", "8 periods")])
def test_a_figure_is_not_used_before_its_lag_has_passed_nor_after_its_greatest_age(lag, age):
    reports = [date(2018, 12, 31), date(2019, 3, 31), date(2019, 6, 28), date(2020, 9, 30)]
    expected = [
        max((d for d in reports if 4 <= month(day) - month(d) <= 8), default=None) for day in CLOSES
    ]
    assert used(CLOSES, reports, lag=lag, max_age=age) == expected
    assert expected[2:4] == [None, reports[0]] and expected[14] is None


@pytest.mark.parametrize(("frequency", "days"), [("monthly", CLOSES), ("daily", WEEKDAYS)])
def test_days_are_exact(frequency, days):
    steps = np.random.default_rng(0).choice(1200, 25, replace=False).tolist()
    reports = [date(2018, 10, 1) + timedelta(step) for step in steps]
    expected = [
        max((d for d in reports if 45 <= (day - d).days <= 70), default=None) for day in days
    ]
    assert used(days, reports, frequency, lag="45 days", max_age="10 weeks") == expected


def test_daily_periods_are_trading_days_also_before_the_panel():
    days = pl.Series([date(2019, 7, day) for day in (1, 2, 3, 5, 8, 9, 10, 11)])
    old, new = date(2019, 6, 26), date(2019, 7, 3)
    found = used(days, [old, new], "daily", lag=2, max_age=4)
    assert found == [old, old, None, None, new, new, new, None]


def test_a_file_at_the_panels_frequency_meets_its_own_period_and_no_other():
    ends = CLOSES.dt.month_end().to_list()
    assert used(CLOSES, ends[:5] + ends[6:]) == [*ends[:5], None, *ends[6:]]
    # A panel that decides on the 15th cannot know the month's end.
    assert used(CLOSES.dt.replace(day=15), ends, max_age=1) == [None, *ends[:-1]]


@pytest.mark.parametrize(("frequency", "months"), [("quarterly", 3), ("annual", 12)])
def test_accounts_need_a_lag_on_a_panel_that_is_as_slow(frequency, months):
    days = CLOSES.filter(CLOSES.dt.month() % months == 0)
    ends = days.dt.month_end().to_list()
    with pytest.raises(InputError, match=f"is {frequency}. Such figures"):
        used(days, ends, frequency)
    assert used(days, ends, frequency, lag="2 months") == [None, *ends[:-1]]
    assert used(days, ends, frequency, lag=0) == ends


@pytest.mark.parametrize(("step", "short", "enough"), [(3, "45 days", "5mo"), (12, "4mo", "16mo")])
def test_a_period_dated_by_its_first_day_is_not_used_before_it_ends(step, short, enough):
    firsts = pl.date_range(date(2018, 1, 1), date(2022, 1, 1), f"{step}mo", eager=True)
    with pytest.raises(InputError, match="dated by first days"):
        used(CLOSES, firsts, lag=short)
    assert used(CLOSES, firsts, lag="1 day")[0] == date(2019, 1, 1)
    assert month(CLOSES[-1]) - month(used(CLOSES, firsts, lag=enough)[-1]) > step


def test_a_slower_figure_bridges_one_missing_report():
    found = used(CLOSES, [date(2019, 3, 31), date(2019, 6, 30)], lag=1)
    assert [d and d.month for d in found[:13]] == [None] * 3 + [3] * 3 + [6] * 6 + [None]


def test_spans_are_read_as_people_type_them():
    assert Span.of("1 Year") == Span.of("4q") == Span.of("12 months") == (12, "months")
    for wrong in ({"lag": -1}, {"lag": 1.5}, {"lag": True}, {"lag": "3 fortnights"}):
        with pytest.raises(ValidationError, match="45 days"):
            JoinSettings(path="x", **wrong)
    with pytest.raises(ValidationError, match="expire before"):
        JoinSettings(path="x", lag="6 months", max_age="1 quarter")
