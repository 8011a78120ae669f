"""Daily prices as vendors write them: `init` recognises each, and the same bars are read."""

import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal
from support.prices import PRICES, index_of, simulate_bars

from panelgrove.cache.sources import all_files
from panelgrove.inputs.files import price_files
from panelgrove.inputs.prices import read_bars
from panelgrove.inputs.proposal.price_study import propose_prices_study
from panelgrove.study import Study

BARS = simulate_bars()
PARTS = ["open", "high", "low", "close", "volume"]
TITLED = {"timestamp": "Date"} | {part: part.title() for part in PARTS}


def proposed(root, *paths):
    text = propose_prices_study(paths, root, None)
    return Study.model_validate(yaml.safe_load(text), context={"folder": root})


def long_file(root):
    BARS.sort("timestamp").write_parquet(root / "bars.parquet")
    return root / "bars.parquet", BARS


def wide_file(root):
    bars = BARS.with_columns(pl.col("symbol").replace({"T04": "LOW", "T05": "OPEN"}))
    bars.pivot("symbol", index="timestamp", values="close").write_csv(root / "closes.csv")
    return root / "closes.csv", bars.select("timestamp", "symbol", "close")


def two_headers(root):
    frame = BARS.rename(TITLED | {"symbol": "Ticker"}).to_pandas()
    return frame.pivot(index="Date", columns="Ticker").rename_axis(columns=["Price", "Ticker"])


def yfinance_csv(root):
    two_headers(root).to_csv(root / "all.csv")
    return root / "all.csv", BARS


def yfinance_by_ticker(root):
    two_headers(root).swaplevel(axis=1).to_parquet(root / "all.parquet")
    return root / "all.parquet", BARS


def yahoo_folder(root):
    """Only `Adj Close` allows for a dividend."""
    factor = pl.when(pl.col("timestamp").dt.year() == 2019).then(0.9).otherwise(1.0)
    raw = BARS.with_columns(
        pl.col(PARTS[:4]) / factor, pl.col("volume") * factor, pl.col("close").alias("Adj Close")
    )
    (root / "yahoo").mkdir()
    for (ticker,), rows in raw.group_by("symbol"):
        text = rows.drop("symbol").rename(TITLED).write_csv() + "2021-01-04" + ",null" * 6
        (root / "yahoo" / f"{ticker}.csv").write_text(text)
    (root / "yahoo" / "A list.csv").write_text("Symbol,Sector\nT00,Energy\n")
    return root / "yahoo", BARS


def stooq_folder(root):
    bars = BARS.with_columns(pl.col("symbol") + ".US")
    for number, ((ticker,), rows) in enumerate(bars.group_by("symbol")):
        rows = rows.select(
            ticker="symbol",
            per=pl.lit("D"),
            date=pl.col("timestamp").dt.strftime("%Y%m%d"),
            time=pl.lit("000000"),
            **{part: part for part in PARTS[:4]},
            vol="volume",
            openint=0,
        )
        folder = root / "stooq" / str(number % 2)
        folder.mkdir(parents=True, exist_ok=True)
        rows.rename(lambda name: f"<{name.upper()}>").write_csv(folder / f"{ticker.lower()}.txt")
    (root / "stooq" / "0" / "empty.us.txt").touch()
    return root / "stooq", bars


@pytest.mark.parametrize(
    "write", [long_file, wide_file, yfinance_csv, yfinance_by_ticker, yahoo_folder, stooq_folder]
)
def test_each_layout_is_recognised_and_read(write, tmp_path):
    path, expected = write(tmp_path)
    study = proposed(tmp_path, path)
    found = read_bars(study.prices, price_files(study)).cast({"symbol": pl.String})
    assert_frame_equal(found, expected.sort("symbol", "timestamp"), rel_tol=1e-12)
    assert all_files(study) == price_files(study)
    assert study.prices.builds(study.market)
    assert Study.model_validate(study.model_dump()) == study


def test_an_index_and_results_in_the_folder_are_no_tickers(tmp_path):
    folder, _ = yahoo_folder(tmp_path)
    assert proposed(tmp_path, *sorted(folder.iterdir())).prices.path == folder
    index_of(BARS).rename({"timestamp": "Date"}).write_csv(folder / "index.csv")
    (folder / "results" / "store").mkdir(parents=True)
    (folder / "results" / "store" / ".run.lock").touch()
    BARS.write_parquet(folder / "results" / "table.parquet")
    study = proposed(tmp_path, folder / "index.csv", folder)
    assert study.market.path == folder / "index.csv"
    assert len(price_files(study)) == 7


@pytest.mark.parametrize("use", ["volatility", "factors", "join", "predictions"])
def test_a_file_that_the_study_reads_for_another_purpose_is_no_ticker(tmp_path, use):
    folder, _ = yahoo_folder(tmp_path)
    study = proposed(tmp_path, folder)
    tickers, other = price_files(study), folder / "other.csv"
    other.write_text((folder / "T00.csv").read_text())
    index = {"path": tmp_path / "index.csv", "date": "Date", "close": "Close"}
    sections = {
        "volatility": {
            "market": index | {"volatility_index": "Close", "volatility_file": {"path": other}}
        },
        "factors": {"factors": {"path": other}},
        "join": {"panel": {"join": [{"path": other}]}},
        "predictions": {"models": [{"name": "mine", "predictions": other}]},
    }
    assert price_files(Study.model_validate(study.model_dump() | sections[use])) == tickers


def test_panels_and_returns_are_not_taken_for_prices(tmp_path):
    returns = BARS.with_columns(pl.col("close").pct_change().over("symbol"))
    for rows in (
        BARS.with_columns(book_to_price=1.0),
        BARS.filter(pl.col("timestamp").dt.day() == 15),
        returns.pivot("symbol", index="timestamp", values="close"),
        BARS.filter(symbol="T00").drop("symbol"),
    ):
        rows.write_parquet(tmp_path / "data.parquet")
        assert propose_prices_study([tmp_path / "data.parquet"], tmp_path, None) is None


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"panel": {"frequency": "daily"}}, "monthly or weekly"),
        ({"panel": {"path": "other.csv"}}, "remove panel.path"),
        ({"label": {"timing": "forward"}}, "give label.path"),
        ({"prices": PRICES | {"low": None}}, "go together"),
    ],
)
def test_settings_that_contradict_prices_are_refused(sections, words):
    folds = {"count": 1, "train": 12, "validation": 6}
    with pytest.raises(ValueError, match=words):
        Study.model_validate({"prices": PRICES, "folds": folds, "holdout": {"last": 3}} | sections)
