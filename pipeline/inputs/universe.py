"""Which of a panel's rows are in the study's universe, judged by each row's own columns."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from panelgrove.errors import InputError, first_line, suggestion
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.features import adjustment_factors
from panelgrove.inputs.filler import without_thinner
from panelgrove.inputs.formats.cells import is_text
from panelgrove.inputs.names import SIGNABLE, find, looks_signed
from panelgrove.inputs.sql import read_sql
from panelgrove.panel.keys import KEYS, counted, feature_column, feature_names
from panelgrove.panel.names import named_like_the_future
from panelgrove.study import Study

NO_MEMBER, FAILS, UNKNOWN, NO_SIZE, SMALL = (
    "not_a_member",
    "fails_universe_condition",
    "universe_condition_unknown",
    "universe_size_missing",
    "below_min_size_rank",
)


def condition_names(study: Study) -> list[str]:
    """The columns that `universe.where` reads, as it spells them."""
    where = study.universe.where
    return sorted(set(read_sql(where, "universe.where").meta.root_names())) if where else []


def stored_columns(columns: Collection[str], study: Study) -> dict[str, str]:
    """The stored column for each of the user's names. A feature comes before a role."""
    panel = study.panel
    roles = {"stated": panel.date, "symbol": panel.entity, "size": panel.size, "group": panel.group}
    named = {name: role for role, name in roles.items() if name and role in columns}
    return named | {name: feature_column(name) for name in feature_names(columns)}


def refuse_outcomes(names: Sequence[str], study: Study) -> None:
    """Refuse those of a condition's columns, none of them a feature, that may tell the future."""
    label = study.label
    own_return = label.timing == "same_period" and study.panel.known_at != "start"
    for name in names:
        if name.casefold() == (label.delisting or "").casefold():
            why = "a part of the label. Remove it."
        elif label.layout == "long" and name.casefold() == label.column.casefold():
            if own_return:
                continue
            why = "the label, which is not known when a row is chosen. Remove it."
            if label.timing == "price":
                why = (
                    "the label. The level of an adjusted price holds the splits and dividends "
                    "that were still to come. Use a column of prices as they were traded."
                )
        elif named_like_the_future([name]) or adjustment_factors([name]):
            why = (
                "which is named like a future return or an adjustment factor. If it is known at "
                "its row's date, rename it, or list it among the features."
            )
        else:
            continue
        raise InputError(f"universe.where reads '{name}', {why}")


def typed_column(data_file: DataFile, column: str, cells: pl.Series, numeric: bool) -> pl.Series:
    """A column as a condition sees it: numbers, text, or the dates or truths that were stored."""
    if cells.dtype.is_temporal() or cells.dtype == pl.Boolean:
        return cells
    if numeric:
        return data_file.numbers(column, cells, data_file.style())
    text = data_file.sectors(column, cells)
    # As text, 1/31/2000 would come after 01/31/2001.
    if text.str.contains(r"\d\W\w+\W\d|\d[A-Za-z]{3}\d").any():
        with suppress(InputError):
            return data_file.any_dates(column, cells)[0]
    return text


def panel_file(study: Study) -> DataFile | None:
    """The panel's file, if it may have columns beside those that are stored."""
    panel = study.panel
    if study.prices is not None or panel.layout == "wide" or panel.entity is None:
        return None
    return DataFile(panel.path, panel, "panel", [panel.date, panel.entity])


def further_columns(data_file: DataFile, names: Sequence[str], study: Study) -> pl.DataFrame:
    """timestamp, symbol and these columns of the panel's file, each under `further_column`."""
    date = data_file.column(study.panel.date, "panel.date")
    firm = data_file.column(study.panel.entity or "", "panel.entity")
    columns = [data_file.column(name, "universe.where") for name in names]
    numeric = data_file.numeric(columns)
    dates, firms, *stored = data_file.read([date, firm, *columns])
    rows = data_file.dates(date, dates, study.panel.frequency).select(
        "timestamp", symbol=data_file.firms(firm, firms)
    )
    values = [
        _unsigned(typed_column(data_file, column, cells, column in numeric), column, study).alias(
            further_column(name)
        )
        for name, column, cells in zip(names, columns, stored, strict=True)
    ]
    rows = without_thinner(rows.hstack(values).drop_nulls(KEYS))
    if len(repeated := rows.filter(rows.select(KEYS).is_duplicated())):
        raise InputError(
            f"{data_file.path} has {counted(repeated)} that share a key and disagree in the "
            "columns of universe.where. Keep one row for each key."
        )
    return rows


def _unsigned(values: pl.Series, column: str, study: Study) -> pl.Series:
    """A price whose sign is a flag loses it, as it would if it were a feature."""
    named = study.panel.signed
    if not values.dtype.is_float():
        return values
    guessed = named is None and column.lower() in SIGNABLE and looks_signed(values)
    return values.abs() if guessed or find(column, named or ()) else values


def further_column(name: str) -> str:
    """Where a column that only the condition reads is kept, apart from features and roles."""
    return f"column:{name}"


def on_keys(keys: pl.DataFrame, values: pl.DataFrame) -> pl.DataFrame:
    """`keys`, in their order, with the columns that `values` holds for them."""
    if values.select(KEYS).equals(keys.select(KEYS)):
        return keys.hstack(values.drop(KEYS))
    return keys.join(values, on=KEYS, how="left", validate="1:1", maintain_order="left")


def locate(
    stored: Collection[str], joined: Collection[str], study: Study
) -> tuple[dict[str, str], list[str]]:
    """The column for each of the condition's names, and those that only the panel's file has.

    Args:
        stored: The columns of the stored panel.
        joined: The columns that were joined to it.
    """
    names, known = condition_names(study), stored_columns([*stored, *joined], study)
    found = {name: known[match] for name in names if (match := find(name, known))}
    refuse_outcomes([n for n in names if not feature_names([found.get(n, "")])], study)
    others = [name for name in names if name not in found]
    data_file = panel_file(study) if others else None
    in_file = [name for name in others if data_file and data_file.find(name)]
    for name in others:
        if name not in in_file and further_column(name) not in joined:
            columns = sorted({*known, *(data_file.columns if data_file else ())})
            hint = suggestion(name, columns, "Text goes in single quotes, as in 'NYSE'.")
            if study.panel.entity is None:
                hint += " Without panel.entity, it can read only the features, size and group."
            raise InputError(f"universe.where reads '{name}', which is not a column. {hint}")
    return found | {name: further_column(name) for name in others}, in_file


def left_out(rows: pl.DataFrame, columns: Mapping[str, str], study: Study) -> pl.Series:
    """Why each row is outside the universe, or null if it is inside.

    Args:
        rows: timestamp, the size if the study names one, the condition's columns, and `member`
            if the study names members.
        columns: The column of `rows` for each name in the condition.
    """
    universe = study.universe
    met = pl.lit(True) if universe.where is None else pl.lit(_met(rows, columns, universe.where))
    member = pl.lit(True) if universe.members is None else pl.col("member")
    rules = {NO_MEMBER: ~member, UNKNOWN: met.is_null(), FAILS: ~met}
    if universe.min_size_rank:
        if "size" not in rows.columns:
            raise InputError("universe.min_size_rank ranks firms by their size. Set panel.size.")
        rows = rows.with_columns(pl.when(member & met).then("size"))
        size = pl.col("size")
        below = ((size.rank() - 1) / size.count()).over("timestamp")
        rules |= {NO_SIZE: size.is_null(), SMALL: below < universe.min_size_rank}
    reason = pl.coalesce(pl.when(rule).then(pl.lit(why)) for why, rule in rules.items())
    reasons = rows.with_columns(reason=reason)["reason"]
    if not reasons.has_nulls():
        raise InputError(
            f"The universe leaves none of the panel's {len(rows):,} rows. Check universe.where, "
            "in which text must match in letter case."
        )
    return reasons


def _met(rows: pl.DataFrame, columns: Mapping[str, str], where: str) -> pl.Series:
    """Whether each row meets the condition, or null where that is unknown.

    Firms and sectors are stored as text, but may be compared with numbers if they are such. Dates
    may be compared with text, as 2000-01-31.
    """
    if not columns:
        raise InputError("universe.where reads no column. Write a condition like price >= 5.")
    frame = pl.DataFrame({name: rows[column] for name, column in columns.items()})
    codes = [n for n, c in columns.items() if c in ("symbol", "group") and is_text(frame[n].dtype)]
    failures = []
    readings: list[dict[str, Any]] = [
        *(dict.fromkeys(names, pl.Float64) for names in ([], *([n] for n in codes), codes)),
        {name: pl.String for name in frame.columns if frame[name].dtype == pl.Date},
    ]
    for reading in readings:
        try:
            typed = frame.with_columns(frame[name].cast(kind) for name, kind in reading.items())
            condition = read_sql(where, "universe.where", typed.schema)
            met = typed.with_columns(condition.alias(" met"))[" met"]
        except pl.exceptions.PolarsError as error:
            failures.append(first_line(error))
        else:
            if met.dtype == pl.Boolean:
                return met
            failures.append(f"it gives {met.dtype}, and not true or false")
    kinds = ", ".join(f"{name} is {dtype}" for name, dtype in frame.schema.items())
    raise InputError(
        f"universe.where cannot be evaluated: {failures[0]}. Here {kinds}. Compare numbers with "
        "numbers, text with 'text', and a date with DATE '2000-01-31'."
    )
