"""Simulated studies of the sizes that the benchmarks use.

`python markets.py NAME FOLDER/study.yaml` writes a study, and `FOLDER/bars.parquet` ten years of
daily prices of as many firms.
"""

import sys
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from panelgrove.simulation import simulate_market, simulate_prices

BARS = "bars.parquet"
MONTHLY = {
    "small": {"firms": 200, "months": 264, "noise": 12},
    "reference": {"firms": 2450, "months": 324, "noise": 49},
    "large": {"firms": 6000, "months": 324, "noise": 49},
    "tall": {"firms": 24_500, "months": 324, "noise": 49},
    "wide": {"firms": 3000, "months": 360, "noise": 392},
}


def write_daily(folder: Path, firms: int = 2000, days: int = 2520, features: int = 57) -> None:
    """Ten years of prices with a five-day label. Only the first feature predicts."""
    rng = np.random.default_rng(0)
    study_file = simulate_market(firms=40, months=132).write(folder)
    dates = pl.read_parquet(folder / "market.parquet")["timestamp"].tail(days)
    values = rng.standard_normal((features, days, firms))
    returns = 0.02 * rng.standard_normal((days, firms))
    returns[1:] += 0.0005 * values[0, :-1]
    pl.DataFrame(
        {
            "timestamp": dates.gather(np.repeat(np.arange(days), firms)),
            "symbol": np.tile(np.arange(firms), days),
            "price": 100 * np.exp(returns.cumsum(axis=0)).ravel(),
            **{f"x{number:02d}": column.ravel() for number, column in enumerate(values)},
        }
    ).write_parquet(folder / "panel.parquet")
    panel = {"path": "panel.parquet", "date": "timestamp", "entity": "symbol", "frequency": "daily"}
    study = yaml.safe_load(study_file.read_text()) | {
        "panel": panel,
        "label": {"column": "price", "timing": "price", "horizon": 5},
        "folds": {"count": 10, "train": 756, "validation": 126},
        "holdout": {"start": date(2023, 2, 1)},
    }
    study_file.write_text(yaml.safe_dump(study))


if __name__ == "__main__":
    name, path = sys.argv[1], Path(sys.argv[2])
    if path.name == BARS:
        path.parent.mkdir(parents=True, exist_ok=True)
        simulate_prices(MONTHLY[name]["firms"]).write_parquet(path)
    elif name == "daily":
        write_daily(path.parent)
    else:
        simulate_market(**MONTHLY[name]).write(path.parent, folds=10, train=120)
