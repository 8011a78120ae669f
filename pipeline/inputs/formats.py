"""Each file format as column names and a stream of batches."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from panelgrove.errors import InputError
from panelgrove.inputs.contents import Contents, cells_of
from panelgrove.inputs.delimited import open_text
from panelgrove.inputs.files import PARQUET_SUFFIXES, expand
from panelgrove.inputs.header import TOP_ROWS, find_header
from panelgrove.study.data import FileSettings


def open_contents(
    path: Path, settings: FileSettings, section: str, wanted: Collection[str]
) -> Contents:
    """Open `path` by its suffix. `wanted` are names that mark the header row."""
    files, suffix = expand(path, section), path.suffix.lower()
    if path.is_dir() or suffix in PARQUET_SUFFIXES:
        return _parquet(path, files)
    if suffix in (".xlsx", ".xlsm", ".xls"):
        return _workbook(path, settings, section, wanted)
    if suffix == ".dta":
        return _stata(path)
    if suffix in (".sas7bdat", ".feather", ".arrow", ".rds", ".pkl", ".npz", ".h5", ".json"):
        raise InputError(f"{path}: {suffix} is not read. Save it as Parquet, CSV, xlsx or Stata.")
    return open_text(path, settings, section, wanted)


def _from_parquet(batch: pa.RecordBatch, name: str, dtype: pl.DataType) -> pl.Series:
    """A column as it is stored, except that pandas' numbered periods become their last days."""
    if not (isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period"):
        return cells_of(batch[name])
    import pandas as pd

    ordinals = getattr(batch[name], "storage", batch[name]).fill_null(pd.NaT.value)
    frequency = json.loads(dtype.ext_metadata() or "{}").get("freq")
    periods = pd.PeriodIndex.from_ordinals(ordinals.to_numpy(), freq=frequency)
    return cells_of(pa.array(periods.end_time))


def _parquet(root: Path, files: list[Path]) -> Contents:
    """A folder's files may differ in their columns, and `name=value` subfolders add one."""

    def partition(file: Path) -> dict[str, str]:
        folders = file.relative_to(root).parts[:-1]
        return dict(unquote(folder).split("=", 1) for folder in folders if "=" in folder)

    dtypes: dict[str, pl.DataType] = {}
    for file in files:
        schema = dict.fromkeys(partition(file), pl.String()) | pl.Schema(pq.read_schema(file))
        dtypes |= {name: t for name, t in schema.items() if dtypes.get(name, pl.Null) == pl.Null}
    names = list(dtypes)

    def batches(positions: Sequence[int], rows: int) -> Iterator[list[pl.Series]]:
        asked = [names[position] for position in positions]
        for file in files:
            constants = partition(file)
            with pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 18) as parquet:
                stored = set(parquet.schema_arrow.names).intersection(asked)
                for batch in parquet.iter_batches(rows, columns=sorted(stored)):
                    yield [
                        _from_parquet(batch, name, dtypes[name])
                        if name in stored
                        else pl.repeat(constants.get(name), len(batch), eager=True)
                        for name in asked
                    ]

    return Contents(names, list(dtypes.values()), batches)


def _in_memory(names: list[str], columns: list[pl.Series]) -> Contents:
    def batches(positions: Sequence[int], rows: int) -> Iterator[list[pl.Series]]:
        for start in range(0, len(columns[0]), rows):
            yield [columns[position].slice(start, rows) for position in positions]

    return Contents(names, [column.dtype for column in columns], batches)


def _stata(path: Path) -> Contents:
    import pandas as pd

    frame = pd.read_stata(path, convert_categoricals=False)
    return _in_memory(list(frame), [cells_of(pa.array(frame[name])) for name in frame])


def _workbook(
    path: Path, settings: FileSettings, section: str, wanted: Collection[str]
) -> Contents:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        sheet = settings.sheet or book.sheet_names[0]
        if sheet not in book.sheet_names:
            sheets = ", ".join(book.sheet_names)
            raise InputError(f"{path} has no sheet '{sheet}'. Set {section}.sheet to: {sheets}.")
        text, numbers = (
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
            for dtype in ("string", "float")
        )
    except fastexcel.FastExcelError as error:
        raise ValueError(str(error).splitlines()[0]) from error
    # Read as text, a number is rounded to nine decimals. Read as a number, text loses its zeros.
    grid = text.with_columns(
        pl.when(pl.col(number.name).cast(pl.Float64, strict=False) != number)
        .then(number.cast(pl.String))
        .otherwise(pl.col(number.name))
        for number in numbers
    )
    top = grid.head(TOP_ROWS + (settings.header_row or 0)).fill_null("").rows()
    header = find_header(top, wanted, settings.header_row)
    others = ", ".join(name for name in book.sheet_names if name != sheet)
    remedy = f"{section}.sheet (there is also {others})" if others else f"{section}.header_row"
    if not header.names:
        raise InputError(f"{path}: sheet '{sheet}' is empty. Check {section}.sheet.")
    filled = pl.any_horizontal(pl.all().str.strip_chars() != "")
    data = grid.slice(header.first_data_row).filter(filled)
    return replace(_in_memory(header.names, list(map(cells_of, data))), header_remedy=remedy)
