"""How many planted faults in daily prices are caught, and how many real jumps are kept.

`python benchmarks/bench_faults.py STUDY`, for a study whose prices have volumes. Faults are planted
in firms that trade 100,000 a day. A move is large if its log return exceeds both log 1.4 and eight
trailing deviations, and its trading is heavy if both shares and money are twice their medians.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from harness import heading, row

from panelgrove.inputs.files import price_files
from panelgrove.inputs.prices import read_bars
from panelgrove.signals import price_faults
from panelgrove.study import load_study

KEYS = ["timestamp", "symbol"]
PRICES = pl.selectors.by_name("open", "high", "low", "close", require_all=False)
RATIOS = {
    "splits": [1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 10, 2, 5, 10, 20],
    "3-for-2 splits": [2 / 3],
    "slipped decimal points": [0.01, 0.1, 10, 100],
    "ticks of twofold to sevenfold": np.exp(
        np.r_[np.linspace(-2, -0.7, 50), np.linspace(0.7, 2, 50)]
    ),
}


def described(bars: pl.DataFrame) -> pl.DataFrame:
    """Whether each bar is of a liquid firm, and whether it is a large move on heavy trading."""
    shares, money = pl.col("volume"), pl.col("close") * pl.col("volume")
    move = pl.col("close").log().diff()
    usual = [value.shift().rolling_median(21) for value in (shares, money)]
    large = move.abs() > (8 * move.shift().rolling_std(63)).clip(np.log(1.4))
    heavy = (shares >= 2 * usual[0]) & (money >= 2 * usual[1])
    return bars.select(
        *KEYS, liquid=(usual[1] >= 100_000).over("symbol"), loud=(large & heavy).over("symbol")
    )


def planted(bars: pl.DataFrame, days: pl.DataFrame, kind: str) -> pl.DataFrame:
    """A split moves every later bar, and a tick one close."""
    ratios = np.random.default_rng(0).choice(RATIOS[kind], len(days))
    bars = bars.join(days.with_columns(ratio=ratios), on=KEYS, how="left", maintain_order="left")
    if "splits" not in kind:
        return bars.with_columns(pl.col("close") * pl.col("ratio").fill_null(1))
    ratio = pl.col("ratio").forward_fill().over("symbol").fill_null(1)
    return bars.with_columns(PRICES * ratio, pl.col("volume") / ratio)


def taken_out(bars: pl.DataFrame, days: pl.DataFrame) -> float:
    """The share of these days whose move does not reach the labels."""
    found = price_faults(bars).filter(pl.col("action") != "kept")
    ends = pl.concat([found.select(KEYS), found.select(timestamp="back_on", symbol="symbol")])
    return len(days.cast({"symbol": pl.String}).join(ends, on=KEYS, how="semi")) / len(days)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    study = load_study(parser.parse_args().study)
    bars = read_bars(study.prices, price_files(study))
    liquid = described(bars).filter("liquid")
    days = liquid.sample(fraction=1, shuffle=True, seed=0)
    days = days.unique("symbol", keep="first", maintain_order=True).select(KEYS)
    loud = liquid.filter("loud").select(KEYS)
    views = bars.columns, [*KEYS, "close", "volume"], [*KEYS, "close"]
    heading("faults", "days", "whole bars", "close, volume", "close alone")
    for kind in RATIOS:
        faulty = planted(bars, days, kind)
        shares = (f"{taken_out(faulty[columns], days):.1%}" for columns in views)
        row(f"{kind} caught", f"{len(days):,}", *shares)
    shares = (f"{1 - taken_out(bars[columns], loud):.1%}" for columns in views)
    row("large moves on heavy trading kept", f"{len(loud):,}", *shares)


if __name__ == "__main__":
    main()
