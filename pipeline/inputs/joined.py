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
from panelgrove.inputs.filler import dropped, without_thinner
from panelgrove.inputs.names import find
from panelgrove.inputs.restatements import other_dates, period_columns, period_order, superseded
from panelgrove.inputs.universe import condition_names, further_column, typed_column
from panelgrove.panel.checks import repeated_keys, unique_keys
from panelgrove.panel.keys import KEYS, feature_column, feature_names
from panelgrove.panel.names import glob_matches, named_like_the_future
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
    """The rows that were dropped as adding nothing to another, or as being of an older period."""
    notes: list[str]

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
        kept = without_thinner(rows)
    else:
        keys = (
            data_file.column(date, f"{SECTION}.date"),
            data_file.column(entity, f"{SECTION}.entity"),
        )
        free = [column for column in data_file.columns if column not in keys]
        rows = _long(data_file, *keys, free, settings, study)
        kept = _without_superseded(rows, data_file, keys[0], free, settings, study)
    return JoinedFile(settings, kept, len(rows) - len(kept), data_file.notes())


def _without_superseded(
    rows: pl.DataFrame,
    data_file: DataFile,
    date: str,
    free: list[str],
    settings: JoinSettings,
    study: Study,
) -> pl.DataFrame:
    """The rows without late reports of older periods, and with a repeated key's fullest row."""
    others = other_dates(data_file, free)
    # A fuller row that is dated later elsewhere may have been published later.
    days = {c: dates for c, (dates, precision) in others.items() if precision == "day"}
    later = {c: dates for c, dates in days.items() if (dates > rows["timestamp"]).any()}
    if settings.period is None:
        period = period_columns(free, others, rows["timestamp"].alias(date))
        unasked = settings.features is None and len(period) == 1
        if unasked and period[0] in days and not find(period[0], condition_names(study)):
            # Written as 20191231, the period would pass for a feature.
            rows = rows.drop(feature_column(period[0]), strict=False)
    else:
        period = [data_file.column(name, f"{SECTION}.period") for name in settings.period]
    late = pl.repeat(False, len(rows), eager=True)
    if period:
        late = superseded(rows.select(KEYS), period_order(data_file, period))
        why = f"of an older {' and '.join(period)} than the firm had published ({SECTION}.period)"
        data_file.remarks.extend(dropped(rows.filter(late), why))
    dated = rows.with_columns(dates.alias(f"dated:{c}") for c, dates in later.items()).filter(~late)
    kept = without_thinner(dated).select(rows.columns)
    if repeated_keys(kept).any():
        kept = kept.unique(maintain_order=True)
    if repeats := len(dated) - len(kept):
        data_file.remarks.append(
            f"dropped rows that add nothing to another of their key ({repeats:,})."
        )
    return kept


def _wide(data_file: DataFile, date: str, settings: JoinSettings) -> pl.DataFrame:
    """A wide file's rows. An empty cell is no row, so firms may report on different dates."""
    name = settings.name or settings.path.name.split(".")[0]
    if settings.name is None:
        _refuse_future_names(data_file, [name], f"give the feature a name in {SECTION}")
    try:
        rows = read_wide(data_file, date, _ANY_PRECISION, data_file.style()).drop_nulls("value")
    except InputError as error:
        raise InputError(f"{error} If the file has a firm column, set {SECTION}.entity.") from error
    return rows.select(timestamp="stated", symbol="symbol", **{feature_column(name): "value"})


def _long(
    data_file: DataFile, date: str, firm: str, free: list[str], settings: JoinSettings, study: Study
) -> pl.DataFrame:
    if settings.name is not None:
        raise InputError(
            f"{data_file.path} has a row per firm and date, so its columns name its features. "
            f"Remove {SECTION}.name, or set {SECTION}.layout: wide."
        )
    features = _features(data_file, free, settings)
    asked = {name: find(name, free) for name in condition_names(study)}
    further = {name: column for name, column in asked.items() if column and column not in features}
    if not features and not further:
        raise InputError(
            f"{data_file.path} has no feature: no numeric column is left beside its keys. Check "
            f"{SECTION}.features and {SECTION}.exclude. A list of an index's members belongs in "
            "universe.members."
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
            found = glob_matches(entry, free)
            if data_file.find(entry) or not found:
                found = [data_file.column(entry, f"{SECTION}.{setting}")]
            chosen.update(found)
        return chosen

    kept = sorted(
        set(free) - meant(settings.exclude, "exclude") - meant(settings.period or (), "period")
    )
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


def repeated_figures(file: JoinedFile, study: Study) -> str | None:
    """The problem, if keys are not unique. With a lag, a later figure in a period replaces one."""
    keys = file.rows.select(KEYS)
    if file.settings.lag is None:
        keys = keys.with_columns(timestamp=period_end(keys["timestamp"], study.panel.frequency))
    problem = unique_keys(keys, file.settings.path)
    if problem is None or any(column.has_nulls() for column in keys):
        return problem
    return (
        f"{problem} If they are reports of several periods, or restatements, set {SECTION}.date to "
        f"the day of publication and {SECTION}.period to the column of the period."
    )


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
