import numpy as np
import pandas as pd
import polars as pl
import pytest

from panelgrove.errors import InputError
from panelgrove.trees import DataHandler, PanelTreeEngine, VolWeightedRidgeRegressor


@pytest.fixture
def raw():
    """A shuffled, unbalanced panel with ties, gaps and two date-level columns."""
    rng = np.random.default_rng(0)
    date, firm = np.divmod(np.arange(40 * 25), 25)
    X = pd.DataFrame(
        {
            "date": pd.date_range("2000-01-31", periods=40, freq="ME")[date],
            "asset_id": [f"F{number}" for number in firm],
            "sector": "any",
            "gappy": np.where(rng.random(1000) < 0.6, np.nan, rng.standard_normal(1000)),
            "dummy": rng.integers(0, 2, 1000),
            "macro": np.where(date % 7 == 0, np.nan, 50.0 + date),
            "chance": rng.random(40)[date],
        }
    ).sample(frac=0.9, random_state=0)
    return X, pd.Series(rng.standard_normal(900) * (1 + firm[X.index] / 10), X.index)


def ranked(values, dates):
    by_date = values.groupby(dates)
    return ((by_date.rank() - 0.5) / by_date.transform("count")).fillna(0.5)


@pytest.mark.parametrize("method", ["ffill", "zero", "mean", None])
def test_gaps_are_filled_in_date_order_and_then_ranked(raw, method):
    X, y = raw
    filled = {
        "ffill": X.sort_values("date").groupby("asset_id")["gappy"].ffill()[X.index],
        "zero": X["gappy"].fillna(0),
        "mean": X["gappy"].fillna(X.groupby("date")["gappy"].transform("mean")),
        None: X["gappy"],
    }[method]
    prepared, label, weights = DataHandler(fillna_method=method).fit_transform(X, y)
    np.testing.assert_allclose(prepared["gappy"], ranked(filled, X["date"]))
    pd.testing.assert_series_equal(label, y)
    assert weights is None


def test_no_valid_column_is_dropped_and_date_level_ones_are_not_ranked(raw):
    X, y = raw
    handler = DataHandler()
    prepared = handler.fit_transform(X, y)[0]
    assert handler.feature_names == ["gappy", "dummy", "macro", "chance"]
    np.testing.assert_array_equal(prepared["chance"], X["chance"])
    known = X.groupby("date")["macro"].first()
    expected = known.ffill().fillna(known.median())
    np.testing.assert_array_equal(prepared["macro"], expected[X["date"]])


def test_columns_that_come_to_life_after_the_fitted_dates(raw):
    X, y = raw
    handler = DataHandler().fit(X.assign(gappy=np.nan, dummy=0), y)
    prepared = handler.set_params(fillna_method=None).transform(X)[0]
    np.testing.assert_allclose(prepared["gappy"], ranked(X["gappy"], X["date"]))
    np.testing.assert_array_equal(prepared["dummy"], X["dummy"])


def test_without_ranking_values_keep_their_scale(raw):
    prepared = DataHandler(cs_rank_standardize=False).fit_transform(*raw)[0]
    known = raw[0]["gappy"].dropna()
    np.testing.assert_array_equal(prepared["gappy"][known.index], known)
    assert prepared["gappy"].notna().all()


def test_weights_are_the_inverse_deviation_of_earlier_returns(raw):
    X, y = raw
    weights = DataHandler(vol_window=15, min_obs=10).fit_transform(X, y, ret_series_for_vol=y)[2]
    by_firm = y[X.sort_values("date").index].groupby(X["asset_id"])
    inverse = 1 / by_firm.transform(lambda own: own.rolling(15, 10).std().shift())[X.index]
    median = inverse.groupby(X["date"]).transform("median")
    floor = 0.25 * (1 / inverse).groupby(X["date"]).transform("median")
    inverse = np.minimum(inverse, 1 / floor).fillna(median).fillna(1)
    np.testing.assert_allclose(weights, inverse / inverse.groupby(X["date"]).transform("mean"))


def test_a_stale_price_does_not_take_the_weight_and_warm_up_still_predicts(raw):
    X, y = raw
    returns = y.mask(X["asset_id"] == "F3", 0.0)
    handler = DataHandler()
    prepared, y, weights = handler.fit_transform(X, y, ret_series_for_vol=returns)
    assert 2 < weights.max() < 5
    engine = PanelTreeEngine(VolWeightedRidgeRegressor())
    assert np.isfinite(
        engine.fit(prepared, y, handler.feature_names, weights).predict(prepared)
    ).all()


@pytest.mark.parametrize("lag", [1, 3])
def test_the_future_changes_nothing(raw, lag):
    X, y = raw
    handler, dates = DataHandler(min_obs=5, return_lag=lag).fit(X, y), np.sort(X["date"].unique())
    early = X["date"] <= dates[25]
    changed = X.assign(gappy=X["gappy"].where(early, 9.0), macro=X["macro"].where(early, 0.0))
    unknown = y.where(X["date"] <= dates[25 - lag], y * 7 + 1)
    before, after = handler.transform(X, y, y), handler.transform(changed, y, unknown)
    pd.testing.assert_frame_equal(before[0][early], after[0][early])
    pd.testing.assert_series_equal(before[2][early], after[2][early])
    assert not np.allclose(before[2], after[2])


def test_polars_and_a_pandas_index_give_the_same(raw):
    X, y = raw
    expected = DataHandler().fit_transform(X, y, ret_series_for_vol=y)
    frame, label = pl.from_pandas(X), pl.from_pandas(y)
    found = DataHandler().fit_transform(frame, label, ret_series_for_vol=label)
    assert found[0].equals(pl.from_pandas(expected[0]))
    np.testing.assert_array_equal(found[2], expected[2])
    indexed = DataHandler().fit_transform(X.set_index(["date", "asset_id"]), y.to_numpy())[0]
    np.testing.assert_array_equal(indexed["gappy"], expected[0]["gappy"])


def test_what_would_leak_or_misalign_is_refused(raw):
    X, y = raw
    with pytest.raises(InputError, match="future"):
        DataHandler(fillna_method="bfill")
    with pytest.raises(InputError, match="different indexes"):
        DataHandler().fit_transform(X, y.sort_index())
    with pytest.raises(InputError, match="two rows"):
        DataHandler().fit_transform(X.assign(asset_id="F"), y)
    with pytest.raises(InputError, match="label itself"):
        DataHandler().fit_transform(X.assign(ret=y), y)
    with pytest.raises(InputError, match="infinite"):
        DataHandler().fit_transform(X.assign(dummy=X["dummy"].replace(1, np.inf)), y)
