"""A ranked panel as stored tables, and back. `labeled_panel` holds ranks in place of values."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from panelgrove.cache.entry import Entry
from panelgrove.panel.columns import FEATURE_PREFIX, feature_column, feature_names

if TYPE_CHECKING:
    from panelgrove.panel.ranking import RankedPanel


def ranked_tables(panel: "RankedPanel") -> dict[str, pl.DataFrame]:
    def columns(matrix: np.ndarray) -> list[pl.Series]:
        pairs = zip(panel.features, matrix, strict=True)
        return [pl.Series(feature_column(feature), values) for feature, values in pairs]

    dates = panel.rows.select("timestamp").unique(maintain_order=True)
    return {
        "labeled_panel": panel.rows.hstack(columns(panel.ranks)),
        "levels": dates.hstack(columns(panel.levels)),
    }


def load_ranked(entry: Entry, first: date, last: date) -> "RankedPanel":
    """The dates from `first` to `last`. One block at a time is held beside the result."""
    from panelgrove.panel.ranking import RankedPanel

    table = entry.tables["labeled_panel"]
    features = feature_names(table.columns)
    stored = [feature_column(feature) for feature in features]
    inside = pl.col("timestamp").is_between(first, last)
    parts = [part for part in table.parts if part.overlaps(first, last)]
    count = sum(entry.read_part(part, ["timestamp"]).filter(inside).height for part in parts)
    ranks, rows, start = np.empty((len(features), count), dtype=np.float32), [], 0
    for part in parts:
        block = entry.read_part(part).filter(inside)
        for row, name in zip(ranks, stored, strict=True):
            row[start : start + block.height] = block.get_column(name).to_numpy()
        rows.append(block.drop(stored))
        start += block.height
    levels = entry.read_dates("levels", first, last).drop("timestamp").to_numpy(order="fortran").T
    return RankedPanel(pl.concat(rows, rechunk=True), tuple(features), ranks, levels)


def load_features(entry: Entry, wanted: Iterable[str | None]) -> "RankedPanel":
    """Those of `wanted` that are features, over all dates. No other feature is read."""
    from panelgrove.panel.ranking import RankedPanel

    columns = entry.tables["labeled_panel"].columns
    features = tuple(sorted(set(feature_names(columns)).intersection(wanted)))
    stored = [feature_column(feature) for feature in features]
    others = [name for name in columns if not name.startswith(FEATURE_PREFIX)]
    ranks = np.stack([entry.read("labeled_panel", [name])[name].to_numpy() for name in stored])
    levels = entry.read("levels", stored).to_numpy().T
    return RankedPanel(entry.read("labeled_panel", others).rechunk(), features, ranks, levels)


def stored_ranks(
    entry: Entry, number: int, keys: pl.DataFrame, features: list[str]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """These features' ranks and levels in a stored block, if it is whole and has these keys."""
    parts = [entry.tables[table].parts[number] for table in ("labeled_panel", "levels")]
    with suppress(OSError):
        if parts[0].rows == len(keys) and all(map(entry.intact, parts)):
            ranks, levels = map(entry.read_part, parts)
            if ranks.select(keys.columns).equals(keys):
                columns = zip(features, map(feature_column, features), strict=True)
                return {name: (ranks[c].to_numpy(), levels[c].to_numpy()) for name, c in columns}
    return {}


def block_dates(entry: Entry) -> list[tuple[date, date]]:
    """The first and last date of each stored block."""
    parts = entry.tables["labeled_panel"].parts
    return [(part.first, part.last) for part in parts if part.first and part.last]
