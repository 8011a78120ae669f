"""A notebook's arguments as a study, and its frame as the rows that the study would store."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from panelgrove.errors import InputError
from panelgrove.inputs.frames import (
    column,
    date_column,
    feature_list,
    key_column,
    numeric_column,
    refuse_infinite,
)
from panelgrove.panel.calendar import DEVELOPMENT, build_calendar
from panelgrove.panel.columns import feature_column
from panelgrove.panel.periods import Periods, period_end
from panelgrove.panel.sampling import sample_firms
from panelgrove.study import Study
from panelgrove.study.data import YEARS
from panelgrove.study.section import refusal


def frame_study(
    caller: str, holdout_start: datetime.date | str | None, panel: dict[str, Any], **sections: Any
) -> Study:
    """The study that the arguments of `caller` describe. Without a start, nothing is sealed."""
    holdout = {"start": holdout_start or datetime.date(YEARS[-1], 12, 31)}
    try:
        study = Study.model_validate(
            {"panel": {"path": ".", **panel}, "holdout": holdout, **sections}
        )
    except ValidationError as error:
        raise refusal(f"Bad arguments to {caller}", error) from error
    # Messages about the data begin with its path.
    named = study.panel.model_copy(update={"path": Path("frame")})
    return study.model_copy(update={"panel": named})


def development_rows(
    frame: pl.DataFrame, features: str | Sequence[str], study: Study
) -> pl.DataFrame:
    """The input of `rank_block`. Columns are copied only if rows must be moved."""
    settings = study.panel
    numbers = {feature_column(name): name for name in feature_list(features)}
    numbers["label"] = study.label.column
    if settings.size is not None:
        numbers["size"] = settings.size
    values = pl.DataFrame({as_: numeric_column(frame, n) for as_, n in numbers.items()})
    values = values.with_columns(pl.col("label").cast(pl.Float64))
    if settings.group is not None:
        sectors = column(frame, settings.group)
        sectors = sectors.fill_nan(None) if sectors.dtype.is_float() else sectors
        values = values.with_columns(group=sectors.cast(pl.String))

    keys = _sorted_keys(frame, study)
    order = keys["row"]
    in_place = order.is_sorted() and order[-1] - order[0] + 1 == len(order)
    values = values.slice(order[0], len(order)) if in_place else values[order]
    for stored, name in numbers.items():
        refuse_infinite(values[stored], f"Column '{name}'")
    return keys.select("timestamp", "symbol", "period", "known_time").hstack(values)


def _sorted_keys(frame: pl.DataFrame, study: Study) -> pl.DataFrame:
    """The development rows' timestamp, symbol, period and place in the frame."""
    settings = study.panel
    if frame.is_empty():
        raise InputError("The frame has no rows.")
    stated = date_column(frame, settings.date)
    keys = pl.DataFrame({"stated": stated, "timestamp": period_end(stated, settings.frequency)})
    keys = keys.with_row_index("row")
    firms = keys["row"] if settings.entity is None else key_column(frame, settings.entity)
    calendar, seal = build_calendar(keys, Periods.of(settings.frequency, stated, stated), study)
    periods = calendar.filter(part=DEVELOPMENT).select("timestamp", "period", "known_time")
    keys = keys.with_columns(symbol=firms.cast(pl.String))
    keys = keys.join(periods, on="timestamp", maintain_order="left")
    if keys.is_empty():
        raise InputError(f"No label is known before {seal}. Move holdout_start later.")
    if settings.sample_firms is not None:
        chosen = sample_firms(keys["symbol"], settings.sample_firms)
        keys = keys.filter(pl.col("symbol").is_in(chosen.implode()))
    within = "row" if settings.entity is None else "symbol"
    if not keys.select(_follows(within).all()).item():
        keys = keys.sort("period", within)
        _refuse(keys, ~_follows(within), "the same firm twice", study)
    if settings.entity is None:
        several = pl.col("stated") != pl.col("stated").first().over("period")
        _refuse(keys, several, "several dates, and no entity tells their rows apart", study)
    return keys


def _follows(within: str) -> pl.Expr:
    """Whether a row's key is greater than that of the row before it."""
    step = pl.col("period").diff()
    return ((step > 0) | ((step == 0) & (pl.col(within) > pl.col(within).shift()))).fill_null(True)


def _refuse(keys: pl.DataFrame, fault: pl.Expr, what: str, study: Study) -> None:
    shown = pl.col("stated") if study.panel.entity is None else pl.col("stated", "symbol")
    if examples := keys.filter(fault).select(shown.cast(pl.String)).head(3).rows():
        raise InputError(
            f"A {study.panel.frequency} period holds {what}: see "
            f"{', '.join(' '.join(key) for key in examples)}. Keep one row per firm and period, "
            "or set frequency to the spacing of the rows."
        )
