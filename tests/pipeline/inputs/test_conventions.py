"""Calendars and vendors' conventions. Each file must read as its plain twin does."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.data import KEYS, make_study, priced_panel, read_panel, timeline_of

from panelgrove.audit.scrambling import write_scrambled
from panelgrove.errors import InputError
from panelgrove.inputs import open_panel, read_label, read_market
from panelgrove.inputs.formats.cells import NumberStyle
from panelgrove.panel import checks

MONTHS = priced_panel(firms=12, periods=36).select("date", "firm", "fresh", "me", "price", "ret")
HOLIDAY = date(2000, 2, 21)
EVERY_DAY = priced_panel(firms=6, periods=70, step="1d").select(
    "date", "firm", "fresh", "ret", "price"
)
OPEN = (pl.col("date").dt.weekday() < 6) & (pl.col("date") != HOLIDAY)
OWN = {"timing": "same_period"}
SEAL = {"start": date(2002, 6, 1)}


@pytest.fixture
def labels_of(study_of):
    def read(frame, label=OWN, **panel):
        study = study_of(frame, panel=panel, label=label, holdout=SEAL)
        assert checks.matched_keys(open_panel(study).keys, read_label(study), study) is None
        return timeline_of(study).rows.select(*KEYS, "known_time", "label")

    return read


def on_a_full_calendar(frame, fill):
    values = pl.when(OPEN).then(pl.exclude("date", "firm"))
    frame = frame.with_columns(values)
    if fill != "empty":
        frame = frame.with_columns(pl.exclude("date", "firm").forward_fill().over("firm"))
    return frame.with_columns(ret=pl.col("ret") * OPEN) if fill == "zero" else frame


@pytest.mark.parametrize("fill", ["empty", "carried", "zero"])
@pytest.mark.parametrize("label", [OWN, {"timing": "price", "column": "price"}])
@pytest.mark.parametrize("apart", [False, True])
def test_weekends_and_holidays_are_no_periods(labels_of, saved, fill, label, apart):
    expected = labels_of(EVERY_DAY.filter(OPEN), label, frequency="daily")
    frame = on_a_full_calendar(EVERY_DAY, fill)
    if apart:
        label = label | {"path": saved(frame, "label.parquet")}
        frame = frame.select("date", "firm", "fresh")
    assert_frame_equal(labels_of(frame, label, frequency="daily"), expected)


def test_a_market_that_trades_every_day_keeps_its_newest_unlabelled_weekend(labels_of):
    frame = EVERY_DAY.with_columns(pl.col("ret").shift(-2).over("firm"))
    assert frame["date"].max().isoweekday() == 7
    assert len(labels_of(frame, {}, frequency="daily")) == len(frame)


def test_an_annual_panel(labels_of):
    frame = priced_panel(firms=2, periods=5, step="1y").with_columns(pl.col("date").dt.year())
    rows = labels_of(frame, frequency="annual")
    assert rows.row(0) == (date(2000, 12, 31), "0", date(2001, 12, 31), frame["ret"][2])


@pytest.mark.parametrize("label", [OWN, {"timing": "price", "column": "price"}])
def test_months_make_quarters_but_not_a_quarter_that_is_cut_short(labels_of, saved, label):
    label = label | {"path": saved(MONTHS.head(-12), "label.parquet")}
    quarters = MONTHS.filter(pl.col("date").dt.month() % 3 == 0)
    expected = labels_of(
        quarters.head(-12).vstack(quarters.tail(12).with_columns(price=None)),
        {"timing": "price", "column": "price"},
        frequency="quarterly",
    )
    assert_frame_equal(labels_of(quarters, label, frequency="quarterly"), expected)


def test_a_missing_month_stops_its_quarter(study_of, saved):
    months = [f"2020-0{month}" for month in (1, 2, 3)]
    returns = {"A": [0.1, 0.1, 0.1], "B": [0.1, None, 0.1], "C": [None, 0.1, 0.1]}
    frame = pl.DataFrame({"date": months} | returns)
    label = OWN | {"path": saved(frame, "label.parquet"), "layout": "wide"}
    study = study_of(MONTHS, panel={"frequency": "quarterly"}, label=label)
    assert read_label(study)["value"].to_list() == pytest.approx([0.331, 0.1, None])


def test_shorter_forward_returns_are_refused(labels_of, saved):
    with pytest.raises(InputError, match="is monthly and the panel is quarterly"):
        labels_of(MONTHS, {"path": saved(MONTHS, "label.parquet")}, frequency="quarterly")


def test_gross_returns_are_refused_until_they_are_declared(study_of, labels_of):
    gross = MONTHS.with_columns(pl.col("ret") + 1)
    study = study_of(gross, label=OWN)
    assert "label.gross: true" in checks.plausible_returns(read_label(study), study)
    assert_frame_equal(labels_of(gross, OWN | {"gross": True}), labels_of(MONTHS))


@pytest.mark.parametrize("percent", [False, True])
def test_a_percent_sign_counts_once(study_of, percent):
    study = study_of("date,firm,x,ret\n202001,A,1,2.5%\n", label={"percent": percent})
    assert read_label(study)["value"].item() == 0.025


def test_a_delisting_return_is_compounded_and_is_no_feature(study_of):
    rows = ["A,1,0.1,", "B,1,0.1,-0.5", "C,1,,-0.3", "D,1,C,S"]
    text = "date,firm,x,ret,DLRET\n" + "".join(f"202001,{row}\n" for row in rows)
    study = study_of(text, label=OWN | {"delisting": "DLRET"})
    assert read_label(study)["value"].to_list() == pytest.approx([0.1, -0.45, -0.3, None])
    assert open_panel(study).features == ["x"]


@pytest.mark.parametrize(("stand_in", "failed"), [(None, [0.1, None]), (-0.3, [-0.23, -0.3])])
def test_missing_delisting_returns_are_counted_and_can_be_filled(study_of, stand_in, failed):
    rows = ["A,1,0.1,A,100", "B,1,0.1,-0.5,560", "C,1,0.1,,231", "D,1,0.1,S,560", "E,1,,-55,500"]
    text = "date,firm,x,ret,DLRET,DLSTCD\n" + "".join(f"202001,{row}\n" for row in rows)
    label = OWN | {"delisting": "DLRET", "missing_delisting": stand_in}
    source = open_panel(study := study_of(text, label=label))
    found = read_label(study, source=source)["value"].to_list()
    assert found == pytest.approx([0.1, -0.45, 0.1, *failed])
    assert "in 3 of its rows. 2 of them left for poor performance" in " ".join(source.notes())


def test_the_sign_of_a_price_or_a_size_is_a_flag_but_that_of_a_score_is_not(study_of):
    plain = MONTHS.with_columns(PRC=30 * pl.col("price"), price=pl.col("price").log())
    sign = pl.when(pl.col("firm") == 3).then(-1).otherwise(1)
    signed = plain.with_columns(pl.col("me", "PRC") * sign)
    expected = read_panel(study_of(plain, panel={"size": "me", "signed": []}))
    assert_frame_equal(read_panel(study_of(signed, panel={"size": "me"})), expected)
    assert_frame_equal(read_panel(study_of(signed.write_csv(), panel={"size": "me"})), expected)
    kept = read_panel(study_of(signed, panel={"size": "me", "signed": "PRC"}))
    assert kept["size"].min() < 0 < kept["feature:PRC"].min()


@pytest.mark.parametrize("label", [OWN, {"timing": "price", "column": "price"}])
def test_dead_firms_lose_their_padding(labels_of, label):
    dead = (pl.col("firm") < 3) & (pl.col("date") > date(2001, 1, 1))
    ended = MONTHS.with_columns(pl.when(~dead).then(pl.col("ret", "price")))
    padded = ended.with_columns(
        pl.col("ret").fill_null(0), pl.col("price").forward_fill().over("firm")
    )
    assert_frame_equal(labels_of(padded, label), labels_of(ended, label))
    assert (labels_of(padded, label | {"drop_padding": False})["label"] == 0).sum() > 50


def test_thinly_traded_firms_keep_their_zeros(study_of):
    idle = (pl.col("firm") < 3) & (pl.col("date").dt.month() > 2)
    frame = MONTHS.with_columns(pl.col("ret") * ~idle)
    assert not read_label(study_of(frame, label=OWN))["value"].has_nulls()


def test_repeats_that_differ_in_a_column_that_is_read_stay_to_be_refused(study_of):
    frame = pl.concat([MONTHS, MONTHS[:1].with_columns(me=1.0)])
    assert "1 duplicate key" in checks.unique_keys(open_panel(study_of(frame)).keys, "panel")
    assert len(open_panel(study_of(frame, panel={"exclude": "me"})).keys) == len(MONTHS)


def test_a_row_with_one_value_in_a_late_column_is_kept(study_of):
    features = {f"x{n:02}": [1.0, 1.0 if n == 39 else None, None] for n in range(40)}
    frame = pl.DataFrame({"date": "202001", "firm": list("ABC"), "ret": None} | features)
    assert read_panel(study_of(frame))["symbol"].to_list() == ["A", "B"]


def test_a_wide_panel_holds_one_feature(saved):
    label = {"path": saved(MONTHS, "label.parquet")}
    wide = saved(MONTHS.pivot("firm", index="date", values="fresh"), "fresh.parquet")
    long = make_study(saved(MONTHS.select("date", "firm", "fresh")), label=label)
    study = make_study(wide, panel={"layout": "wide"}, label=label)
    assert_frame_equal(read_panel(study), read_panel(long))


INDEX = EVERY_DAY.filter(firm=0).select("date", "firm", "ret", close="price")


@pytest.fixture
def market_of(saved):
    def read(frame, **market):
        path = saved(frame, "market.parquet")
        return read_market(
            make_study(market={"path": path, "date": "date", "close": "close"} | market)
        )

    return read


@pytest.mark.parametrize("fill", ["empty", "carried"])
def test_an_index_on_a_full_calendar(market_of, fill):
    full = on_a_full_calendar(INDEX, fill)
    assert_frame_equal(market_of(pl.concat([full, full[:1]])), market_of(INDEX.filter(OPEN)))


def test_an_index_given_as_returns(market_of):
    frame = INDEX.with_columns(pl.col("ret") * 100)
    close = market_of(frame, close="ret", returns=True, percent=True)["close"]
    np.testing.assert_allclose(close.pct_change()[1:], INDEX["ret"][1:])
    with pytest.raises(InputError, match=r"market\.percent"):
        market_of(frame, close="ret", returns=True)


def test_a_weekly_index_is_refused(market_of):
    with pytest.raises(InputError, match="not daily: it is weekly"):
        market_of(priced_panel(firms=1, periods=20, step="1w"), close="price")


def test_the_audits_copy_converts_nothing_twice(saved, tmp_path):
    frame = MONTHS.with_columns(ret=100 * pl.col("ret") + 100, last=50.0, me=-pl.col("me"))
    market = {"path": saved(INDEX, "m.parquet"), "date": "date", "close": "ret", "returns": True}
    study = make_study(
        saved(frame),
        panel={"signed": "me"},
        label=OWN | {"gross": True, "percent": True, "delisting": "last"},
        market=market,
        holdout=SEAL,
    )
    copy = write_scrambled(study, date(2010, 1, 1), tmp_path / "copy", seed=0)
    for read in (read_panel, read_label, read_market):
        assert_frame_equal(read(copy), read(study), check_row_order=False)


def test_cells_that_recur_in_a_long_column_are_read_as_in_a_short_one():
    typed = ["1.5", " NA", "$1,200.50", "(3)", " IBM ", None, "4%", "-99"]
    values, unparsed = NumberStyle(["-99"], False, None).read(pl.Series(typed * 10_000))
    assert values.to_list() == [1.5, None, 1200.5, -3, None, None, 0.04, None] * 10_000
    assert unparsed.to_list() == ["IBM"] * 10_000
