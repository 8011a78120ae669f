from datetime import date

import polars as pl
import pytest
from support.data import make_study, month, timeline_of

from panelgrove.errors import InputError
from panelgrove.inputs import input_files, open_panel, read_label, read_market

PANEL = "date,firm,mom\n202001,00123,1\n202001,456,2\n202002,00123,3\n202002,456,4\n"


@pytest.fixture
def with_label(study_of, saved):
    def study(content, panel=PANEL, **label):
        path = saved(content, "label.csv" if isinstance(content, str) else "label.parquet")
        return study_of(panel, label={"path": path} | label)

    return study


def test_keys_meet_across_forms_of_dates_and_identifiers(with_label):
    days = [date(2020, 1, 1), date(2020, 1, 30), date(2020, 2, 28), date(2020, 2, 29)]
    label = pl.DataFrame({"day": days, "id": [123.0, 456.0] * 2, "RET": [0.1, 0.2, 0.3, 0.4]})
    rows = timeline_of(with_label(label, date="day", entity="id")).rows
    assert rows["symbol"].to_list() == ["00123", "456"] * 2
    assert rows["label"].to_list() == [0.1, 0.2, 0.3, 0.4]


def test_firms_that_differ_only_in_zeros_stay_apart(with_label):
    study = with_label("date,firm,ret\n202001,123,0.1\n202001,0123,0.2\n202001,0456,0.3\n")
    assert timeline_of(study).rows["label"].to_list() == [None, 0.3, None, None]


def test_crsp_codes_are_missing_and_percent_is_a_setting(with_label):
    cells = ["C", "B", "-66.0", "-99", "-99.99", "1.5"]
    text = "date,firm,ret\n" + "".join(f"202001,F{n},{c}\n" for n, c in enumerate(cells))
    assert read_label(with_label(text))["value"].to_list() == [None] * 5 + [1.5]
    in_percent = read_label(with_label(text, percent=True))["value"].to_list()
    assert in_percent == pytest.approx([None, None, -0.66, -0.99, None, 0.015])
    with pytest.raises(InputError, match=r"'oops'.*label\.missing"):
        read_label(with_label(text + "202001,G,oops\n"))


@pytest.mark.parametrize(
    "header", ["Date,123,456", ",123,456", "Price,Close,Close\nTicker,123,456\nDate,,"]
)
def test_wide_prices(with_label, header):
    text = header + "\n2020-01-31,10,\n2020-02-28,15,4\n2020-03-31,7.5,5\n"
    rows = timeline_of(with_label(text, layout="wide", timing="price")).rows
    assert rows.select("timestamp", "symbol", "label").rows() == [
        (month(0), "00123", 0.5),
        (month(0), "456", None),
        (month(1), "00123", -0.5),
        (month(1), "456", 0.25),
    ]


def test_a_wide_label_takes_no_column_from_the_panel(with_label):
    study = with_label("date,456\n202001,0.1\n", PANEL.replace("mom", "value"), layout="wide")
    assert open_panel(study).features == ["value"]


INDEXES = {
    "Yahoo": "Date,Open,Close\n2020-01-21,1,3320.5\n2020-01-20,null,null\n2020-01-17,1,3329.5\n",
    "yfinance": "Price,Close,Open\nTicker,^GSPC,^GSPC\nDate,,\n"
    "2020-01-17 00:00:00-05:00,3329.5,1\n2020-01-21 00:00:00-05:00,3320.5,1\n",
}
VOLATILITIES = {
    "FRED": (
        "observation_date,VIXCLS\n2020-01-17,12.1\n2020-01-20,.\n2020-01-21,.\n2020-01-22,13\n",
        "VIXCLS",
        {"date": "observation_date"},
    ),
    "CBOE": (
        "Cboe data is provided as is,,\nDATE,OPEN,CLOSE\n01/16/2020,1,12\n01/17/2020,1,12.1\n",
        "close",
        {},
    ),
}


def market_study(path, **market):
    return make_study(market={"path": path, "date": "Date", "close": "Close"} | market)


@pytest.mark.parametrize(("index", "volatility"), [("Yahoo", "FRED"), ("yfinance", "CBOE")])
def test_the_index_and_the_vix_in_two_files(saved, index, volatility):
    text, column, settings = VOLATILITIES[volatility]
    files = [saved(INDEXES[index], "index.csv"), saved(text, "vix.csv")]
    study = market_study(
        files[0], volatility_index=column, volatility_file={"path": files[1]} | settings
    )
    assert read_market(study).to_dict(as_series=False) == {
        "timestamp": [date(2020, 1, 17), date(2020, 1, 21)],
        "close": [3329.5, 3320.5],
        "volatility_index": [12.1, None],
    }
    study = study.model_copy(update={"panel": make_study(files[0]).panel})
    assert input_files(study)["market"] == files


def test_a_vix_file_of_other_years_is_refused(saved):
    vix = {"path": saved("Date,VIX\n1990-01-02,17\n", "vix.csv")}
    study = market_study(saved(INDEXES["Yahoo"]), volatility_index="VIX", volatility_file=vix)
    with pytest.raises(InputError, match="none of the days"):
        read_market(study)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2020-01-17,1\n2020-01-17,2", r"duplicate key \(2020-01-17\)"),
        ("2020-01-17,0.01\n2020-01-21,-0.02", "an index level, not a return"),
        ("2020-01-17,.", "has no values"),
        ("202001,100", "should be daily"),
    ],
)
def test_an_unusable_market_series_is_refused(saved, rows, message):
    with pytest.raises(InputError, match=message):
        read_market(market_study(saved("Date,Close\n" + rows)))
