"""A user's SQL means what it seems to mean, or is refused."""

from datetime import date

import polars as pl
import pytest

from panelgrove.errors import InputError
from panelgrove.inputs.sql import read_sql

ROWS = pl.DataFrame(
    {
        "date": [date(1999, 12, 31), date(2000, 1, 31), date(2000, 2, 29), date(2001, 1, 31)],
        "price": [-3.0, 0.0, 3.0, 9.0],
        "cap": [None, 0.0, 5.0, 2000.0],
        "name": ["2 < x < 5", "2000-01-31", "O'Neil", None],
    }
)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("date >= 2000-01-31", [1, 2, 3]),
        ("date > 2000/1/31", [2, 3]),
        ("date > '2000-01-31'", [2, 3]),
        ("date > DATE '2000-01-31'", [2, 3]),
        ("date IN (2000-01-31, 2000-02-29)", [1, 2]),
        ("date NOT BETWEEN '2000-01-01' AND 2000-12-31 AND price > 0", [3]),
        ("2000-01-01 <= date < 2001-01-01", [1, 2]),
        ("extract(year FROM date) = 2000", [1, 2]),
        ("2 < price < 5", [2]),
        ("NOT 5 > price >= 0", [0, 3]),
        ("CASE WHEN 2 < price < 5 THEN 1 ELSE 0 END = 1", [2]),
        ("price > 1 & cap > 9 | price < 0", [0, 3]),
        ("ln(price) > 1", [2, 3]),
        ("NOT sqrt(price) < 2", [3]),
        ("pow(price, 0.5) > 1", [2, 3]),
        ("log(2, price) > 2 AND log(price, 2) > 2", [3]),
        ("price / cap > 0.1", [2]),
        ("1 / -price < 0", [2, 3]),
        ("least(price, cap) < 1", [1]),
        ("cap IS NOT NULL AND price NOT IN (3, 9)", [1]),
        ("name IN ('2 < x < 5', '2000-01-31', 'O''Neil')", [0, 1, 2]),
    ],
)
def test_a_condition_keeps_the_rows_that_were_meant(text, kept):
    condition = read_sql(text, "where", ROWS.schema)
    assert ROWS.with_row_index().filter(condition)["index"].to_list() == kept


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("date >= 20000131", "a date with a number"),
        ("date BETWEEN 2000 AND 2001", "a date with a number"),
        ("date >= 1/2/2000", "unclear"),
        ("date >= 2000-02", "unclear"),
        ("cap > 1,000", "out of place"),
        ("cap > 1k", "cannot be read"),
        ("cap > 5 price", "cannot be read"),
        ("cap > 10^3", "pow"),
        ("price = 3 OR 9", "whole conditions"),
        ("price <> NULL", "IS NULL"),
        ("2 < price > 5", "compares twice"),
        ("(price > 1", "missing"),
    ],
)
def test_an_unclear_one_is_refused(text, complaint):
    with pytest.raises(InputError, match=complaint):
        read_sql(text, "where", ROWS.schema)


def test_two_literals_are_divided_in_full_precision():
    assert pl.select(read_sql("1.0 / 3", "a setting")).item() == 1 / 3
