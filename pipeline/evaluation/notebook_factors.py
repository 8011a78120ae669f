"""The factors of a notebook's evaluation: a frame, a path, or a study's `factors` section."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.factors import factor_table, read_factors
from panelgrove.inputs.formats.dates import read_dates
from panelgrove.inputs.frames import numeric_column, numeric_column_names, to_polars
from panelgrove.study import Study

_OWNER = "The frame of factors"


def factor_section(factors: Any) -> Mapping[str, Any] | None:
    if factors is None or isinstance(factors, Mapping):
        return factors
    return {"path": factors if isinstance(factors, str | Path) else "."}


def given_factors(factors: Any, study: Study) -> pl.DataFrame | None:
    """The factors that were known before the holdout starts."""
    if study.factors is None:
        return None
    if isinstance(factors, str | Path | Mapping):
        table = read_factors(study.factors)
    else:
        frame = to_polars(_with_date_column(factors), _OWNER)
        dated = [name for name, kind in frame.schema.items() if kind.is_temporal()]
        named = [n for n in frame.columns if n.casefold() in (study.panel.date.casefold(), "date")]
        if not frame.width:
            raise InputError(f"{_OWNER} is empty. Give it dates and a column per factor.")
        date = [*named, *dated, *frame.columns][0]
        dates, _ = read_dates(frame[date], study.factors, f"{_OWNER}: column '{date}'", "factors")
        names = [name for name in numeric_column_names(frame, _OWNER) if name != date]
        columns = [numeric_column(frame, name, _OWNER).alias(name) for name in names]
        table = factor_table(dates, columns, study.factors, _OWNER)
    return table.filter(pl.col("timestamp") < study.holdout.start)


def _with_date_column(frame: Any) -> Any:
    """Dates often come as a pandas index without a name, or as one of periods."""
    index = getattr(frame, "index", None)
    if hasattr(index, "to_timestamp"):
        frame = frame.to_timestamp(how="end")
    return frame.rename_axis("date") if hasattr(getattr(frame, "index", None), "month") else frame
