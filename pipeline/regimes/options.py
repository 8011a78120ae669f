"""The arguments that the regime functions share: settings, and frames of days."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from pydantic import ValidationError

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame, to_polars
from panelgrove.study import Study
from panelgrove.study.regimes import RegimeSettings
from panelgrove.study.section import refusal

DEFAULTS = RegimeSettings()


def checked_settings(changes: Mapping[str, Any], study: Study | None = None) -> RegimeSettings:
    """The study's regime settings, or the defaults, with a notebook's `changes` applied."""
    settings = study.regimes if study else DEFAULTS
    try:
        return RegimeSettings.model_validate({**settings.model_dump(), **changes})
    except ValidationError as error:
        raise refusal("Bad settings for regimes", error) from error


def dated(
    frame: Frame, name: str, columns: Sequence[str] = (), per: Sequence[str] = ()
) -> pl.DataFrame:
    """`frame` in date order, with `columns` present and one row per timestamp (and `per`)."""
    table = to_polars(frame)
    absent = [column for column in ("timestamp", *per, *columns) if column not in table.columns]
    if absent:
        raise InputError(f"`{name}` lacks {', '.join(absent)}. It has {', '.join(table.columns)}.")
    if table.schema["timestamp"] not in (pl.Date, pl.Datetime) or table["timestamp"].has_nulls():
        raise InputError(f"Every timestamp of `{name}` must be a date. Parse or drop the others.")
    keys = [*per, "timestamp"]
    table = table.with_columns(pl.col("timestamp").dt.date()).sort(keys)
    repeated = table.select(keys).is_duplicated()
    if repeated.any():
        example = ", ".join(map(str, table.filter(repeated).select(keys).row(0)))
        raise InputError(f"`{name}` has more than one row for {example}. Keep one.")
    return table
