import math

import numpy as np
import polars as pl
import pytest
from arch.univariate import GARCH, ZeroMean
from polars.testing import assert_frame_equal
from scipy import special, stats
from support.regimes import blank, switching_market

from panelgrove import regimes
from panelgrove.errors import InputError

BARS = ("high", "low", "close")
RETURNS = pl.col("close").pct_change().alias("returns")
FRAME = switching_market(900, deviations=(0.005, 0.014, 0.03)).with_columns(RETURNS)
PANDAS = FRAME.to_pandas()
CATALOG = {
    "realized": regimes.realized_volatility("returns"),
    "garch": regimes.garch_forecast("returns"),
    "entropy": regimes.rolling_entropy("returns"),
    "hurst": regimes.hurst_exponent("close"),
    "choppiness": regimes.choppiness(*BARS),
    "regime": regimes.market_regime(*BARS, "volume"),
    **regimes.volatility_regime_shares("close"),
    **regimes.regime_conditional("returns", regimes.market_regime(*BARS, "volume")),
}


@pytest.fixture(scope="module")
def catalog():
    return FRAME.select(**CATALOG)


def choppiness_oracle():
    high, low, before = PANDAS["high"], PANDAS["low"], PANDAS["close"].shift()
    true_range = np.maximum(high - low, np.maximum((high - before).abs(), (low - before).abs()))
    ratio = true_range.rolling(14).sum() / (high.rolling(14).max() - low.rolling(14).min())
    return 100 * np.log10(ratio) / np.log10(14), true_range.to_numpy()


def wilder(values, first):
    """Wilder's 14-row average of the values from position `first` on."""
    smooth = np.full(len(values), np.nan)
    smooth[first + 13] = values[first : first + 14].mean()
    for row in range(first + 14, len(values)):
        smooth[row] = (13 * smooth[row - 1] + values[row]) / 14
    return smooth


def test_realized_volatility(catalog):
    np.testing.assert_allclose(catalog["realized"], PANDAS["returns"].rolling(20).std() * 252**0.5)


def test_realized_volatility_forgets_an_outlier_and_is_zero_for_a_halt():
    returns = FRAME["returns"].to_numpy(writable=True)
    returns[100], returns[305:340] = 1e6, 0.001
    found = pl.DataFrame({"r": returns}).select(regimes.realized_volatility("r", 20, 1))["r"]
    expected = [returns[row - 19 : row + 1].std(ddof=1) for row in range(140, 900)]
    np.testing.assert_allclose(found[140:], expected, rtol=1e-9, atol=1e-15)
    assert set(found[324:340]) == {0}


@pytest.mark.parametrize("horizon", [1, 7])
def test_garch_with_a_given_omega_matches_arch(horizon):
    returns = 100 * FRAME["returns"][1:].to_numpy()
    model = ZeroMean(returns, volatility=GARCH(), rescale=False).fix([0.05, 0.1, 0.85])
    expected = model.forecast(horizon=horizon, start=300).variance.iloc[:, -1] ** 0.5
    found = pl.DataFrame({"r": returns}).select(regimes.garch_forecast("r", horizon, omega=0.05))
    np.testing.assert_allclose(found["r"][300:], expected, rtol=1e-10)


def test_garch_takes_its_level_from_past_variance():
    frame = pl.DataFrame({"r": np.random.default_rng(0).normal(0, 0.002, 3000)})
    forecast = frame.select(regimes.garch_forecast("r"))["r"]
    assert forecast.mean() == pytest.approx(0.002, rel=0.05)
    assert frame.select(regimes.garch_forecast("r", omega=1e-5))["r"].mean() > 0.008
    np.testing.assert_allclose(
        frame.select(regimes.garch_forecast(pl.col("r") * 100))["r"], forecast * 100
    )
    distant = frame.select(regimes.garch_forecast("r", horizon=2000))["r"]
    np.testing.assert_allclose(
        distant[19:], np.sqrt((frame["r"] ** 2).cum_sum() / np.arange(1, 3001))[19:]
    )


def test_entropy(catalog):
    expected = (
        PANDAS["returns"]
        .rolling(50)
        .apply(lambda window: stats.entropy(np.histogram(window, 10)[0], base=2), raw=True)
    )
    np.testing.assert_allclose(catalog["entropy"], expected)


@pytest.mark.parametrize("row", [99, 412, 899])
def test_hurst_is_the_slope_of_rescaled_range_less_the_expected_slope(catalog, row):
    returns = np.diff(np.log(FRAME["close"][row - 99 : row + 1].to_numpy()))
    lengths, excess = [4, 7, 11, 18, 30, 49], []
    for n in lengths:
        blocks = returns[99 % n :].reshape(-1, n)
        paths = (blocks - blocks.mean(axis=1, keepdims=True)).cumsum(axis=1)
        steps = np.arange(1, n)
        expected = special.beta((n - 1) / 2, 0.5) / math.pi * np.sqrt((n - steps) / steps).sum()
        excess.append(np.log((np.ptp(paths, axis=1) / blocks.std(axis=1)).mean() / expected))
    assert catalog["hurst"][row] == pytest.approx(0.5 + np.polyfit(np.log(lengths), excess, 1)[0])


@pytest.mark.parametrize(("echo", "low", "high"), [(0, 0.48, 0.52), (0.9, 0.55, 1), (-0.9, 0, 0.4)])
def test_hurst_is_one_half_for_a_random_walk_alone(echo, low, high):
    shocks = np.random.default_rng(0).normal(0, 0.01, 50_000)
    prices = pl.DataFrame({"p": np.exp((shocks[1:] + echo * shocks[:-1]).cumsum())})
    assert low < prices.select(regimes.hurst_exponent("p").mean()).item() < high


def test_choppiness(catalog):
    np.testing.assert_allclose(catalog["choppiness"], choppiness_oracle()[0])


def test_market_regime(catalog):
    chop, true_range = choppiness_oracle()
    up, down = PANDAS["high"].diff(), -PANDAS["low"].diff()
    plus = wilder(np.where((up > down) & (up > 0), up, 0), 1) / wilder(true_range, 1)
    minus = wilder(np.where((down > up) & (down > 0), down, 0), 1) / wilder(true_range, 1)
    adx = wilder(100 * abs(plus - minus) / (plus + minus), 14)
    rising = PANDAS["volume"].rolling(5).mean() > PANDAS["volume"].rolling(20).mean()
    conditions = [np.isnan(adx), (adx > 25) & (chop < 38.2) & rising, (adx < 25) & (chop > 61.8)]
    np.testing.assert_array_equal(catalog["regime"], np.select(conditions, [np.nan, 1, -1], 0))
    assert set(catalog["regime"]) == {None, *regimes.MARKET_REGIMES}


def test_volatility_regime_shares(catalog):
    deviation = PANDAS["returns"].rolling(20).std()
    bands = {
        "low": deviation < 0.01,
        "medium": deviation.between(0.01, 0.02),
        "high": deviation > 0.02,
    }
    for name, inside in bands.items():
        expected = inside.astype(float).where(deviation.notna()).rolling(100).mean()
        np.testing.assert_allclose(catalog[f"share_{name}_volatility"], expected, atol=1e-12)
        assert expected.max() > 0.5


def test_conditional_columns_are_named_by_meaning():
    frame = pl.DataFrame({"x": [2.0, 3, 4, 5, 6], "regime": [-1.0, 0, 1, None, np.nan]})
    assert frame.select(**regimes.regime_conditional("x", "regime")).to_dict(as_series=False) == {
        "x_range_bound": [2, 0, 0, None, None],
        "x_transitional": [0, 3, 0, None, None],
        "x_trending": [0, 0, 4, None, None],
    }
    frame = pl.DataFrame({"x": [2, 3, 4], "mood": ["hi", "lo", None]})
    columns = regimes.regime_conditional("x", "mood", {"hi": "volatile"})
    assert frame.select(**columns)["x_volatile"].to_list() == [2, 0, None]


def test_warm_up_is_missing(catalog):
    assert catalog.null_count().row(0) == (20, 20, 50, 99, 14, 27, 119, 119, 119, 27, 27, 27)


def test_later_rows_alter_no_earlier_value(catalog):
    other = switching_market(400, seed=5).with_columns(RETURNS)
    for frame in (FRAME.head(500), pl.concat([FRAME.head(500), other])):
        assert_frame_equal(frame.select(**CATALOG).head(500), catalog.head(500), check_exact=True)


def test_every_indicator_recovers_after_a_gap(catalog):
    holed = blank(FRAME, pl.int_range(pl.len()) == 300, *BARS, "volume", "returns")
    found = holed.select(**CATALOG)
    assert set(found.row(300)) == {None}
    assert found.tail(470).drop_nulls().height == 470
    assert_frame_equal(found.tail(300), catalog.tail(300), rel_tol=1e-2)
    assert_frame_equal(holed.fill_null(np.nan).select(**CATALOG), found)


def test_firms_do_not_mix_under_over():
    firms = {"a": FRAME.head(300), "b": FRAME.tail(250), "c": FRAME.head(1)}
    panel = pl.concat(
        rows.with_row_index().with_columns(symbol=pl.lit(s)) for s, rows in firms.items()
    )
    grouped = {name: column.over("symbol") for name, column in CATALOG.items()}
    found = panel.sort("index").lazy().select("symbol", **grouped).collect()
    for symbol, rows in firms.items():
        assert_frame_equal(found.filter(symbol=symbol).drop("symbol"), rows.select(**CATALOG))


def test_a_streamed_frame_is_one_series(catalog):
    pieces = pl.concat(FRAME.iter_slices(70), rechunk=False).lazy()
    assert_frame_equal(pieces.select(**CATALOG).collect(engine="streaming"), catalog)


def test_constant_and_empty_series():
    flat = FRAME.with_columns(high=5, low=5, close=5, volume=1, returns=0).select(**CATALOG)
    assert flat.row(-1) == (0, 0, 0, None, None, None, 1, 0, 0, None, None, None)
    assert FRAME.clear().select(**CATALOG).schema == flat.schema


@pytest.mark.parametrize("name", ["^r.*$", "*"])
def test_a_column_name_is_not_a_pattern(catalog, name):
    frame = FRAME.hstack([FRAME["returns"].alias(name)])
    assert frame.select(realized=regimes.realized_volatility(name)).equals(catalog[["realized"]])


@pytest.mark.parametrize("name", ["hurst", "choppiness", "regime", "share_low_volatility"])
def test_returns_are_refused_where_prices_are_read(name):
    with pytest.raises(InputError, match="reads prices"):
        FRAME.with_columns(close="returns").select(CATALOG[name])


@pytest.mark.parametrize(
    ("indicator", "options"),
    [
        (regimes.realized_volatility, {"window": 1}),
        (regimes.rolling_entropy, {"bins": 2.5}),
        (regimes.hurst_exponent, {"window": 10}),
        (regimes.garch_forecast, {"alpha": 0.2}),
        (regimes.garch_forecast, {"omega": -1}),
        (regimes.volatility_regime_shares, {"low": 0.5}),
    ],
)
def test_bad_parameters_are_refused(indicator, options):
    with pytest.raises(InputError, match=next(iter(options))):
        indicator("x", **options)
