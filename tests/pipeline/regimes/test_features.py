from datetime import date
from typing import get_args

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.regimes import blank, rewritten_after, switching_market

from panelgrove.errors import InputError
from panelgrove.regimes import indicator_columns, market_features, trend_days
from panelgrove.study.regimes import INDICATOR_NEEDS, IndicatorName, RegimeSettings

NAMES = get_args(IndicatorName)
MARKET = switching_market(600)
DAY = pl.col("timestamp") == date(2001, 3, 14)


def test_features_and_target_match_pandas():
    market = MARKET.to_pandas()
    returns, index = 100 * np.log(market["close"]).diff(), market["volatility_index"]
    expected = {
        "returns": returns,
        "volatility": returns.rolling(21).std() * 252**0.5,
        "momentum_short": returns.rolling(21).sum(),
        "momentum_long": returns.rolling(63).sum(),
        "index_deviation": (index - index.rolling(21).mean()) / index.rolling(63).std(),
        "target": sum(returns.shift(-ahead) for ahead in range(1, 6)),
    }
    features = market_features(market.set_index("timestamp").sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(features[list(expected)], pd.DataFrame(expected), atol=1e-9)


def test_only_the_target_looks_ahead():
    cut, every = date(2001, 6, 29), RegimeSettings(indicators=NAMES)
    early = pl.col("timestamp") <= cut
    before = market_features(MARKET, every).filter(early)
    after = market_features(rewritten_after(MARKET, cut), every).filter(early)
    ahead = ["target", "target_end"]
    assert_frame_equal(before.drop(ahead), after.drop(ahead), check_exact=True)
    assert (before["target"] != after["target"]).equals(before["target_end"] > cut)


@pytest.mark.parametrize("name", NAMES)
def test_each_indicator_needs_what_it_declares(name):
    market = MARKET.select("timestamp", "close", *INDICATOR_NEEDS[name])
    features = market_features(market, more_indicators=[name])
    unasked = market_features(market).columns
    assert ("market_regime" in unasked) == ("volume" in market)
    added = features.drop(column for column in unasked if column != name)
    assert added.columns == indicator_columns([name])
    assert set(added.dtypes) == {pl.Float64}
    assert added.tail(400).drop_nulls().height == 400
    for column in INDICATOR_NEEDS[name]:
        with pytest.raises(InputError, match=f"{name} reads the market's {column}"):
            market_features(market.drop(column), indicators=[name])


def test_days_are_counted_in_each_trend_regime():
    features = market_features(MARKET)
    regime, table = features["market_regime"].drop_nulls().to_list(), trend_days(features)
    assert table["regime"].to_list() == ["range_bound", "transitional", "trending"]
    assert table["days"].to_list() == [regime.count(value) for value in (-1, 0, 1)]
    assert table["share"].sum() == pytest.approx(1)
    assert_frame_equal(trend_days(market_features(MARKET.drop("volume"))), table.clear())


def test_a_blank_volatility_index_costs_one_value():
    whole, holed = market_features(MARKET), market_features(blank(MARKET, DAY, "volatility_index"))
    assert_frame_equal(whole.drop("index_deviation"), holed.drop("index_deviation"))
    assert holed["index_deviation"].null_count() == whole["index_deviation"].null_count() + 1


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_a_blank_close_is_a_closed_day(missing):
    market = MARKET.with_columns(close=pl.when(DAY).then(missing).otherwise("close"))
    holed = market_features(market, indicators=NAMES)
    assert_frame_equal(holed.filter(~DAY), market_features(MARKET.filter(~DAY), indicators=NAMES))
    assert set(holed.filter(DAY).drop("timestamp").row(0)) == {None}


def test_a_constant_volatility_index_has_no_deviation():
    features = market_features(MARKET.with_columns(volatility_index=17.3))
    assert features["index_deviation"].count() == 0


@pytest.mark.parametrize(
    ("market", "message"),
    [
        (MARKET.with_columns(pl.col("close").pct_change()), "positive price"),
        (MARKET.with_columns(volume=float("inf")), "finite"),
        (MARKET.cast({"close": pl.String}), "numeric"),
        (MARKET.cast({"timestamp": pl.String}), "must be a date"),
        (MARKET.drop("close"), "lacks close"),
        (pl.concat([MARKET, MARKET.filter(DAY)]), "more than one row for 2001-03-14"),
    ],
)
def test_bad_markets_are_refused(market, message):
    with pytest.raises(InputError, match=message):
        market_features(market)


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="Did you mean 'target_days'"):
        market_features(MARKET, target_day=3)
    with pytest.raises(InputError, match="include `returns`"):
        market_features(MARKET, inputs=["volatility"])
