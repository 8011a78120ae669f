"""A copy of a study's factors in which everything after a cut is different."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from panelgrove.audit.plain import plain_settings
from panelgrove.inputs.factors import read_factors
from panelgrove.study import Study


def scramble_factors(
    study: Study, cut: date, folder: Path, rng: np.random.Generator
) -> dict[str, Any]:
    """Write the copy into `folder`, and return the study's sections that read it."""
    assert study.factors is not None
    factors, path = read_factors(study.factors), folder / "scrambled_factors.parquet"
    unknown = pl.col("timestamp") > cut
    factors.with_columns(
        pl.when(unknown)
        .then(pl.Series(rng.normal(0, 0.02, len(old))))
        .otherwise(old)
        .alias(old.name)
        for old in factors.drop("timestamp")
    ).write_parquet(path)
    plain = plain_settings("factors") | {"path": path, "date": "timestamp", "percent": False}
    return {"factors": study.factors.model_copy(update=plain)}
