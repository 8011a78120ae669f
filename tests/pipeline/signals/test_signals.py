"""Signals from daily bars, against a plain loop and under changes that must not matter."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import skew
from support.prices import index_of, simulate_bars

from panelgrove.errors import InputError
from panelgrove.signals import (
    clean_bars,
    signal_expressions,
    signals_from_prices,
    summarize_periods,
)
from panelgrove.signals.panel import price_panel

BARS = simulate_bars()
MARKET = index_of(BARS)
DAY, FIRM = pl.col("timestamp"), pl.col("symbol")


def by_definition(every, month, year):
    """The signals of T01's last whole period."""
    bars = BARS.filter(FIRM == "T01").with_columns(m=MARKET["close"].pct_change())
    bars = bars.with_columns(before=pl.col("close").shift(), start=DAY.dt.truncate(every))
    periods = bars.to_pandas().assign(
        r=lambda b: b.close / b.before - 1, v=lambda b: b.close * b.volume
    )
    periods = [rows for _, rows in periods.groupby("start")][: None if month == 1 else -1]

    m, y = pd.concat(periods[-month:]), pd.concat(periods[-year:])
    closes = [rows.close.iloc[-1] for rows in reversed(periods)]
    ago = {k: closes[round(k * year / 12)] for k in (0, 1, 3, 6, 12)}
    residual = m.r - m.m * (m.r @ m.m) / (m.m @ m.m)
    return {
        "st_rev": closes[0] / closes[1] - 1,
        **{f"mom_{a}_{b}": ago[b] / ago[a] - 1 for a, b in [(3, 1), (6, 1), (12, 1), (12, 6)]},
        **({"mom_1_0": ago[0] / ago[1] - 1} if month > 1 else {}),
        "seasonality": closes[year - 1] / closes[year] - 1,
        "day_ret": m.r.iloc[-1],
        "week_ret": np.log1p(m.r[-5:]).sum(),
        "ma_gap": ago[0] / m.close.mean() - 1,
        "high_52w": ago[0] / y.close.max(),
        "low_52w": ago[0] / y.close.min(),
        "up_days_12m": np.mean([(rows.r > 0).mean() for rows in periods[-year:]]),
        "vol_1m": m.r.std(),
        "max_ret_1m": m.r.max(),
        "min_ret_1m": m.r.min(),
        "skew_1m": skew(m.r),
        "vol_12m": np.sqrt((y.r**2).mean()),
        "vol_change": m.r.std() / np.sqrt((y.r**2).mean()),
        "beta_12m": (y.r @ y.m) / (y.m @ y.m),
        "corr_12m": (y.r @ y.m) / np.sqrt((y.m @ y.m) * (y.r @ y.r)),
        "ivol_1m": np.sqrt((residual**2).mean()),
        "overnight_1m": np.log(m.open / m.before).sum(),
        "overnight_12m": np.log(y.open / y.before).sum(),
        "range_1m": np.log(m.high / m.low).mean(),
        "dollar_volume": m.v.mean(),
        "log_dollar_volume": np.log(m.v.mean()),
        "amihud": (m.r.abs() / m.v).mean(),
        "volume_cv": m.v.std() / m.v.mean(),
        "week_volume": m.v[-5:].mean() / m.v.mean(),
        "abn_volume": m.v.mean() / np.mean([p.v.mean() for p in periods[-year - month : -month]]),
        "return_volume_corr": m.r.corr(m.volume),
    }


@pytest.mark.parametrize(
    ("frequency", "windows"), [("monthly", ("1mo", 1, 12)), ("weekly", ("1w", 4, 52))]
)
def test_every_signal_follows_its_definition(frequency, windows):
    found = signals_from_prices(BARS, frequency, MARKET).filter(FIRM == "T01")
    last = found.drop("timestamp", "symbol").row(-1, named=True)
    assert last == pytest.approx(by_definition(*windows), rel=1e-8, abs=0)


@pytest.mark.parametrize(("frequency", "cut"), [("monthly", (6, 30)), ("weekly", (6, 28))])
def test_later_bars_and_the_order_of_rows_change_nothing(frequency, cut):
    cut, own = date(2020, *cut), {"peak": {"sql": "last(close) / max(high)", "periods": 3}}
    whole = signals_from_prices(BARS.sample(fraction=1, shuffle=True, seed=0), frequency, None, own)
    early = signals_from_prices(BARS.filter(cut >= DAY), frequency, signals=own)
    assert early["timestamp"].max() == cut
    assert_frame_equal(early, whole.filter(cut >= DAY), check_exact=True)


def test_blocks_of_firms_change_nothing(monkeypatch):
    whole = signals_from_prices(BARS)
    monkeypatch.setattr("panelgrove.signals.panel._BLOCK_BARS", 700)
    assert_frame_equal(signals_from_prices(BARS), whole.sort(DAY, FIRM), check_exact=True)


def test_a_period_that_is_not_over_has_no_row_and_no_close():
    for last, newest in [((10, 30), (10, 31)), ((10, 29), (9, 30))]:
        made = price_panel(clean_bars(BARS.filter(date(2020, *last) >= DAY)), "monthly")
        assert made.signals["timestamp"].max() == made.closes["timestamp"].max()
        assert made.signals["timestamp"].max() == date(2020, *newest)


def test_one_ticker_that_runs_ahead_or_trades_at_weekends_sets_no_calendar():
    days = pl.date_range(date(2019, 1, 1), date(2020, 12, 31), eager=True)
    coin = pl.DataFrame({"timestamp": days, "symbol": "COIN", "close": 5.0 + np.arange(len(days))})
    stocks = BARS.filter(date(2020, 12, 29) >= DAY).select(coin.columns)
    found = signals_from_prices(pl.concat([stocks, coin])).filter(FIRM != "COIN")
    assert found.height == 6 * 23


def test_a_thin_month_has_a_close_but_no_row_and_a_missing_one_is_not_filled():
    thin = (FIRM == "T00") & DAY.is_between(date(2020, 3, 10), date(2020, 4, 30))
    made = price_panel(clean_bars(BARS.filter(~thin)), "monthly")
    rows, closes = (
        t.filter(FIRM == "T00", DAY.dt.year() == 2020) for t in (made.signals, made.closes)
    )
    assert rows["timestamp"].dt.month().to_list()[:3] == [1, 2, 5]
    assert closes["timestamp"].dt.month().to_list()[:4] == [1, 2, 3, 5]
    assert rows["st_rev"].is_null().to_list()[:4] == [False, False, True, False]


def test_closes_that_were_carried_forward_are_no_prices():
    closes = BARS.select("timestamp", "symbol", "close")
    alive = closes.filter((FIRM != "T00") | (date(2020, 6, 30) >= DAY))
    filled = alive.pivot("symbol", index="timestamp").upsample("timestamp", every="1d")
    filled = filled.fill_null(strategy="forward")
    filled = filled.unpivot(index="timestamp", variable_name="symbol", value_name="close")
    assert_frame_equal(*(signals_from_prices(rows, market=MARKET) for rows in (filled, alive)))


def test_the_index_holds_equally_the_firms_that_traded_the_day_before():
    bars = BARS.filter((FIRM != "T02") | (DAY.dt.day() != 15))
    wide = bars.pivot("symbol", index="timestamp", values="close").drop("timestamp").to_numpy()
    index = price_panel(clean_bars(bars), "monthly").market["close"].pct_change()[1:]
    np.testing.assert_allclose(index, np.nanmean(wide[1:] / wide[:-1] - 1, axis=1), atol=1e-14)


def test_signals_without_their_columns_are_left_out_and_named():
    made = price_panel(clean_bars(BARS.drop("volume", "open")), "monthly")
    assert not {"amihud", "overnight_1m"} & set(made.signals.columns)
    assert "without prices.open, left out overnight_1m, overnight_12m." in made.notes


def test_the_expressions_and_own_signals_agree_with_the_table():
    own = {"sd": "stddev(ret)", "top": {"sql": "last(close) / max(close)", "periods": 12}}
    table = signals_from_prices(BARS, signals=own).sort("symbol", "timestamp")
    direct = summarize_periods(BARS).select(signal_expressions()["mom_12_1"])
    assert direct["mom_12_1"].equals(table["mom_12_1"])
    full = table.drop_nulls("high_52w")
    np.testing.assert_allclose(full.select("sd", "top"), full.select("vol_1m", "high_52w"))


def test_a_ratio_to_the_previous_close_is_no_level():
    table = signals_from_prices(BARS, signals={"gap": "sum(ln(open / previous_close))"})
    np.testing.assert_allclose(table["gap"], table["overnight_1m"], atol=1e-12)


@pytest.mark.parametrize(
    ("name", "sql", "words"),
    [
        ("x", "last(close)", "later splits"),
        ("x", "avg(volume)", "later splits"),
        ("x", "last(previous_close)", "later splits"),
        ("x", {"sql": "avg(ret)", "periods": 0}, "periods"),
        ("x", "ret", "one number"),
        ("x", "avg(rte)", "no 'rte'"),
        ("x", "avg(", "cannot be read"),
        ("x", "avg(ret) in (select 1)", "holds a query"),
        ("vol_1m", "avg(ret)", "is taken"),
    ],
)
def test_a_bad_signal_is_refused(name, sql, words):
    with pytest.raises(InputError, match=words):
        signals_from_prices(BARS, signals={name: sql})


def test_bad_bars_are_refused_and_copies_are_dropped():
    assert clean_bars(pl.concat([BARS, BARS.head(3)])).equals(clean_bars(BARS))
    for bars, words in [
        (pl.concat([BARS, BARS.head(1).with_columns(close=1.0)]), "different bars"),
        (BARS.filter(DAY.dt.weekday() == 5), "not daily"),
        (BARS.filter(date(2019, 1, 20) > DAY), "no whole monthly period"),
    ]:
        with pytest.raises(InputError, match=words):
            signals_from_prices(bars)
