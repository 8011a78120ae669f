from datetime import date, timedelta

import pandas as pd
import polars as pl
import pytest
from support.regimes import blank, weekdays

from panelgrove.errors import InputError
from panelgrove.regimes import as_of

DAILY = pl.DataFrame({"timestamp": weekdays(300), "^a.*$": range(300), "ab": range(300)})
when = pl.col("timestamp")


def decided(*times):
    """Rows dated a month after their decision, as lagged features are."""
    return pl.DataFrame({"timestamp": [t + timedelta(30) for t in times], "decision_time": times})


def test_each_decision_gets_the_latest_day_at_or_before_it():
    times = [date(2000, 1, 3) + timedelta(days) for days in range(0, 400, 3)]
    joined = as_of(DAILY.reverse(), decided(*times).reverse())
    assert joined.columns == ["timestamp", "decision_time", "observed", "^a.*$", "ab"]
    assert joined["decision_time"].to_list() == times
    for _, time, *found in joined.rows():
        assert tuple(found) == max(row for row in DAILY.rows() if row[0] <= time)


def test_a_decision_before_the_series_gets_nulls():
    assert as_of(DAILY, decided(date(1999, 12, 31))).row(0)[2:] == (None, None, None)


def test_a_blank_is_passed_over_only_while_the_earlier_value_is_fresh():
    daily = blank(DAILY, when > date(2000, 1, 7), "ab")
    joined = as_of(daily, decided(date(2000, 1, 17), date(2000, 1, 18)))
    assert joined["ab"].to_list() == [4, None]
    assert joined["^a.*$"].to_list() == [10, 11]


def test_stale_values_are_refused():
    last = DAILY["timestamp"][-1]
    assert as_of(DAILY, decided(last + timedelta(10)))["observed"][0] == last
    with pytest.raises(InputError, match=r"ends early.* 11 days stale"):
        as_of(DAILY, decided(last + timedelta(11)))
    holed, march = DAILY.filter(when.dt.month() != 3), decided(date(2000, 3, 31))
    with pytest.raises(InputError, match="long hole after 2000-02-29"):
        as_of(holed, march)
    assert as_of(holed, march, max_stale_days=31)["observed"][0] == date(2000, 2, 29)


def test_pandas_comes_back_as_pandas():
    joined = as_of(DAILY.to_pandas(), decided(date(2000, 1, 9)).to_pandas())
    assert joined["observed"].tolist() == [pd.Timestamp("2000-01-07")]
