"""Inverse-volatility weights that use only the returns known when a row's decision is made."""

import numpy as np
import polars as pl


def volatility_weights(
    rows: pl.DataFrame, returns: pl.DataFrame, window: int, min_obs: int, floor: float
) -> np.ndarray:
    """Inverse-volatility weights for `rows` (symbol, period), averaging 1 within every period.

    `returns` is (symbol, period, value), by the period in which a return becomes known. A firm's
    deviation is at least `floor` times its period's median, so that a stale price cannot take all
    the weight. A firm with fewer than `min_obs` returns gets the period's median weight.
    """
    deviation, weight = pl.col("deviation"), pl.col("weight")
    history = (
        returns.filter(pl.col("value").is_not_nan())
        .sort("period")
        .select(
            "symbol",
            pl.col("period").cast(pl.Int64),
            deviation=pl.col("value").rolling_std(window, min_samples=min_obs).over("symbol"),
        )
    )
    least = floor * deviation.filter(deviation > 1e-12).median().over("period")
    return (
        rows.select("symbol", pl.col("period").cast(pl.Int64))
        .with_row_index()
        .sort("period", "symbol")
        .join_asof(history, on="period", by="symbol", check_sortedness=False)
        .with_columns(weight=1 / pl.when(deviation < least).then(least).otherwise(deviation))
        .with_columns(pl.when(least.is_not_null()).then(weight).alias("weight"))
        .with_columns(weight.fill_null(weight.median().over("period")).fill_null(1.0))
        .with_columns(weight / weight.mean().over("period"))
        .sort("index")["weight"]
        .to_numpy()
    )
