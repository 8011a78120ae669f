from datetime import UTC, date, datetime

import polars as pl
import pytest

from panelgrove.errors import InputError
from panelgrove.inputs import open_panel

TYPED = [date(2013, 1, 31), date(2013, 3, 1)]
ENDS = [date(2013, 1, 31), date(2013, 3, 31)]


@pytest.fixture
def keys_from(study_of):
    def read(cells, **panel):
        frame = pl.DataFrame({"date": cells}).with_columns(firm=pl.lit("A"), mom=1, ret=0.0)
        content = frame.write_csv() if frame["date"].dtype == pl.String else frame
        return open_panel(study_of(content, panel=panel)).keys

    return read


@pytest.mark.parametrize(
    "cells",
    [
        ["2013-01-31", "2013-03-01"],
        ["20130131", "20130301"],
        [20130131, 20130301],
        [20130131.0, 20130301.0],
        ["31jan2013", "01mar2013"],
        ["31JAN2013:00:00:00", "01MAR2013:00:00:00"],
        ["2013/01/31", " 2013/03/01 "],
        ["1/31/2013", "3/1/2013"],
        ["1/31/13", "3/1/13"],
        ["31-Jan-13", "1-Mar-13"],
        [41305, 41334],
        [41305.75, 41334.0],
        ["31.01.2013", "01.03.2013"],
        ["31 January 2013", "1 March 2013"],
        ["Jan 31, 2013", "Mar 1, 2013"],
        ["2013-01-31 23:00:00-05:00", "2013-03-01T00:00:00+09:00"],
        pl.Series([datetime(2013, 1, 31, 23), datetime(2013, 3, 1)]).dt.replace_time_zone(
            "Asia/Tokyo"
        ),
    ],
    ids=lambda cells: str(cells[0]),
)
def test_a_day_is_read_as_typed(keys_from, cells):
    keys = keys_from(cells)
    assert keys["stated"].to_list() == TYPED
    assert keys["timestamp"].to_list() == ENDS


@pytest.mark.parametrize(
    "cells",
    [[201301, 201303], ["2013-01", "2013-03"], ["2013m1", "2013m3"], ["Jan 2013", "Mar 2013"]],
    ids=lambda cells: str(cells[0]),
)
def test_a_month_is_stated_at_its_end(keys_from, cells):
    assert keys_from(cells)["stated"].to_list() == ENDS


@pytest.mark.parametrize(("form", "first"), [("sas", 19389), ("unix", 15736), ("excel", 41305)])
def test_day_counts_start_where_the_setting_says(keys_from, form, first):
    assert keys_from([first, first + 29], date_format=form)["stated"].to_list() == TYPED


@pytest.mark.parametrize(("first", "last"), [(1967, 1972), (1926, 1990), (1963, 2020)])
def test_two_digit_years_stay_together_and_in_the_past(keys_from, first, last):
    days = [date(year, 1, 31) for year in range(first, last + 1)]
    cells = [day.strftime("%m/%d/%y") for day in days]
    assert keys_from(cells, date_format="%m/%d/%y")["stated"].to_list() == days


def test_a_year_is_stated_at_its_end(keys_from):
    assert keys_from([2013], frequency="annual")["stated"].item() == date(2013, 12, 31)


def test_a_quarter_is_stated_at_its_end(keys_from):
    keys = keys_from(["2013Q1", "2013Q4"], frequency="quarterly")
    assert keys["stated"].to_list() == [date(2013, 3, 31), date(2013, 12, 31)]


def test_dates_that_could_be_either_way_round_need_the_setting(keys_from):
    cells = ["1/2/2013", "1/3/2013"]
    with pytest.raises(InputError, match=r"'1/2/2013'.*panel\.date_format to '%d/%m/%Y'"):
        keys_from(cells)
    stated = keys_from(cells, date_format="%d/%m/%Y")["stated"]
    assert stated.to_list() == [date(2013, 2, 1), date(2013, 3, 1)]


@pytest.mark.parametrize("cell", ["2013-02-01T04:00:00Z", datetime(2013, 2, 1, 4, tzinfo=UTC)])
def test_a_timezone_moves_a_timestamp_to_its_local_day(keys_from, cell):
    assert keys_from([cell], timezone="America/New_York")["stated"].item() == date(2013, 1, 31)


@pytest.mark.parametrize(
    ("cells", "panel", "message"),
    [
        (["2013-01-31", "2013-02-28", "Total"], {}, "'Total'"),
        (["1/31/2013", "28/2/2013"], {}, "not dates in one form"),
        (["2013-01-31", "2013-02-30"], {}, "'2013-02-30'"),
        (["31/01/13"], {}, r"year-first.*panel\.date_format"),
        ([130111], {}, r"panel\.date_format"),
        ([19389], {}, "day counts.*excel.*sas.*unix"),
        ([2013], {}, "only the year"),
        ([201301], {"frequency": "weekly"}, "only the month"),
        (["2013Q1"], {}, "only the quarter"),
    ],
)
def test_what_is_not_a_column_of_dates_is_refused(keys_from, cells, panel, message):
    with pytest.raises(InputError, match=message):
        keys_from(cells, **panel)
