"""Reading a study's label."""

from pathlib import Path

import polars as pl

from panelgrove.inputs import filler
from panelgrove.inputs.data_file import DataFile, file_notes, read_wide
from panelgrove.inputs.panel_source import PanelSource, open_panel
from panelgrove.inputs.returns import (
    as_decimal,
    by_period,
    label_columns,
    label_style,
    label_values,
)
from panelgrove.panel.keys import counted
from panelgrove.study import Study


def read_label(
    study: Study, notes: list[str] | None = None, source: PanelSource | None = None
) -> pl.DataFrame:
    """The study's label: timestamp, symbol and value, which is a decimal return or a price.

    Args:
        notes: Receives a sentence for whatever was left out or converted.
        source: The open panel, which spares reading it again if it holds the label.

    Example:
        >>> read_label(study).columns
        ['timestamp', 'symbol', 'value']
    """
    settings, panel = study.label, study.panel
    path = settings.path or panel.path
    if settings.path is None:
        rows, remarks = (source or open_panel(study)).label_rows(), list[str]()
    else:
        rows, remarks = (_wide if settings.layout == "wide" else _long)(path, study)
    # What is dropped from the panel's own file is said when the panel is read.
    rows = _without_filler(rows, study, remarks if settings.path else [])
    if settings.path is not None:
        rows = by_period(rows, study, remarks)
    rows = rows.select("timestamp", "symbol", "value")
    if settings.drop_padding and panel.entity is not None:
        padded = filler.padding(rows, settings.timing == "price", panel.frequency)
        if padded is not None:
            dead = rows.filter(padded)
            remarks.append(
                f"read as missing the runs of zero returns that pad {dead['symbol'].n_unique():,} "
                f"dead firms to the end of the file (label.drop_padding): {counted(dead)}."
            )
            rows = rows.with_columns(rows["value"].set(padded, None))
    if notes is not None:
        notes += file_notes(path, remarks)
    return rows


def _without_filler(rows: pl.DataFrame, study: Study, remarks: list[str]) -> pl.DataFrame:
    if study.panel.entity is None:
        return rows
    if study.panel.drop_filler:
        if rows["timestamp"].has_nulls() or rows["symbol"].has_nulls():
            keyless = pl.col("timestamp").is_null() | pl.col("symbol").is_null()
            empty = keyless & pl.col("value").is_null()
            remarks += filler.dropped(rows.filter(empty), "with neither a whole key nor a value")
            rows = rows.filter(~empty)
        if study.panel.frequency == "daily":
            days = filler.closed_days(rows, zero_is_idle=study.label.timing != "price")
            rows = filler.without_days(rows, days, remarks)
    return filler.without_repeats(rows, remarks)


def _long(path: Path, study: Study) -> tuple[pl.DataFrame, list[str]]:
    settings = study.label
    named = {
        "date": settings.date or study.panel.date,
        "entity": settings.entity or study.panel.entity or "",
    }
    data_file = DataFile(path, settings, "label", [*named.values(), settings.column])
    date, firm = (data_file.column(name, f"label.{key}") for key, name in named.items())
    columns = label_columns(data_file, study)
    dates, firms, *stored = data_file.read([date, firm, *columns])
    rows = data_file.dates(date, dates, study.panel.frequency, finer=True).with_columns(
        symbol=data_file.firms(firm, firms), value=label_values(data_file, columns, stored, study)
    )
    if len(columns) == 1 and data_file.find("dlret") and data_file.find("ret") == columns[0]:
        data_file.remarks.append("its delisting returns are not used. Set label.delisting: DLRET.")
    return rows, data_file.remarks


def _wide(path: Path, study: Study) -> tuple[pl.DataFrame, list[str]]:
    date = study.label.date or study.panel.date
    data_file = DataFile(path, study.label, "label", [date])
    rows = read_wide(data_file, date, study.panel.frequency, label_style(data_file, study))
    return rows.with_columns(as_decimal(rows["value"], study)), data_file.remarks
