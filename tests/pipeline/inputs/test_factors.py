from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support.factors import NAMES, french_factors, write_french

from panelgrove.errors import InputError
from panelgrove.evaluation.alphas import factors_earned
from panelgrove.inputs.factors import read_factors
from panelgrove.study.factors import FactorSettings

FRENCH = french_factors().tail(120)
DECIMALS = FRENCH.select(pl.col("date").alias("timestamp"), pl.col(NAMES) / 100)
DAYS = pl.date_range(date(2010, 1, 13), date(2010, 6, 30), eager=True)
DAYS = DAYS.filter(DAYS.dt.weekday() < 6)
DAILY = pl.DataFrame(
    {"date": DAYS, "Mkt-RF": np.random.default_rng(0).normal(size=len(DAYS)).round(2)}
)


def read(path, **settings):
    return read_factors(FactorSettings(path=path, **settings))


@pytest.mark.parametrize("name", ["factors.zip", "factors.CSV"])
@pytest.mark.parametrize("settings", [{}, {"date": "date", "percent": True}])
def test_frenchs_file_is_read_as_downloaded(tmp_path, name, settings):
    gap = pl.int_range(pl.len()) == 5
    path = write_french(
        tmp_path / name, FRENCH.with_columns(SMB=pl.when(gap).then(-99.99).otherwise("SMB"))
    )
    assert_frame_equal(read(path, **settings), DECIMALS.with_columns(SMB=pl.when(~gap).then("SMB")))


PROSE = "It holds one factor, formed on NYSE, AMEX, and NASDAQ stocks; small; and big; ones.\n"
ROWS = "192701,   0.36\n192702,  -2.14\n192703,   3.61\n"
ANNUAL = "\nAnnual Factors:\nJanuary-December\n\n,Mom   \n  1927,  24.08\n"
COPYRIGHT = "\nCopyright 2024 Kenneth R. French\n"
MOMENTUM = f"{PROSE}\nMissing data are -99.99 or -999.\n\n,Mom   \n{ROWS}"


@pytest.mark.parametrize(
    "text",
    [
        MOMENTUM + COPYRIGHT,
        MOMENTUM + ANNUAL + COPYRIGHT,
        (MOMENTUM + ANNUAL + COPYRIGHT).replace("\n", ",\n"),
        f"{PROSE}\n  Value Weighted\n,Mom\n{ROWS}\n\n  Equal Weighted\n,Mom\n{ROWS}",
        f"{PROSE}\nDate,Mom\n{ROWS}{ANNUAL}",
        "Date;Mom\n" + ROWS.replace(",", ";").replace(".", ","),
    ],
    ids=["copyright", "annual", "trailing commas", "two tables", "named dates", "decimal commas"],
)
def test_the_first_table_is_found_among_prose_with_more_commas_than_it(saved, text):
    ends = [date(1927, 1, 31), date(1927, 2, 28), date(1927, 3, 31)]
    expected = pl.DataFrame({"timestamp": ends, "Mom": [0.0036, -0.0214, 0.0361]})
    assert_frame_equal(read(saved(text)), expected)


def test_a_damaged_row_does_not_end_the_table_in_silence(saved):
    with pytest.raises(InputError, match="19x702"):
        read(saved(MOMENTUM.replace("192702", "19x702") + "192704,  1.5\n"))


@pytest.mark.parametrize("scale", [1, 100])
def test_a_plain_table_is_read_in_either_unit(tmp_path, scale):
    plain = FRENCH.with_columns(pl.col("date").dt.month_start(), pl.col(*NAMES, "RF") / scale)
    plain.reverse().write_parquet(tmp_path / "f.parquet")
    plain.write_csv(tmp_path / "f.csv")
    assert_frame_equal(read(tmp_path / "f.parquet"), DECIMALS)
    assert_frame_equal(read(tmp_path / "f.csv", columns=["hml"]), DECIMALS["timestamp", "HML"])


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda f: f, {"percent": False}, "percent: true"),
        (lambda f: f, {"market": "Mkt"}, "no factor 'Mkt'"),
        (lambda f: f["date", "RF"], {}, "no factor beside"),
        (lambda f: pl.concat([f, f.tail(1)]), {}, "date of its own"),
        (lambda f: f.with_columns(level=pl.col("date").dt.year()), {}, "does not hold returns"),
    ],
)
def test_bad_factors_are_refused(tmp_path, change, settings, message):
    with pytest.raises(InputError, match=message):
        read(write_french(tmp_path / "f.csv", change(FRENCH)), **settings)


def test_daily_factors_compound_over_whole_periods_only(tmp_path):
    factors = read(write_french(tmp_path / "f.zip", DAILY, "%Y%m%d"))
    ends = pl.Series([date(2010, month, 1) for month in (2, 3, 6, 7)]).dt.month_end()
    growth = 1 + DAILY["Mkt-RF"] / 100
    expected = [growth.filter(DAYS.dt.month().is_in(m)).product() - 1 for m in ([2, 3], [5, 6])]
    found = factors_earned(factors, ends, 2, "monthly")[:, 0]
    np.testing.assert_allclose(found, [np.nan, *expected, np.nan])
    found = factors_earned(factors, DAYS[[1, 9]], 3, "daily")[:, 0]
    np.testing.assert_allclose(found, [np.nan, growth[7:10].product() - 1])


def test_monthly_factors_make_quarters_and_no_weeks():
    quarters = pl.Series([date(2015, 3, 31), date(2015, 6, 30)])
    factors = DECIMALS.filter(pl.col("timestamp") != date(2015, 5, 31))
    first = factors.filter(pl.col("timestamp").is_between(date(2015, 1, 1), quarters[0]))
    found = factors_earned(factors, quarters, 1, "quarterly")[:, 1]
    np.testing.assert_allclose(found, [(1 + first["SMB"]).product() - 1, np.nan])
    with pytest.raises(InputError, match="daily or weekly"):
        factors_earned(factors, quarters, 1, "weekly")
