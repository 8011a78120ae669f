"""Which orders daily bars could have filled, and at what price."""

from datetime import date, timedelta

import polars as pl
import pytest
from support.prices import simulate_bars

from panelgrove.inputs.prices.bars import clean_bars
from panelgrove.signals.execution import execution_tables

BARS = simulate_bars(5, "2021-01-04", "2022-06-30")
MONDAY, OWN, DAY = date(2021, 3, 8), pl.col("symbol") == "T00", pl.col("timestamp")


def executions(bars):
    return execution_tables(clean_bars(bars), "weekly", 1)["executions"].filter(OWN)


@pytest.mark.parametrize(
    ("moves", "volume", "expected"),
    [
        ((1.05, 1.05, 1.05), 9, (False, True)),
        ((0.98, 0.98, 0.98), 9, (True, False)),
        ((1.1, 1.1, 1.0), 9, (False, True)),
        ((1.1, 1.12, 1.0), 9, (True, True)),
        ((1.07, 1.07, 1.0), 9, (True, True)),
        ((1.0, 1.0, 1.0), 9, (True, True)),
        ((1.01, 1.02, 1.0), 0, (True, True)),
        ((1.0, 1.0, 1.0), 0, (False, False)),
    ],
)
def test_a_limit_stops_one_side_and_no_trade_stops_both(moves, volume, expected):
    new = {
        n: pl.col("close").shift() * m for n, m in zip(("close", "high", "low"), moves, strict=True)
    }
    bars = BARS.with_columns(
        pl.when(OWN & (DAY == MONDAY)).then(value).otherwise(name).alias(name)
        for name, value in (new | {"volume": volume}).items()
    )
    row = executions(bars).filter(timestamp=MONDAY - timedelta(1))
    assert row.select("can_buy", "can_sell").row(0) == expected


def test_without_volumes_a_close_that_is_carried_for_a_week_is_no_trade():
    stale = OWN & DAY.is_between(date(2021, 3, 4), date(2021, 3, 17))
    bars = BARS.select("timestamp", "symbol", pl.when(~stale).then("close").forward_fill())
    assert executions(bars).filter(~pl.col("can_sell"))["timestamp"].to_list() == [
        date(2021, 3, 14)
    ]


def test_a_firm_is_carried_for_a_year_after_its_last_price():
    rows = executions(BARS.filter(~(OWN & (DAY > MONDAY)))).filter(DAY > MONDAY)
    assert rows["timestamp"].max() == date(2022, 3, 6)
    assert not rows["can_sell"].any() and rows["earned"].count() == 0
