from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import rankdata

from panelgrove.numerics.parallel import as_worker
from panelgrove.panel.ranking import date_chunks, date_levels, date_starts, rank_dates

STARTS = np.cumsum([0, 1, 2, 700, 64, 63, 40_000, 3, 255, 256])


def awkward_columns(rows):
    rng = np.random.default_rng(0)
    extremes = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 5e-324, -5e-324, 1.7e308, -1.7e308]
    return {
        "continuous": rng.normal(size=rows),
        "tied": rng.integers(-3, 3, rows),
        "gaps": np.where(rng.random(rows) < 0.4, np.nan, rng.normal(size=rows).round(2)),
        "one bit apart": 1 + rng.integers(0, 3000, rows) * 2.0**-52,
        "negative and close": -rng.integers(1, 9, rows) * (1 + rng.integers(0, 3, rows) * 2.0**-51),
        "extremes": rng.choice(extremes, rows),
        "empty": np.full(rows, np.nan),
        "strided float32": rng.normal(size=(rows, 2)).astype(np.float32)[:, 0],
    }


def test_ranks_equal_scipys():
    columns = awkward_columns(STARTS[-1])
    ranks = rank_dates(list(columns.values()), STARTS)
    assert ranks.dtype == np.float32
    for (name, column), found in zip(columns.items(), ranks, strict=True):
        expected = [rankdata(column[a:b], nan_policy="omit") for a, b in pairwise(STARTS)]
        np.testing.assert_array_equal(found, np.concatenate(expected), err_msg=name)


def test_threads_change_nothing():
    columns = np.random.default_rng(1).normal(size=(20, STARTS[-1]))
    with as_worker():
        serial = rank_dates(columns, STARTS)
    np.testing.assert_array_equal(rank_dates(columns, STARTS), serial)


def test_no_rows_and_no_columns():
    assert rank_dates([np.empty(0)], date_starts(np.empty(0))).shape == (1, 0)
    assert rank_dates([], STARTS).shape == (0, STARTS[-1])


def test_a_short_column_is_refused():
    with pytest.raises(ValueError, match="5 rows"):
        rank_dates([np.zeros(4)], np.array([0, 5]))


def test_chunks_cover_every_date_and_bound_the_padding():
    chunks = date_chunks(STARTS, 1000)
    assert [date for chunk in chunks for date in range(*chunk)] == list(range(len(STARTS) - 1))
    for first, stop in chunks:
        assert stop - first == 1 or np.diff(STARTS)[first:stop].max() * (stop - first) <= 1000


def test_levels_exist_where_a_date_has_one_value():
    column = np.array([np.nan, 2, 2, 1, 1, 3, np.nan, np.nan, 7])
    levels = date_levels([column], np.array([0, 3, 6, 8, 9]))
    np.testing.assert_array_equal(levels, [[2, np.nan, np.nan, 7]])
