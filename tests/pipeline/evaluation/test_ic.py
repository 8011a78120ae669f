import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.evaluation import FEATURES, awkward_panel, close, complete, dates_of, plain_ic

from panelgrove.errors import InputError
from panelgrove.evaluation import rank_ic
from panelgrove.panel.spearman import spearman_by_date

PANEL = awkward_panel()


def ic_of(panel, features=FEATURES, **options):
    return rank_ic(panel, features=features, **{"label": "label", "date": "timestamp"} | options)


def test_ic_equals_scipys_on_the_rows_that_have_both():
    found, dates = ic_of(PANEL), dates_of(PANEL)
    close(found["ic"], [plain_ic(d[name], d["label"]) for name in FEATURES for d in dates])
    pairs = [complete(d[name], d["label"]).shape[1] for name in FEATURES for d in dates]
    assert found["n_obs"].to_list() == pairs
    assert found["ic"].null_count() > len(dates)
    assert not found["ic"].is_nan().any()


def test_row_order_column_order_and_other_features_change_nothing():
    expected = ic_of(PANEL)
    shuffled = PANEL.sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(ic_of(shuffled, FEATURES[::-1]), expected, check_exact=True)
    assert_frame_equal(ic_of(PANEL, "gappy"), expected.filter(feature="gappy"), check_exact=True)


def test_a_monotone_transform_keeps_the_ic_and_negation_mirrors_it():
    expected = ic_of(PANEL)["ic"]
    assert ic_of(PANEL.with_columns(pl.col(FEATURES).exp()))["ic"].equals(expected)
    assert ic_of(PANEL.with_columns(-pl.col(FEATURES)))["ic"].equals(-expected)


def test_nan_is_missing_and_booleans_are_numbers():
    other = PANEL.with_columns(pl.col("gappy", "label").fill_null(np.nan), pl.col("dummy") > 0)
    assert_frame_equal(ic_of(other), ic_of(PANEL))


def test_min_obs_is_the_least_that_is_scored():
    thin = PANEL.filter(period=12)
    pairs = ic_of(thin, "signal")["n_obs"].item()
    assert ic_of(thin, "signal", min_obs=pairs)["ic"].item() is not None
    assert ic_of(thin, "signal", min_obs=pairs + 1)["ic"].item() is None


def test_pandas_comes_back_as_pandas():
    found = ic_of(PANEL.to_pandas().set_index(["timestamp", "symbol"]))
    assert isinstance(found, pd.DataFrame)
    close(found["ic"], ic_of(PANEL)["ic"])


def test_a_wide_date_with_large_ties_does_not_overflow():
    x, y = np.random.default_rng(0).normal(size=(2, 300_000))
    wide = pl.DataFrame({"timestamp": 0, "x": x > 1, "label": np.where(y > 2, np.nan, x + y)})
    close(ic_of(wide, "x")["ic"], [plain_ic(wide["x"], wide["label"])])


def test_no_rows():
    assert ic_of(PANEL.head(0)).schema == ic_of(PANEL).schema


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["signl"]}, "Did you mean 'signal'"),
        ({"features": ["symbol"]}, "holds String"),
        ({"features": []}, "no features"),
        ({"features": ["tied", "tied"]}, "listed twice"),
        ({"date": "gappy"}, "is missing in"),
    ],
)
def test_bad_columns_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ic_of(PANEL, **options)


def test_ranks_of_a_larger_date_are_refused():
    ranks = np.array([[1.0, 2.0, 9.0]])
    with pytest.raises(ValueError, match="Rank again"):
        spearman_by_date(ranks, ranks / 9 + 1, np.array([0, 3]), 3)
