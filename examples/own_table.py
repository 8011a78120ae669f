"""A table and a chart of your own.

Put this file beside a study file, and add `stages: [own_table.py]` to the study. `panelgrove run`
then writes `tables/hit_rates.parquet` and draws it in the report, `audit` tests it, and `holdout`
adds `holdout_hit_rates`. `score` writes `tables/leg_sizes.parquet` and draws it in `live.html`.
"""

import polars as pl

from panelgrove.assets import Table, stage
from panelgrove.report import Bars, Lines

HIT_RATES = Table(
    "hit_rates",
    "How often each model puts a firm on the right side of its date's median.",
    {
        "model, timestamp": "The model and the panel date",
        "hit_rate": "The share of firms on the right side, where 0.5 is chance",
    },
    timing="realised",
    chart=Lines("timestamp", "hit_rate", by="model", title="The models' hit rates"),
    holdout=True,
)


@stage(group="models", exports=HIT_RATES)
def hit_rates(predictions: pl.DataFrame) -> pl.DataFrame:
    """Each model's hit rate on each validation date."""
    both, keys = pl.col("prediction", "label"), ["model", "timestamp"]
    scored = predictions.drop_nulls(["prediction", "label"])
    above = scored.with_columns(both > both.median().over(keys))
    right = pl.col("prediction") == pl.col("label")
    return above.group_by(keys).agg(hit_rate=right.mean()).sort(keys)


@stage(exports=Table("leg_sizes", chart=Bars(["model", "side"], "firms", title="Firms held")))
def leg_sizes(scores: pl.DataFrame) -> pl.DataFrame:
    """How many firms each model holds long and short in the newest period."""
    side = pl.when(pl.col("weight") > 0).then(pl.lit("long")).otherwise(pl.lit("short"))
    held = scores.filter(pl.col("weight") != 0)
    return held.group_by("model", side=side).agg(firms=pl.len()).sort("model", "side")
