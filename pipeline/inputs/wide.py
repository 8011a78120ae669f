"""A file with a row per date and a column per firm, as a row per date and firm."""

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.formats.cells import NumberStyle, identifiers
from panelgrove.study.data import Frequency


def read_wide(
    data_file: DataFile, date: str, frequency: Frequency, style: NumberStyle
) -> pl.DataFrame:
    """timestamp, stated, symbol and value, for every cell."""
    date = data_file.date_column(date)
    firms = [column for column in data_file.columns if column != date]
    if not firms:
        raise InputError(
            f"{data_file.path} has no column beside its dates. Give it one for each firm."
        )
    cells, *columns = data_file.read([date, *firms])
    dates = data_file.dates(date, cells, frequency, finer=True)
    hint = f"With {data_file.section}.layout: wide, every column but the date is a firm."
    values = [
        data_file.numbers(f, c, style, hint).alias("") for f, c in zip(firms, columns, strict=True)
    ]
    firm = pl.int_range(len(firms) * len(dates), eager=True) // len(dates)
    return pl.concat([dates] * len(firms), rechunk=True).with_columns(
        symbol=identifiers(pl.Series(firms)).gather(firm), value=pl.concat(values, rechunk=True)
    )
