"""Reading a further file of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile, read_wide
from panelgrove.inputs.features import adjustment_factors
from panelgrove.inputs.files import expand
from panelgrove.inputs.names import find, matching
from panelgrove.inputs.universe import condition_names, further_column, typed_column
from panelgrove.panel.keys import KEYS, feature_column, feature_names
from panelgrove.panel.names import named_like_the_future
from panelgrove.panel.periods import period_end
from panelgrove.study import Study
from panelgrove.study.join import JoinSettings

SECTION = "panel.join"
_ANY_PRECISION: Final = "annual"
"""Dates are read as those of the slowest panel, so a month or a year stands for its last day."""


@dataclass(frozen=True)
class JoinedFile:
    """One of `panel.join`, as it was read."""

    settings: JoinSettings
    rows: pl.DataFrame
    """timestamp (the figure's own date), symbol, the features and the universe's columns."""
    repeats: int
    """The rows that were dropped because another agrees with them in every column read."""

    @property
    def names(self) -> dict[str, str]:
        """The user's name for each column of `rows` beside the keys."""
        return {column: column.partition(":")[2] for column in self.rows.drop(KEYS).columns}


def joined_files(study: Study) -> list[Path]:
    return [file for join in study.panel.join for file in expand(join.path, SECTION)]


def read_joined(settings: JoinSettings, study: Study) -> JoinedFile:
    """One of `panel.join`. Its keys are not checked yet."""
    if study.panel.entity is None:
        raise InputError("panel.join matches rows by firm. Set panel.entity.")
    date, entity = settings.date or study.panel.date, settings.entity or study.panel.entity
    wanted = [date, settings.entity or (entity if settings.layout == "long" else None)]
    data_file = DataFile(settings.path, settings, SECTION, wanted)
    no_firms = settings.entity is None and data_file.find(entity) is None
    if settings.layout == "wide" or (settings.layout is None and no_firms):
        rows = _wide(data_file, date, settings)
    else:
        rows = _long(data_file, date, entity, settings, study)
    distinct = rows.unique(maintain_order=True) if rows.select(KEYS).is_duplicated().any() else rows
    return JoinedFile(settings, distinct, len(rows) - len(distinct))


def _wide(data_file: DataFile, date: str, settings: JoinSettings) -> pl.DataFrame:
    """An empty cell is no row, so firms may report on different dates."""
    name = settings.name or settings.path.name.split(".")[0]
    if settings.name is None:
        _refuse_future_names(data_file, [name], f"give the feature a name in {SECTION}")
    try:
        rows = read_wide(data_file, date, _ANY_PRECISION, data_file.style()).drop_nulls("value")
    except InputError as error:
        raise InputError(f"{error} If the file has a firm column, set {SECTION}.entity.") from error
    return rows.select(timestamp="stated", symbol="symbol", **{feature_column(name): "value"})


def _long(
    data_file: DataFile, date: str, entity: str, settings: JoinSettings, study: Study
) -> pl.DataFrame:
    if settings.name is not None:
        raise InputError(
            f"{data_file.path} has a row per firm and date, so its columns name its features. "
            f"Remove {SECTION}.name, or set {SECTION}.layout: wide."
        )
    date = data_file.column(date, f"{SECTION}.date")
    firm = data_file.column(entity, f"{SECTION}.entity")
    free = [column for column in data_file.columns if column not in (date, firm)]
    features = _features(data_file, free, settings)
    asked = {name: find(name, free) for name in condition_names(study)}
    further = {name: column for name, column in asked.items() if column and column not in features}
    if not features and not further:
        raise InputError(
            f"{data_file.path} has no feature: no numeric column is left beside its keys. Check "
            f"{SECTION}.features and {SECTION}.exclude."
        )
    columns = [date, firm, *dict.fromkeys([*features, *further.values()])]
    cells = dict(zip(columns, data_file.read(columns), strict=True))
    style, numeric = data_file.style(), data_file.numeric(list(further.values()))
    hint = f"If it is no feature, add it to {SECTION}.exclude."
    return pl.DataFrame(
        {
            "timestamp": data_file.dates(date, cells[date], _ANY_PRECISION, finer=True)["stated"],
            "symbol": data_file.firms(firm, cells[firm]),
            **{feature_column(c): data_file.numbers(c, cells[c], style, hint) for c in features},
            **{
                further_column(name): typed_column(data_file, c, cells[c], c in numeric)
                for name, c in further.items()
            },
        }
    )


def _features(data_file: DataFile, free: list[str], settings: JoinSettings) -> list[str]:
    def meant(entries: Sequence[str], setting: str) -> set[str]:
        chosen = set()
        for entry in entries:
            found = matching(entry, free)
            if data_file.find(entry) or not found:
                found = [data_file.column(entry, f"{SECTION}.{setting}")]
            chosen.update(found)
        return chosen

    kept = sorted(set(free) - meant(settings.exclude, "exclude"))
    if settings.features is None:
        features = data_file.numeric(kept)
        remedy = f"choose the features with {SECTION}.features"
        _refuse_future_names(data_file, features, remedy)
        return features
    listed, named = meant(settings.features, "features"), map(data_file.find, settings.features)
    numeric = {*data_file.numeric([column for column in kept if column in listed]), *named}
    return [column for column in kept if column in numeric]


def _refuse_future_names(data_file: DataFile, features: list[str], remedy: str) -> None:
    if future := [*named_like_the_future(features), *adjustment_factors(features)]:
        raise InputError(
            f"{data_file.path} has features named like a future return or an adjustment factor: "
            f"{', '.join(future)}. They would leak. List them in {SECTION}.exclude, or, if they "
            f"are known at their row's date, {remedy}."
        )


def join_keys(file: JoinedFile, study: Study) -> pl.DataFrame:
    """The keys that must be unique. With a lag, a firm's later figure in a period replaces one."""
    keys = file.rows.select(KEYS)
    if file.settings.lag is not None:
        return keys
    return keys.with_columns(timestamp=period_end(keys["timestamp"], study.panel.frequency))


def name_clash(file: JoinedFile, features: Sequence[str], study: Study) -> str | None:
    """The problem, if one of the file's features has a name that is taken."""
    panel, label = study.panel, study.label
    taken = dict.fromkeys(features, "a feature of the study")
    taken |= {name: "a column of the panel" for name in (panel.size, panel.group) if name}
    if label.delisting is not None:
        taken[label.delisting] = "a part of the label"
    if label.layout == "long":
        taken[label.column] = "the label"
    for name in feature_names(file.rows.columns):
        if clash := find(name, taken):
            return (
                f"{file.settings.path} has a feature '{name}', and {taken[clash]} has that name "
                f"already. Rename it, or list it in {SECTION}.exclude."
            )
    return None
