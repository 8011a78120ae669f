"""Copies of a study's joined files, in which every figure that is not yet usable is different."""

from collections.abc import Collection
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from panelgrove.audit.plain import plain_settings
from panelgrove.audit.scrambled_series import redraw
from panelgrove.inputs.joined import read_joined
from panelgrove.inputs.names import find
from panelgrove.inputs.universe import condition_names
from panelgrove.panel.as_of import usable_from
from panelgrove.panel.columns import feature_names
from panelgrove.panel.periods import Periods
from panelgrove.study import Study
from panelgrove.study.join import JoinSettings


def scramble_joins(
    study: Study, periods: Periods, cut: date, folder: Path, rng: np.random.Generator
) -> list[JoinSettings]:
    """Write the copies into `folder`, and return the settings that read them."""
    copies, conditions = [], condition_names(study)
    for number, join in enumerate(study.panel.join):
        file = read_joined(join, study)
        rows, names = file.rows, file.names
        unknown = usable_from(rows["timestamp"], join.lag, periods) > cut
        dealt = [column for column, name in names.items() if find(name, conditions)]
        rows = dealt_again(rows, dealt, unknown, rng)
        rows = rows.with_columns(
            redraw(rows[column], unknown, rng.lognormal(size=len(rows)), rng)
            for column in names
            if column not in dealt
        )
        keys = {"timestamp": "joined on date", "symbol": "joined on firm"}
        rows = pl.concat([rows, *[rows.head(1)] * file.repeats]).rename(names | keys)
        rows.write_parquet(path := folder / f"scrambled_join_{number}.parquet")
        features = feature_names(names)
        plain = {"path": path, "date": keys["timestamp"], "entity": keys["symbol"]}
        plain |= {"layout": "long", "name": None, "features": features, "exclude": []}
        copies.append(join.model_copy(update=plain_settings("panel.join") | plain))
    return copies


def dealt_again(
    rows: pl.DataFrame, columns: Collection[str], unknown: pl.Series, rng: np.random.Generator
) -> pl.DataFrame:
    """Deal these columns' unknown values to other firms of the same date.

    The universe reads them, and with values drawn afresh it could be empty.
    """
    order = rows.select("timestamp", unknown=unknown, draw=pl.Series(rng.random(len(rows))))
    dealt = pl.col("index").sort_by("draw").over("timestamp", "unknown")
    source = order.with_row_index().select(pl.when("unknown").then(dealt).otherwise("index"))
    return rows.with_columns(rows[column].gather(source.to_series()) for column in columns)
