"""`backtest` beside the same portfolio in pandas, with one feature of a study as the score.

python benchmarks/bench_portfolios.py STUDY FEATURE
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import seconds

from panelgrove.portfolio import backtest
from panelgrove.study import load_study

COST = 0.001


def with_pandas(frame: pd.DataFrame) -> pd.Series:
    """Net returns of rank weights, on tables of dates by firms."""
    wide = frame.pivot(index="date", columns="firm", values=["score", "label"])
    ranks, labels = wide["score"].rank(axis=1), wide["label"].fillna(0)
    centred = ranks.sub(ranks.mean(axis=1), axis=0)
    weights = centred.div(centred.abs().sum(axis=1) / 2, axis=0).fillna(0)
    traded = (weights - (weights * (1 + labels)).shift(fill_value=0)).abs().sum(axis=1)
    return (weights * labels).sum(axis=1) - COST * traded


def main(study_file: Path, feature: str) -> None:
    """The study's panel is a Parquet file that holds its forward label."""
    study = load_study(study_file)
    names = {"date": study.panel.date, "firm": study.panel.entity, "label": study.label.column}
    frame = pl.read_parquet(study.panel.path).select(**names, score=feature).drop_nulls("score")
    options = {"score": "score", "label": "label", "date": "date", "entity": "firm"}
    options |= {"frequency": study.panel.frequency, "holdout_start": study.holdout.start}
    ours = backtest(frame, **options).returns
    frame = frame.filter(pl.col("date").cast(pl.Date) <= ours["timestamp"].max())
    theirs = frame.to_pandas()
    gap = np.abs(ours["net"].to_numpy() - with_pandas(theirs).to_numpy()).max()
    print(f"{frame.height:,} rows. The net returns differ by at most {gap:.1e}.")
    print(f"pandas, returns alone: {seconds(lambda: with_pandas(theirs)):.3f} s")
    print(f"backtest, all tables:  {seconds(lambda: backtest(frame, **options)):.3f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
