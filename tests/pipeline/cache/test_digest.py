from datetime import date

import numpy as np
import polars as pl
import pytest

from panelgrove.cache.entry import Entry

TABLE = pl.DataFrame(
    {
        "timestamp": [date(2020, 1, 31), date(2020, 1, 31), date(2020, 2, 29), None],
        "symbol": ["a", "b", None, ""],
        "value": [0.5, None, -2.0, 0.0],
        "count": [1, 0, None, -7],
        "flag": [True, False, None, True],
        "vector": [[1.0, 2.0], [2.0, 1.0], None, []],
        "blob": [b"x", b"y", None, b""],
    }
)


@pytest.fixture
def digest(tmp_path):
    def of(*parts):
        entry = Entry(folder=tmp_path)
        entry.add_blocks([entry.write_block(n, {"t": part}) for n, part in enumerate(parts)])
        return entry.tables["t"].digest

    return of


def test_order_and_parts_do_not_matter(digest):
    assert digest(TABLE.reverse()) == digest(TABLE)
    assert digest(TABLE.select(reversed(TABLE.columns))) == digest(TABLE)
    assert digest(TABLE[2:], TABLE[:0], TABLE[:2]) == digest(TABLE)


def test_null_and_nan_are_one_thing(digest):
    assert digest(TABLE.with_columns(pl.col("value").fill_null(np.nan))) == digest(TABLE)


@pytest.mark.parametrize("column", TABLE.columns)
def test_moving_a_value_to_another_row_changes_it(digest, column):
    assert digest(TABLE.with_columns(pl.col(column).gather([0, 2, 1, 3]))) != digest(TABLE)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.with_columns(pl.col("value") * (1 + 2**-52)),
        lambda t: t.with_columns(pl.col("value").fill_null(0)),
        lambda t: t.with_columns(pl.col("symbol").fill_null("")),
        lambda t: t.with_columns(pl.col("count").fill_null(0)),
        lambda t: t.rename({"value": "values"}),
        lambda t: pl.concat([t, t[:1], t[:1]]),
    ],
)
def test_any_change_changes_it(digest, change):
    assert digest(change(TABLE)) != digest(TABLE)


def test_it_does_not_use_the_hash_of_polars(digest, monkeypatch):
    expected = digest(TABLE)
    for kind, method in [(pl.DataFrame, "hash_rows"), (pl.Series, "hash"), (pl.Expr, "hash")]:
        monkeypatch.delattr(kind, method)
    assert digest(TABLE) == expected


def test_long_columns_and_those_without_gaps_are_hashed_like_the_others(digest):
    long = pl.concat([TABLE] * 300)
    assert digest(long) == digest(long[:1], long[1:600], long[600:])
