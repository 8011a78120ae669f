"""Price files that need a rule or a setting: a run is strict, and `init` writes its guess."""

from datetime import date

import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from support.prices import index_of, price_project, simulate_bars

from panelgrove.errors import InputError
from panelgrove.inputs import capacity
from panelgrove.inputs.files import price_files
from panelgrove.inputs.market import read_market
from panelgrove.inputs.prices import read_bars
from panelgrove.inputs.proposal.price_study import propose_prices_study
from panelgrove.signals import clean_bars, signals_from_prices
from panelgrove.study import Study

BARS = simulate_bars(last="2019-07-31").select("timestamp", "symbol", "close", "volume")
DAY, CLOSE, VOLUME = pl.col("timestamp"), pl.col("close"), pl.col("volume")


def proposed(*paths):
    text = propose_prices_study(paths, paths[0].parent, None)
    return Study.model_validate(yaml.safe_load(text), context={"folder": paths[0].parent})


def read(study, notes=None, **changes):
    bars = read_bars(study.prices.model_copy(update=changes), price_files(study), notes)
    return bars.cast({"symbol": pl.String})


def saved(rows, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    (rows.write_csv if path.suffix == ".csv" else rows.write_parquet)(path)
    return path


def in_utc(zone, hour=0):
    local = DAY.cast(pl.Datetime) + pl.duration(hours=hour)
    return local.dt.replace_time_zone(zone).dt.convert_time_zone("UTC")


@pytest.mark.parametrize(
    ("stamp", "name"),
    [
        (in_utc("Europe/Berlin"), "wide.csv"),
        (in_utc("Europe/London"), "long.csv"),
        (in_utc("Asia/Kolkata"), "long.parquet"),
        (in_utc("Pacific/Auckland"), "long.csv"),
        (in_utc("Australia/Sydney", hour=10), "long.parquet"),
        (in_utc("Asia/Tokyo").dt.replace_time_zone(None), "long.csv"),
    ],
)
def test_stamps_that_name_the_day_before_need_a_zone(tmp_path, stamp, name):
    rows = BARS.with_columns(stamp)
    wide = rows.pivot("symbol", index="timestamp", values="close")
    index = saved(index_of(rows), tmp_path / "index.csv")
    study = proposed(saved(wide if name == "wide.csv" else rows, tmp_path / name), index)
    assert_frame_equal(read(study)[:, :3], BARS[:, :3])
    assert read_market(study)["timestamp"].equals(index_of(BARS)["timestamp"])
    with pytest.raises(InputError, match=r"a day early\. Set prices\.timezone"):
        read(study, timezone=None)
    with pytest.raises(InputError, match="a day early"):
        signals_from_prices(rows)


@pytest.mark.parametrize(
    ("stamp", "back"), [(in_utc("America/New_York", 16), 0), (in_utc("Asia/Qatar", 13), 1)]
)
def test_the_close_of_the_day_itself_needs_no_zone(tmp_path, stamp, back):
    bars = BARS.with_columns(DAY - pl.duration(days=back))
    study = proposed(saved(bars.with_columns(stamp), tmp_path / "bars.csv"))
    assert study.prices.timezone is None
    assert_frame_equal(read(study), bars)


def test_further_columns_leave_bars_bars_unless_one_is_a_label(tmp_path):
    rows = BARS.with_columns(amount=CLOSE * VOLUME, turn=VOLUME / 1e7, peTTM=CLOSE / 3)
    assert_frame_equal(read(proposed(saved(rows, tmp_path / "long.csv"))), BARS)
    for (ticker,), own in BARS.with_columns(anything=1.5).group_by("symbol"):
        saved(own.reverse().rename({"symbol": "ts_code"}), tmp_path / "folder" / f"{ticker}.csv")
    assert_frame_equal(read(proposed(tmp_path / "folder")), BARS)
    panel = saved(rows.with_columns(fwd_ret=0.01), tmp_path / "panel.csv")
    assert propose_prices_study([panel], tmp_path, None) is None


@pytest.mark.parametrize(
    ("name", "dated"),
    [("cm%d%b%Ybhav.csv", True), ("eod_%Y%m%d.csv", False), ("%Y/%m/%d.parquet", False)],
)
def test_a_file_per_day(tmp_path, name, dated):
    for (day,), rows in BARS.group_by("timestamp"):
        saved(rows if dated else rows.drop("timestamp"), tmp_path / "days" / day.strftime(name))
    study = proposed(tmp_path / "days")
    assert_frame_equal(read(study), BARS)
    if not dated:
        saved(rows, tmp_path / "days" / "latest.csv")
        with pytest.raises(InputError, match=r"latest\.csv has no date in its name"):
            read(study)


def test_the_most_traded_bar_stands_where_closes_agree_and_on_the_last_day():
    early = BARS.gather_every(50).with_columns(VOLUME - 1)
    live = BARS.filter(DAY.max() == DAY).with_columns(CLOSE * 1.01, VOLUME / 2)
    for parts in ([early, live, BARS], [BARS, live, early, early]):
        notes = []
        assert clean_bars(pl.concat(parts), notes=notes).equals(clean_bars(BARS))
        assert f"dropped {len(early) + len(live)} rows" in notes[-1]


def test_a_corrected_close_needs_a_rule(tmp_path):
    wrong = BARS[40:43].with_columns(CLOSE * 2)
    study = proposed(saved(pl.concat([wrong, BARS]), tmp_path / "bars.csv"))
    assert_frame_equal(read(study), BARS)
    assert_frame_equal(read(study, repeats="first")[40:43], wrong)
    with pytest.raises(InputError, match=r"3 rows .* prices\.repeats"):
        read(study, repeats=None)


def test_a_second_series_under_one_ticker_is_named_and_left_out(tmp_path):
    moved = (pl.col("symbol") == "T02") & (DAY.dt.month() == 3)
    shares = BARS.with_columns(SERIES=pl.when(moved).then(pl.lit("BE")).otherwise(pl.lit("EQ")))
    bonds = BARS.gather_every(4).with_columns(CLOSE + 1000, SERIES=pl.lit("N1"))
    study = proposed(saved(pl.concat([bonds, shares]), tmp_path / "bars.csv"))
    assert study.prices.keep == {"SERIES": ["EQ", "BE"]}
    assert_frame_equal(read(study), BARS)
    with pytest.raises(InputError, match=r"differ in 'SERIES'.* prices\.keep"):
        read(study, keep=None)
    with pytest.raises(InputError, match=r"prices\.keep"):
        read(study, keep={"SERIES": ["XX"]})


def test_hourly_bars_get_no_guess(tmp_path):
    hours = [BARS.with_columns(CLOSE + hour, hour=pl.lit(f"h{hour}")) for hour in range(3)]
    with pytest.raises(InputError, match="must be daily"):
        proposed(saved(pl.concat(hours), tmp_path / "bars.csv"))


def test_a_long_closure_is_no_hole_in_the_market(tmp_path):
    project = price_project(tmp_path, panel={"frequency": "weekly"})
    bars = simulate_bars(8, "2018-01-01", "2020-09-30")
    bars = bars.filter(~DAY.is_between(date(2019, 1, 31), date(2019, 2, 12)))
    path = saved(bars, tmp_path / "bars.parquet")
    project.build("regime_probabilities")
    with project.runner() as runner:
        signals = runner.require("prices").read("signals").filter(symbol="T03")
        days = runner.require("market").read("market")["timestamp"]
    closes = bars.filter(symbol="T03").group_by_dynamic("timestamp", every="1w").agg(CLOSE.last())
    assert signals["st_rev"][1:].to_list() == pytest.approx(closes["close"].pct_change()[1:-1])
    assert days.equals(index_of(bars)["timestamp"])
    assert proposed(path, saved(index_of(bars), tmp_path / "i.csv")).regimes.max_stale_days == 14


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_prices_past_the_row_limit_are_refused_before_they_are_read(tmp_path, monkeypatch, layout):
    wide = BARS.pivot("symbol", index="timestamp", values="close")
    study = proposed(saved(wide if layout == "wide" else BARS, tmp_path / "bars.csv"))
    monkeypatch.setattr(capacity, "MAX_ROWS", len(BARS) - 1)
    monkeypatch.setattr("panelgrove.inputs.data_file.DataFile.batches", None)
    with pytest.raises(InputError, match=f"the limit is {len(BARS) - 1}"):
        read(study)
