"""Faults planted in daily bars, against the same bars without them."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.prices import PRICES, index_of, simulate_bars

from panelgrove.errors import InputError
from panelgrove.inputs.prices import read_bars
from panelgrove.signals import clean_bars, price_faults, signals_from_prices
from panelgrove.signals.faults import faults_before
from panelgrove.signals.panel import price_panel
from panelgrove.study.prices import PriceSettings

BARS = simulate_bars(8)
CLOSES, MARKET = BARS.select("timestamp", "symbol", "close"), index_of(BARS)
DAY, FIRM, CLOSE = pl.col("timestamp"), pl.col("symbol") == "T01", pl.col("close")
WEDNESDAY, THURSDAY, FRIDAY, MONDAY = (date(2020, 6, n) for n in (10, 11, 12, 15))
SUNDAY, NEXT_SUNDAY = date(2020, 6, 14), date(2020, 6, 21)


def times(bars, ratio, first, last=date.max, parts=("open", "high", "low", "close")):
    chosen = pl.selectors.by_name(parts, require_all=False)
    return bars.with_columns(
        chosen * pl.when(FIRM & DAY.is_between(first, last)).then(ratio).otherwise(1)
    )


def split(bars, ratio, day):
    return times(times(bars, 1 / ratio, day), ratio, day, parts=["volume"])


def made(bars):
    return price_panel(clean_bars(bars), "weekly", MARKET)


def assert_same(faulty, clean):
    for table in ("signals", "closes"):
        assert_frame_equal(getattr(made(faulty), table), getattr(made(clean), table), rel_tol=1e-7)
    assert_frame_equal(*(made(bars).mended.daily_returns() for bars in (faulty, clean)))


def listed(bars):
    return price_faults(bars).select("timestamp", "kind", "action", "back_on").rows()


def labels(bars):
    closes = made(bars).closes.filter(FIRM)
    return dict(closes.select(DAY, pl.col("value").pct_change()).rows())


@pytest.mark.parametrize("bars", [BARS, CLOSES], ids=["bars", "closes"])
class TestWhatIsMendedLeavesNoMark:
    @pytest.mark.parametrize("ratio", [2, 4, 0.1])
    def test_a_split(self, bars, ratio):
        assert_same(split(bars, ratio, WEDNESDAY), bars)
        assert listed(split(bars, ratio, WEDNESDAY)) == [(WEDNESDAY, "split", "mended", None)]

    def test_a_slipped_decimal_point_at_the_end_of_a_period(self, bars):
        faulty = times(bars, 0.1, FRIDAY, FRIDAY, ["close"])
        assert_same(faulty, bars)
        assert listed(faulty) == [(FRIDAY, "bad tick", "mended", MONDAY)]

    @pytest.mark.parametrize(("last", "back"), [(THURSDAY, FRIDAY), (date.max, None)])
    def test_a_change_of_unit(self, bars, last, back):
        faulty = times(bars, 0.01, WEDNESDAY, last)
        assert_same(faulty, bars)
        assert listed(faulty) == [(WEDNESDAY, "change of unit", "mended", back)]


def test_clean_bars_have_no_faults():
    assert listed(BARS) == listed(CLOSES) == []


@pytest.mark.parametrize(
    "crashed",
    [
        times(times(BARS, 0.5, WEDNESDAY), 20, WEDNESDAY, WEDNESDAY, ["volume"]),
        times(times(BARS, 0.5, WEDNESDAY), 2, WEDNESDAY, WEDNESDAY, ["open", "high"]),
        times(CLOSES, 0.4, WEDNESDAY),
        times(BARS, 0.5, WEDNESDAY).filter(~FIRM | ~DAY.is_between(date(2020, 6, 1), WEDNESDAY)),
    ],
    ids=["on heavy trading", "within the day", "at no simple ratio", "after a halt"],
)
def test_a_real_crash_is_kept(crashed):
    assert_frame_equal(made(crashed).mended.for_labels().drop("first_bar"), clean_bars(crashed))


def test_a_fall_with_the_whole_market_is_kept():
    fall = pl.when(DAY >= WEDNESDAY).then(pl.when(FIRM).then(0.66).otherwise(0.78)).otherwise(1)
    assert listed(BARS.with_columns(pl.col("open", "high", "low", "close") * fall)) == []


def test_a_quiet_jump_at_no_simple_ratio_is_left_out():
    faulty = times(BARS, 70, WEDNESDAY)
    assert listed(faulty) == [(WEDNESDAY, "unexplained jump", "left out", None)]
    assert abs(labels(faulty)[SUNDAY] - labels(BARS)[SUNDAY]) < 0.05
    days = made(faulty).mended.daily_returns().filter(FIRM)["timestamp"]
    assert WEDNESDAY not in days and THURSDAY in days


def test_a_close_outside_its_range_is_a_tick_whatever_the_trading():
    faulty = times(
        times(BARS, 2.7, WEDNESDAY, WEDNESDAY, ["close"]), 30, WEDNESDAY, WEDNESDAY, ["volume"]
    )
    assert listed(faulty) == [(WEDNESDAY, "bad tick", "left out", THURSDAY)]
    assert labels(faulty) == pytest.approx(labels(BARS))


def test_a_great_rise_needs_more_than_a_busy_day():
    rise = times(BARS.with_columns(volume=1000.0), 5.5, WEDNESDAY)
    busy, frantic = (times(rise, n, WEDNESDAY, WEDNESDAY, ["volume"]) for n in (4, 40))
    assert [action for *_, action, _ in listed(busy)] == ["left out"] and listed(frantic) == []


def test_a_later_bar_mends_the_labels_but_no_earlier_signal():
    faulty = times(CLOSES, 0.4, FRIDAY, FRIDAY)
    found, true = labels(faulty), labels(CLOSES)
    assert abs(found[SUNDAY] - true[SUNDAY]) < 0.05
    both = [(1 + each[SUNDAY]) * (1 + each[NEXT_SUNDAY]) for each in (found, true)]
    assert both[0] == pytest.approx(both[1])
    reversal = dict(made(faulty).signals.filter(FIRM).select(DAY, "st_rev").rows())
    assert reversal[SUNDAY] == pytest.approx(0.4 * (1 + true[SUNDAY]) - 1)
    assert reversal[NEXT_SUNDAY] is None
    then = faults_before(made(faulty).mended.faults, MONDAY)
    assert then.select("kind", "action", "back_on").rows() == [("unexplained jump", "kept", None)]


@pytest.mark.parametrize("seed", range(4))
def test_no_signal_reads_a_later_bar_whatever_the_faults(seed):
    rng, faulty = np.random.default_rng(seed), CLOSES if seed % 2 else BARS
    days = MARKET["timestamp"].filter(MARKET["timestamp"] > date(2020, 5, 25))
    for first in rng.integers(0, 20, 5).tolist():
        last = days[first + int(rng.choice([0, 1, 3, 100]))]
        faulty = times(faulty, rng.choice([0.01, 0.4, 0.5, 2.7]), days[first], last)
    whole = signals_from_prices(faulty, "weekly")
    for cut in (date(2020, 6, 7), SUNDAY, NEXT_SUNDAY):
        early = signals_from_prices(faulty.filter(cut >= DAY), "weekly")
        assert_frame_equal(early, whole.filter(cut >= DAY), check_exact=True)


@pytest.mark.parametrize("filled", [False, True])
def test_nothing_crosses_to_the_next_firm_with_a_ticker(filled):
    gap = FIRM & DAY.is_between(date(2020, 2, 1), WEDNESDAY)
    faulty = times(CLOSES, 7, THURSDAY).with_columns(close=pl.when(~gap).then(CLOSE))
    faulty = faulty.with_columns(CLOSE.forward_fill()) if filled else faulty.drop_nulls()
    assert listed(faulty) == [(THURSDAY, "reused ticker", "left out", None)]
    new = CLOSES.filter(~FIRM | (DAY >= THURSDAY))
    assert_frame_equal(*(made(bars).signals.filter(DAY >= SUNDAY) for bars in (faulty, new)))
    assert labels(faulty)[SUNDAY] == pytest.approx(new.filter(FIRM)["close"].pct_change()[1])


def test_a_loss_across_a_long_halt_reaches_the_label_and_no_momentum():
    halted = times(BARS, 0.3, THURSDAY).filter(~FIRM | ~DAY.is_between(date(2020, 3, 1), WEDNESDAY))
    closes = halted.filter(FIRM, DAY.is_in([date(2020, 2, 28), FRIDAY]))["close"]
    assert labels(halted)[SUNDAY] == pytest.approx(closes[1] / closes[0] - 1)
    assert made(halted).signals.filter(FIRM, DAY > SUNDAY)["mom_12_1"].is_null().all()


def read(tmp_path, bars, **settings):
    path = tmp_path / "bars.parquet"
    bars.write_parquet(path)
    return read_bars(PriceSettings(**PRICES | {"path": path} | settings), [path])


@pytest.mark.parametrize(
    ("settings", "evidence", "ratio"),
    [
        ({"previous_close": "other"}, lambda raw, true: raw / (1 + true.pct_change()), 1.1),
        ({"change": "other"}, lambda raw, true: 100 * true.pct_change(), 1.1),
        ({"change": "other"}, lambda raw, true: true.pct_change(), 2.7),
        ({}, lambda raw, true: true, 1.3),
    ],
    ids=["pre_close", "percent", "fraction", "Adj Close"],
)
def test_the_file_mends_what_no_rule_could(tmp_path, settings, evidence, ratio):
    bars = split(BARS, ratio, WEDNESDAY).with_columns(true=BARS["close"])
    other = evidence(CLOSE, pl.col("true")).over("symbol")
    bars = bars.with_columns(other.alias("other" if settings else "Adj Close"))
    assert_same(read(tmp_path, bars, **settings), BARS)


def test_a_previous_close_that_is_something_else_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"'open' disagrees.*prices.previous_close"):
        read(tmp_path, BARS, previous_close="open")


def test_the_previous_close_of_a_missing_bar_takes_no_return_away(tmp_path):
    bars = BARS.with_columns(before=CLOSE.shift().over("symbol")).filter(~FIRM | (DAY != THURSDAY))
    assert_same(read(tmp_path, bars, previous_close="before"), bars)


@pytest.mark.parametrize("done", [(), ("open", "high", "low"), ("volume",)])
def test_what_is_adjusted_already_is_not_scaled_again(tmp_path, done):
    raw = times(times(BARS, 2, date.min, THURSDAY), 0.5, date.min, THURSDAY, ["volume"])
    raw = raw.with_columns(BARS["close"].alias("Adj Close"), *BARS.select(done))
    assert_same(read(tmp_path, raw, close="Adj Close"), BARS)


def test_a_small_dividend_is_not_taken_for_an_adjusted_low(tmp_path):
    bars = read(tmp_path, BARS.with_columns((CLOSE * 0.99).alias("Adj Close")), close="Adj Close")
    np.testing.assert_allclose(
        bars.select("open", "high", "low"), 0.99 * BARS["open", "high", "low"].to_numpy()
    )
