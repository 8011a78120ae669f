"""Copies of a study's inputs in which everything after a cut is different, for the audit."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from panelgrove.audit.plain import UNCHECKED_LABEL, UNCHECKED_PANEL, plain_settings
from panelgrove.audit.scrambled_factors import scramble_factors
from panelgrove.audit.scrambled_joins import dealt_again, scramble_joins
from panelgrove.audit.scrambled_prices import scramble_prices
from panelgrove.audit.scrambled_series import redraw, scramble_label, scramble_market
from panelgrove.inputs.data_file import BATCH_CELLS
from panelgrove.inputs.label import read_label
from panelgrove.inputs.names import ROLES, find, named_roles
from panelgrove.inputs.panel_source import open_panel
from panelgrove.inputs.universe import (
    condition_names,
    further_column,
    further_columns,
    on_keys,
    panel_file,
    stored_columns,
)
from panelgrove.panel.calendar import build_calendar
from panelgrove.panel.columns import feature_column
from panelgrove.panel.keys import KEYS
from panelgrove.panel.periods import Periods
from panelgrove.study import Study
from panelgrove.study.data import YEARS, PanelSettings
from panelgrove.study.label import LabelSettings


def write_scrambled(study: Study, cut: date, folder: Path, seed: int) -> Study:
    """Copy the inputs into `folder`, with every value that is unknown at the end of `cut` redrawn.

    Keys, dates and earlier values stay as they are. Returns the study that reads the copies.
    """
    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    sections = (scramble_prices if study.prices else _scramble_files)(study, cut, folder, rng)
    if study.prices and study.panel.join:
        # Counting every day as a daily period ends each lag early, so no known figure is redrawn.
        days = np.arange(f"{YEARS[0]}", f"{YEARS[-1]}", dtype="datetime64[D]")
        joins = scramble_joins(study, Periods(study.panel.frequency, days), cut, folder, rng)
        sections["panel"] = sections.get("panel", study.panel).model_copy(update={"join": joins})
    if study.factors is not None:
        sections |= scramble_factors(study, cut, folder, rng)
    return study.model_copy(update=sections)


def _scramble_files(
    study: Study, cut: date, folder: Path, rng: np.random.Generator
) -> dict[str, Any]:
    source, label = open_panel(study), read_label(study)
    periods = Periods.of(study.panel.frequency, source.keys["timestamp"], label["timestamp"])
    calendar, _ = build_calendar(source.keys, periods, study)
    label = scramble_label(label, periods, cut, study.label, rng)
    undecided = calendar.filter(pl.col("decision_time") > cut)["timestamp"].implode()

    names = _column_names(study, source.features)
    dealt, further = _condition_columns(study, names)
    names |= {further_column(name): name for name in condition_names(study)}
    in_panel = study.label.path is None
    panel_path = folder / "scrambled_panel.parquet"
    label_path = folder / "scrambled_label.parquet"
    writer = None
    try:
        for block in source.blocks(4 * BATCH_CELLS, folder):
            block = block if further is None else on_keys(block, further)
            block = _scramble_block(block, block["timestamp"].is_in(undecided), dealt, rng)
            if in_panel:
                block = block.join(label, on=KEYS, how="left", maintain_order="left")
            table = _renamed(block, names).to_arrow()
            writer = writer or pq.ParquetWriter(panel_path, table.schema, use_dictionary=False)
            writer.write_table(table)
    finally:
        if writer is not None:
            writer.close()
    if not in_panel:
        _renamed(label.rename({"timestamp": "stated"}), names).write_parquet(label_path)

    panel = plain_settings("panel") | UNCHECKED_PANEL
    panel |= {"path": panel_path, "features": source.features, "exclude": []}
    plain_label = plain_settings("label") | UNCHECKED_LABEL | {"column": names["value"]}
    plain_label |= {"path": None if in_panel else label_path, "date": None, "entity": None}
    panel["join"] = scramble_joins(study, periods, cut, folder, rng)
    if "wide" in (study.panel.layout, study.label.layout):
        plain_label["unmatched"] = "allow"
    sections: dict[str, Any] = {
        "panel": PanelSettings.model_validate(study.panel.model_dump() | panel),
        "label": LabelSettings.model_validate(study.label.model_dump() | plain_label),
    }
    for role in named_roles(study):
        section, key = ROLES[role].split(".")
        settings = sections.get(section, getattr(study, section))
        sections[section] = settings.model_copy(update={key: names[role]})
    if study.market is not None:
        sections["market"] = scramble_market(study, cut, folder, rng)
    return sections


def _condition_columns(
    study: Study, names: dict[str, str]
) -> tuple[list[str], pl.DataFrame | None]:
    """The panel's columns that the universe reads, and the values of those that are not stored."""
    wanted, stored = condition_names(study), stored_columns(names, study)
    found = {name: find(name, stored) for name in wanted}
    dealt = {stored[match] for match in found.values() if match} - {"stated", "symbol"}
    data_file = panel_file(study) if None in found.values() else None
    label = study.label.column if study.label.path is None else ""
    others = [n for n, match in found.items() if not match and not find(n, [label])]
    if data_file is None or not (others := [name for name in others if data_file.find(name)]):
        return sorted(dealt), None
    return sorted({*dealt, *map(further_column, others)}), further_columns(data_file, others, study)


def _column_names(study: Study, features: list[str]) -> dict[str, str]:
    """Each stored column's name in the copy. A column with two roles is written twice."""
    names = {feature_column(feature): feature for feature in features}
    for column, name in (named_roles(study) | {"value": study.label.column}).items():
        name = name.strip()
        while name.casefold() in map(str.casefold, names.values()):
            name += "_"
        names[column] = name
    return names


def _renamed(frame: pl.DataFrame, names: dict[str, str]) -> pl.DataFrame:
    return pl.DataFrame({names[column.name]: column for column in frame if column.name in names})


def _scramble_block(
    block: pl.DataFrame, unknown: pl.Series, dealt: list[str], rng: np.random.Generator
) -> pl.DataFrame:
    if not unknown.any():
        return block

    def draw(column: pl.Series) -> pl.Series:
        if column.name == "group":
            return "scrambled " + pl.Series(rng.integers(8, size=len(column))).cast(pl.String)
        return pl.Series(rng.lognormal(size=len(column)))

    block = dealt_again(block, dealt, unknown, rng) if dealt else block
    values = block.drop("timestamp", "symbol", "stated", *dealt)
    return block.with_columns(redraw(column, unknown, draw(column), rng) for column in values)
