"""A small study from daily prices that writes every built-in table."""

from datetime import date

import numpy as np
import polars as pl
from support.prices import price_project


def every_table_project(root, **sections):
    """It has run once on a month less, so its rolling seal moves at the next run."""
    project, rng = price_project(root), np.random.default_rng(0)
    bars = pl.read_parquet(root / "bars.parquet")
    rows = bars.select(pl.col("timestamp").dt.month_end(), "symbol").unique(maintain_order=True)
    for name in ("prediction", "quality"):
        values = pl.Series(name, rng.normal(size=rows.height))
        rows.with_columns(values).write_parquet(root / f"{name}.parquet")
    months = rows.select(date="timestamp").unique(maintain_order=True)
    factor = pl.Series("Mkt-RF", rng.normal(0, 0.04, months.height))
    months.with_columns(factor).write_parquet(root / "factors.parquet")
    project.configure(
        panel={"join": [{"path": "quality.parquet", "date": "timestamp", "entity": "symbol"}]},
        holdout={"last": 6},
        factors={"path": "factors.parquet", "percent": False},
        candidates=["quality"],
        models=["ridge", "tree", "forest", {"name": "given", "predictions": "prediction.parquet"}],
        trees={"forest": {"n_estimators": 2}},
        live={},
    )
    project.configure(**sections)
    bars.filter(pl.col("timestamp") < date(2020, 12, 13)).write_parquet(root / "bars.parquet")
    with project.opened() as run:
        run.runner.build_all("folds")
        run.before_reading("folds")
    bars.write_parquet(root / "bars.parquet")
    return project
