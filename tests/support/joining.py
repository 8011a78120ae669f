"""A small monthly study with columns for a universe, to which files can be joined."""

from datetime import date

import numpy as np
import polars as pl
import yaml
from support.studies import Project

KEYS = ["timestamp", "symbol"]
FIRMS, MONTHS = 120, 48


def small_project(root, label_file=False):
    rng, count = np.random.default_rng(3), FIRMS * MONTHS
    months = pl.date_range(date(2000, 1, 1), date(2003, 12, 1), "1mo", eager=True).dt.month_end()
    a, b = rng.normal(size=(2, count))
    price = np.where(rng.random(count) < 0.03, np.nan, rng.lognormal(3, 1, count))
    rows = pl.DataFrame(
        {
            "date": months.gather(np.arange(count) // FIRMS),
            "firm": np.arange(count) % FIRMS,
            "a": a,
            "b": b,
            "cap": rng.lognormal(8, 1.5, count),
            "price": pl.Series(price, nan_to_null=True),
            "exchange": rng.choice(["NYSE", "AMEX"], count, p=[0.8, 0.2]),
            "ret": 0.01 * np.roll(a, FIRMS) + rng.normal(0, 0.05, count),
        }
    )
    root.mkdir(exist_ok=True)
    label = {"column": "ret", "timing": "same_period"}
    if label_file:
        rows.select("date", "firm", "ret").write_parquet(root / "returns.parquet")
        rows, label = rows.drop("ret"), label | {"path": "returns.parquet"}
    rows.write_parquet(root / "panel.parquet")
    panel = {"path": "panel.parquet", "date": "date", "entity": "firm", "frequency": "monthly"}
    study = {
        "panel": panel | {"size": "cap", "exclude": ["price"]},
        "label": label,
        "folds": {"count": 1, "train": "expanding", "validation": 12},
        "holdout": {"last": 6},
        "models": ["ridge"],
    }
    (root / "study.yaml").write_text(yaml.safe_dump(study))
    return Project(root / "study.yaml", root / "results")
