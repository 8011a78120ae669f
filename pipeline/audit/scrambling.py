"""Copies of a study's inputs in which everything after a cut is different, for the audit."""

from collections.abc import Collection
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from panelgrove.audit.scrambled_series import (
    UNCHECKED_LABEL,
    UNCHECKED_PANEL,
    departures,
    plain_settings,
    redraw,
    scramble_factors,
    scramble_label,
    scramble_market,
    scramble_prices,
)
from panelgrove.inputs.data_file import BATCH_CELLS
from panelgrove.inputs.joined import read_joined
from panelgrove.inputs.label import read_label
from panelgrove.inputs.members import read_members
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
from panelgrove.panel.as_of import usable_from
from panelgrove.panel.calendar import build_calendar
from panelgrove.panel.keys import KEYS, feature_column, feature_names
from panelgrove.panel.periods import Periods
from panelgrove.study import Study
from panelgrove.study.data import YEARS, PanelSettings
from panelgrove.study.join import JoinSettings
from panelgrove.study.label import LabelSettings
from panelgrove.study.universe import MemberSettings, UniverseSettings

_SCALES = {"volume": 1e9, "volatility": 0.01, "half_spread": 0.001}
"""Redrawn values of these columns must pass the check of their units."""


def write_scrambled(study: Study, cut: date, folder: Path, seed: int, leave: bool = False) -> Study:
    """Copy the inputs into `folder`, with every value that is unknown at the end of `cut` redrawn.

    Dates and earlier values stay as they are, and so do the keys, unless some firms are to `leave`
    after the cut. Returns the study that reads the copies.
    """
    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    scramble = scramble_prices if study.prices else _scramble_files
    sections = scramble(study, cut, folder, rng, leave and study.panel.entity is not None)
    if study.prices and study.panel.join:
        # Counting every day as a daily period ends each lag early, so no known figure is redrawn.
        days = np.arange(f"{YEARS[0]}", f"{YEARS[-1]}", dtype="datetime64[D]")
        joins = _scramble_joins(study, Periods(study.panel.frequency, days), cut, folder, rng)
        sections["panel"] = sections.get("panel", study.panel).model_copy(update={"join": joins})
    if study.factors is not None:
        sections |= scramble_factors(study, cut, folder, rng)
    if study.universe.members is not None:
        sections["universe"] = _scramble_members(study, cut, folder, rng)
    return study.model_copy(update=sections)


def _scramble_files(
    study: Study, cut: date, folder: Path, rng: np.random.Generator, leave: bool
) -> dict[str, Any]:
    source, label = open_panel(study), read_label(study)
    periods = Periods.of(study.panel.frequency, source.keys["timestamp"], label["timestamp"])
    calendar, _ = build_calendar(source.keys, periods, study)
    label = scramble_label(label, periods, cut, study.label, rng)
    undecided = calendar.filter(pl.col("decision_time") > cut)["timestamp"].implode()
    gone = pl.lit(False)
    if leave:
        # A row's key is its period's last day, which may be after a cut that its decision is not.
        last = calendar.filter(pl.col("decision_time") <= cut).select(pl.max("timestamp")).item()
        gone = departures(source.keys, max(last or cut, cut), rng)
        label = label.filter(~gone)

    names = _column_names(study, source.features)
    permuted, further = _condition_columns(study, names)
    names |= {further_column(name): name for name in condition_names(study)}
    in_panel = study.label.path is None
    panel_path = folder / "scrambled_panel.parquet"
    label_path = folder / "scrambled_label.parquet"
    writer = None
    try:
        for block in source.blocks(4 * BATCH_CELLS, folder):
            block = block if further is None else on_keys(block, further)
            block = _scramble_block(block, block["timestamp"].is_in(undecided), permuted, rng)
            if leave:
                # A period's decision time is its latest date, whoever has left.
                latest, stated = pl.col("stated").max().over("timestamp"), pl.col("stated")
                later = pl.when(pl.col("timestamp").is_in(undecided)).then(latest)
                block = block.with_columns(later.otherwise(stated)).filter(~gone)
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
    panel["join"] = _scramble_joins(study, periods, cut, folder, rng)
    if "wide" in (study.panel.layout, study.label.layout) or (leave and not in_panel):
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
    permuted = {stored[match] for match in found.values() if match} - {"stated", "symbol"}
    data_file = panel_file(study) if None in found.values() else None
    label = study.label.column if study.label.path is None else ""
    others = [n for n, match in found.items() if not match and not find(n, [label])]
    if data_file is None or not (others := [name for name in others if data_file.find(name)]):
        return sorted(permuted), None
    return sorted({*permuted, *map(further_column, others)}), further_columns(
        data_file, others, study
    )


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
    block: pl.DataFrame, unknown: pl.Series, permuted: list[str], rng: np.random.Generator
) -> pl.DataFrame:
    if not unknown.any():
        return block

    def draw(column: pl.Series) -> pl.Series:
        if column.name == "group":
            return "scrambled " + pl.Series(rng.integers(8, size=len(column))).cast(pl.String)
        return pl.Series(rng.lognormal(size=len(column)) * _SCALES.get(column.name, 1))

    block = _permute_within_dates(block, permuted, unknown, rng) if permuted else block
    values = block.drop("timestamp", "symbol", "stated", *permuted)
    return block.with_columns(redraw(column, unknown, draw(column), rng) for column in values)


def _scramble_joins(
    study: Study, periods: Periods, cut: date, folder: Path, rng: np.random.Generator
) -> list[JoinSettings]:
    """Copy the joined files into `folder`, and return the settings that read them."""
    copies, conditions = [], condition_names(study)
    for number, join in enumerate(study.panel.join):
        file = read_joined(join, study)
        rows, names = file.rows, file.names
        unknown = usable_from(rows["timestamp"], join.lag, periods) > cut
        permuted = [column for column, name in names.items() if find(name, conditions)]
        rows = _permute_within_dates(rows, permuted, unknown, rng)
        rows = rows.with_columns(
            redraw(rows[column], unknown, rng.lognormal(size=len(rows)), rng)
            for column in names
            if column not in permuted
        )
        rows = pl.concat([rows, rows[np.zeros(file.repeats, int)]])
        copies.append(write_join(rows, names, join, folder / f"scrambled_join_{number}.parquet"))
    return copies


def write_join(
    rows: pl.DataFrame, names: dict[str, str], join: JoinSettings, path: Path
) -> JoinSettings:
    """Write a joined file's rows as they were read, and return the settings that read them."""
    keys = {"timestamp": "joined on date", "symbol": "joined on firm"}
    rows.rename(names | keys).write_parquet(path)
    plain: dict[str, Any] = {"path": path, "date": keys["timestamp"], "entity": keys["symbol"]}
    plain |= {"layout": "long", "name": None, "features": feature_names(names)}
    plain |= {"exclude": [], "period": []}
    return join.model_copy(update=plain_settings("panel.join") | plain)


def _scramble_members(
    study: Study, cut: date, folder: Path, rng: np.random.Generator
) -> UniverseSettings:
    """Copy the spells, ending each at the cut and giving its rest to another later member."""
    spells, path = read_members(study), folder / "scrambled_members.parquet"
    start, end = pl.col("start"), pl.col("end")
    before = spells.filter(start <= cut).with_columns(end.clip(upper_bound=cut))
    after = spells.filter(end > cut).with_columns(start.clip(cut + timedelta(days=1)))
    firms = after["symbol"].unique().sort()
    dealt = pl.col("symbol").replace(firms, firms.gather(rng.permutation(len(firms))))
    pl.concat([before, after.with_columns(dealt)]).write_parquet(path)
    members = MemberSettings(path=path, entity="symbol", start="start", end="end")
    return study.universe.model_copy(update={"members": members})


def _permute_within_dates(
    rows: pl.DataFrame, columns: Collection[str], unknown: pl.Series, rng: np.random.Generator
) -> pl.DataFrame:
    """Permute these columns' unknown values among the firms of each date.

    The universe reads them, and with values drawn afresh it could be empty.
    """
    order = rows.select("timestamp", unknown=unknown, draw=pl.Series(rng.random(len(rows))))
    permuted = pl.col("index").sort_by("draw").over("timestamp", "unknown")
    source = order.with_row_index().select(pl.when("unknown").then(permuted).otherwise("index"))
    return rows.with_columns(rows[column].gather(source.to_series()) for column in columns)
