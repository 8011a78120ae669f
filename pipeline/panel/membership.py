"""How many firms a panel holds, and how many leave it."""

import polars as pl

from panelgrove.study.data import PanelSettings


def firms_per_period(rows: pl.DataFrame) -> pl.DataFrame:
    """One row: the periods, and the firms in the thinnest, the median and the widest of them."""
    firms = pl.col("len").cast(pl.Int64)
    return (
        rows.group_by("timestamp")
        .len()
        .select(
            periods=pl.len().cast(pl.Int64),
            thinnest=firms.min(),
            typical=firms.quantile(0.5, "lower").cast(pl.Int64),
            widest=firms.max(),
        )
    )


def firm_exits(rows: pl.DataFrame, panel: PanelSettings) -> pl.DataFrame:
    """By year: the firms, those that left, the firm-years in which one could, and the yearly rate.

    A firm leaves with its last label, so empty rows after it keep no firm alive. Whether a firm
    leaves in the last period is not known, so that period does not count.
    """
    dated = pl.col("timestamp")
    labelled = rows.select("timestamp", "symbol", "period", "label").drop_nulls("label")
    if panel.entity is None:
        labelled = labelled.clear()
    step = labelled["period"].unique().sort().diff().min() or 1
    return (
        labelled.with_columns(left=pl.col("symbol").is_last_distinct())
        .filter(dated < dated.max())
        .group_by(year=dated.dt.year().cast(pl.Int64))
        .agg(
            firms=pl.col("symbol").n_unique().cast(pl.Int64),
            left=pl.col("left").sum().cast(pl.Int64),
            firm_years=pl.len() / panel.periods_per_year * pl.lit(step),
        )
        .with_columns(exit_rate=pl.col("left") / pl.col("firm_years"))
        .sort("year")
    )
