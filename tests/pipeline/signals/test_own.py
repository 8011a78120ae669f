"""A study's own signals, against pandas and SciPy, and the guards around them."""

import sys
from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import stats
from support.prices import PRICES, index_of, price_project, simulate_bars

from panelgrove.errors import InputError
from panelgrove.signals import signals_from_prices
from panelgrove.study.prices import OwnSignal

BARS = simulate_bars(firms=3, last="2020-06-30")
MARKET = index_of(BARS)
DAY, FIRM = pl.col("timestamp"), pl.col("symbol")


def own(bars=BARS, **signals):
    return signals_from_prices(bars, market=MARKET, signals=signals).filter(FIRM == "T01")


def fit(window):
    return stats.linregress(*window[["market_ret", "ret"]].dropna().to_numpy().T)


ORACLES = {
    "last(lag(ret, 2))": lambda w: w.ret.iloc[-3],
    "avg(ret * LAG(market_ret))": lambda w: (w.ret * w.market_ret.shift()).mean(),
    "avg(ret * lag(ret) over (order by date))": lambda w: (w.ret * w.ret.shift()).mean(),
    "autocorr(ret)": lambda w: w.ret.autocorr(),
    "autocorr(abs(ret), 3)": lambda w: w.ret.abs().autocorr(3),
    "ema(ret, 5)": lambda w: w.ret.ewm(span=5).mean().iloc[-1],
    "last(close) / ema(close, 10)": lambda w: (w.close / w.close.ewm(span=10).mean()).iloc[-1],
    "kurtosis(ret)": lambda w: stats.kurtosis(w.ret.dropna(), bias=False),
    "skewness(ret)": lambda w: stats.skew(w.ret.dropna(), bias=False),
    "regr_slope(ret, market_ret)": lambda w: fit(w).slope,
    "regr_intercept(ret, market_ret)": lambda w: fit(w).intercept,
    "regr_slope(ret, CASE WHEN market_ret < 0 THEN market_ret END)": (
        lambda w: fit(w[w.market_ret < 0]).slope
    ),
    "regr_slope(ln(close), row_number())": (
        lambda w: stats.linregress(range(len(w)), np.log(w.close)).slope
    ),
    "top_mean(ret, 5)": lambda w: w.ret.nlargest(5).mean(),
    "bottom_mean(ret, 2)": lambda w: w.ret.nsmallest(2).mean(),
    "avg(CASE WHEN extract(dow FROM date) = 1 THEN ret END)": (
        lambda w: w.ret[w.timestamp.dt.day_of_week == 0].mean()
    ),
    "sum(CASE WHEN date >= 2019-06-15 THEN 1 ELSE 0 END)": (
        lambda w: (w.timestamp >= "2019-06-15").sum()
    ),
    "avg(CASE WHEN 0 < ret < 0.01 THEN 1 ELSE 0 END)": lambda w: w.ret.between(0, 0.01).mean(),
    "avg(ln(ret))": lambda w: np.log(w.ret[w.ret > 0]).mean(),
}


@pytest.mark.parametrize("periods", [1, 3])
def test_each_function_agrees_with_pandas_or_scipy(periods):
    names = {f"s{at}": sql for at, sql in enumerate(ORACLES)}
    table = own(**{name: {"sql": sql, "periods": periods} for name, sql in names.items()})
    bars = BARS.filter(FIRM == "T01").with_columns(
        ret=pl.col("close").pct_change(), market_ret=MARKET["close"].pct_change()
    )
    month = (DAY.dt.year() - 2019) * 12 + DAY.dt.month() - 1
    windows = [bars.filter(month.is_between(m - periods + 1, m)).to_pandas() for m in range(18)]
    for name, sql in names.items():
        np.testing.assert_allclose(table[name], list(map(ORACLES[sql], windows)), err_msg=sql)


def test_signals_are_reused_by_name():
    found = own(
        steady="mom_3_1 / vol_1m",
        twice="2 * steady",
        before={"sql": "lag(st_rev, 2)", "periods": 3},
        smooth={"sql": "avg(st_rev)", "periods": 4},
        spread={"sql": "stddev(ret) / vol_1m", "periods": 1},
        scaled={"sql": "count(close) / count(close) * vol_1m", "periods": 6},
        both="amihud * dollar_volume",
    ).to_pandas()
    expected = {
        "twice": 2 * found.mom_3_1 / found.vol_1m,
        "before": found.st_rev.shift(2),
        "smooth": found.st_rev.rolling(4, min_periods=1).mean(),
        "spread": 1,
        "scaled": found.vol_1m,
        "both": found.amihud * found.dollar_volume,
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, err_msg=name)


def test_a_function_sees_its_window_and_no_later_bar():
    def tail(bars, vol_1m, share):
        return bars["ret"].quantile(share, "linear") / vol_1m

    found = own(
        tail={"function": tail, "params": {"share": 0.1}, "periods": 2},
        same={"sql": "quantile_cont(ret, 0.1) / vol_1m", "periods": 2},
        latest=lambda bars: bars["date"].max().toordinal(),
    )
    np.testing.assert_allclose(found["tail"], found["same"])
    days = BARS.group_by(DAY.dt.month_end().alias("end")).agg(DAY.max()).sort("end")["timestamp"]
    assert found["latest"].to_list() == [day.toordinal() for day in days]


def test_a_window_starts_again_with_a_new_listing():
    bars = BARS.filter((FIRM != "T01") | ~DAY.is_between(date(2019, 3, 1), date(2019, 7, 31)))
    found = own(bars, days={"sql": "count(close)", "periods": 12})
    assert found.filter(date(2019, 8, 31) == DAY)["days"].item() == 22


def remembering(bars, seen=[]):  # noqa: B006
    seen.append(bars["ret"][-1])
    return np.mean(seen)


@pytest.mark.parametrize(
    ("signal", "words"),
    [
        (lambda bars: bars["close"][-1], "later splits"),
        (remembering, "keep nothing between calls"),
        (lambda bars: bars["rte"].mean(), "T00 up to 2019-01-31 .*rte"),
        (lambda bars: bars["ret"], "must return a number"),
        ({"function": "math.nothing"}, "no function 'nothing'"),
        ({"function": "math.exp", "sql": "avg(ret)"}, "either sql"),
        ("avg(abs(ret) / volume) / 1e9", "later splits"),
        ("lag(st_rev, 12)", "needs periods: 13"),
        ("last(lag(ret, -1))", "whole number from 1"),
        ("ema(ret)", r"as ema\(x, n\)"),
        ("kurtosis(" * 5 + "ret" + ")" * 5, "too deeply"),
        ("x + 1", "no 'x'"),
    ],
)
def test_a_bad_signal_is_refused(signal, words):
    with pytest.raises(InputError, match=words):
        own(x=signal)


def test_the_guard_against_levels_reads_every_bar_and_forgives_rounding():
    bars = simulate_bars(firms=45)
    cheap = pl.when(FIRM == "T44").then(1e3).otherwise(1e9) * pl.col("close")
    with pytest.raises(InputError, match="later splits"):
        own(bars.with_columns(close=cheap), x="last(close) > 20000")
    flat = pl.when((FIRM == "T01") & (DAY.dt.month() == 1)).then(40.7).otherwise("close")
    assert own(BARS.with_columns(close=flat), x="skewness(ln(close))")["x"].count() >= 16


def test_a_signal_in_sql_has_the_settings_that_a_released_digest_counted():
    assert OwnSignal.of("avg(ret)").model_dump() == {"sql": "avg(ret)", "periods": 1}


def test_a_function_beside_the_study_is_computed_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    signals = {"mine": {"function": "own_ideas.extreme"}}
    for how in ("max", "min"):
        code = f"def extreme(bars):\n    return bars['ret'].{how}()\n"
        (tmp_path / "own_ideas.py").write_text(code)
        monkeypatch.delitem(sys.modules, "own_ideas", raising=False)
        project = price_project(tmp_path, prices=PRICES | {"signals": signals})
        project.build("prices")
        with project.runner() as runner:
            found = runner.require("prices").read("signals")
        np.testing.assert_allclose(found["mine"], found[f"{how}_ret_1m"])


def test_sql_that_reaches_for_later_rows_finds_none():
    reaching = [
        "avg(lead(ret, 3) over (order by date))",
        "last(avg(ret) over (partition by extract(dow from date)))",
        "st_rev - avg(st_rev)",
        "avg(ret) / max(vol_1m)",
    ]
    signals = {
        f"s{n}_{at}": {"sql": sql, "periods": n} for at, sql in enumerate(reaching) for n in (1, 3)
    }
    early = own(BARS.filter(DAY.dt.year() == 2019), **signals)
    np.testing.assert_allclose(early[list(signals)], own(**signals)[:12][list(signals)])
