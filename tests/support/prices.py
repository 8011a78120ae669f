"""Simulated daily bars, and a small study of them."""

import numpy as np
import polars as pl
import yaml
from support.studies import Project

PRICES = {"path": "bars.parquet", "date": "timestamp", "entity": "symbol"} | {
    part: part for part in ("open", "high", "low", "close", "volume")
}


def simulate_bars(firms=6, first="2019-01-01", last="2020-12-31", seed=0):
    rng = np.random.default_rng(seed)
    days = np.arange(np.datetime64(first), np.datetime64(last) + np.timedelta64(1, "D"))
    days = days[np.is_busday(days)]
    steps = rng.normal(0, 0.01, len(days)) + rng.normal(0, 0.015, (firms, len(days)))
    close = (40 * np.exp(np.cumsum(steps, axis=1))).ravel()
    size = np.repeat(rng.normal(11, 1.5, firms), len(days))
    return pl.DataFrame(
        {
            "timestamp": np.tile(days, firms),
            "symbol": np.repeat([f"T{firm:02d}" for firm in range(firms)], len(days)),
            "open": close * rng.uniform(0.99, 1.01, len(close)),
            "high": close * rng.uniform(1.01, 1.03, len(close)),
            "low": close * rng.uniform(0.97, 0.99, len(close)),
            "close": close,
            "volume": rng.lognormal(size, 0.5).round(),
        }
    )


def index_of(bars):
    return bars.group_by("timestamp").agg(pl.col("close").mean()).sort("timestamp")


def worst_day(bars):
    return bars["ret"].min()


def price_project(root, **sections):
    """Forty firms, whose prices end in the middle of a month."""
    simulate_bars(40, "2016-01-01", "2021-01-13").write_parquet(root / "bars.parquet")
    settings = {
        "prices": PRICES,
        "panel": {"frequency": "monthly"},
        "folds": {"count": 1, "train": "expanding", "validation": 12},
        "holdout": {"start": "2020-06-01"},
        "models": ["ridge"],
    }
    (root / "study.yaml").write_text(yaml.safe_dump(settings | sections))
    return Project(root / "study.yaml", root / "results")
