"""From what is held to whole orders."""

import polars as pl
import pytest

from panelgrove.errors import InputError
from panelgrove.live.holdings import carried, read_holdings
from panelgrove.live.orders import in_shares
from panelgrove.study.live import HoldingsSettings

SYMBOLS = pl.Series(["AAPL", "NA", "0700"])


def held(tmp_path, text):
    (path := tmp_path / "held.csv").write_text(text, encoding="utf-8-sig")
    return dict(read_holdings(HoldingsSettings(path=path), SYMBOLS, []).rows())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("symbol,shares\n", {}),
        ("Symbol;Shares\n aapl ;10\nNA;-5\nAAPL;2\n", {"AAPL": 12, "NA": -5}),
        ("symbol,shares\n700,100.0\nAAPL,0\n", {"0700": 100}),
    ],
)
def test_holdings_are_read_as_a_broker_saves_them(tmp_path, text, expected):
    assert held(tmp_path, text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("symbol,weight\nAAPL,1\n", "shares"),
        ("symbol,shares\n0700,2\nAAPL,\nNA,1\n", "no number of shares for AAPL"),
        ("symbol,shares\nAAPL US,1\n", "Write them as the prices do"),
    ],
)
def test_holdings_that_cannot_be_valued_are_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        held(tmp_path, text)


def test_carried_shares_follow_a_split_and_not_a_dividend():
    symbols = ["dividend", "two for one", "three for two", "one for forty"]
    last = pl.DataFrame(
        {"symbol": symbols, "price": 60.0, "target": 400, "target_weight": 0.024, "held_weight": 0}
    )
    quotes = pl.DataFrame({"symbol": symbols, "price": [66.0, 33, 44, 2640]})
    growth = pl.DataFrame({"symbol": symbols, "growth": 1.1 * 1.01})
    found = dict(carried(last, growth, quotes, 1e6).rows())
    assert [found[name] for name in symbols] == [400, 800, 600, 10]


def test_rounding_to_lots_closes_an_odd_lot_and_never_crosses_zero():
    book = pl.DataFrame({"symbol": ["A", "B", "C"], "held": [70, 70, 70], "held_weight": 0.07})
    book = book.with_columns(target_weight=pl.Series([0.0, 0.005, 0.26]))
    orders = in_shares(book, book.select("symbol", price=1.0), 1000, lot=100).sort("symbol")
    assert orders["order"].to_list() == [-70, -70, 200]
