"""The portfolios of a study's predictions, on its stored panel."""

import polars as pl

from panelgrove.cache.entry import Entry
from panelgrove.panel.keys import KEYS
from panelgrove.portfolio.tables import portfolio_tables
from panelgrove.study import Study


def model_portfolios(
    predictions: pl.DataFrame, panel: Entry, study: Study
) -> dict[str, pl.DataFrame]:
    """`portfolio_tables` of every model. `panel` holds nothing from beyond its seal."""
    if predictions.is_empty():
        return portfolio_tables([], None, study)
    stored, dates = panel.tables["labeled_panel"], predictions["timestamp"].unique().sort()
    optional = [name for name in ("size", "cost") if name in stored.columns]
    rows = pl.concat(
        panel.read_part(part, [*KEYS, "period", "known_time", "label", *optional])
        for part in stored.parts
        if part.overlaps(dates[0], dates[-1])
    ).filter(pl.col("timestamp").is_between(dates[0], dates[-1]))
    returns = None
    if study.label.horizon > 1 and "returns" in panel.tables:
        returns = panel.read_dates("returns", dates[0], rows["known_time"][-1])

    def scored(model: str) -> tuple[str, pl.DataFrame]:
        own = predictions.filter(pl.col("model") == model).select(*KEYS, score="prediction")
        return model, rows.join(own, on=KEYS, how="left", maintain_order="left")

    return portfolio_tables(
        map(scored, predictions["model"].unique(maintain_order=True)), returns, study
    )
