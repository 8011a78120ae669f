"""Each file format as column names and a stream of batches."""

import io
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from panelgrove.errors import InputError, first_line
from panelgrove.inputs.files import FEATHER_SUFFIXES, expand, is_parquet
from panelgrove.inputs.formats.contents import (
    COMPRESSED,
    Contents,
    cells_of,
    decompressed,
    in_memory,
)
from panelgrove.inputs.formats.delimited import open_text, text_rows
from panelgrove.inputs.formats.table_bounds import TOP_ROWS, find_header
from panelgrove.numerics.parallel import read_ahead
from panelgrove.study.files import FileSettings

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_UNREAD = (".rds", ".rdata", ".rda", ".pkl", ".pickle", ".npz", ".npy", ".h5", ".mat", ".json")
# Text has none of these bytes in any encoding, unless it is one of two or four bytes to a letter.
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19]")
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff")


def open_contents(
    path: Path, settings: FileSettings, section: str, wanted: Collection[str]
) -> Contents:
    """Open `path` by its suffix. `wanted` are names that mark the header row."""
    files, suffix = expand(path, section), path.suffix.lower()
    if path.is_dir() or is_parquet(path):
        return _parquet(path, files)
    with decompressed(path) as stream:
        start = stream.read(512)
    if suffix in COMPRESSED:
        suffix = Path(path.stem).suffix.lower()
    binary = len(_BINARY.findall(start)) > 1
    if suffix in (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods") and binary:
        return _workbook(path, settings, section, wanted)
    if suffix in (".dta", ".sas7bdat") or start.startswith(b"<stata_dta>"):
        return _statistical(path, suffix, settings)
    if suffix in FEATHER_SUFFIXES:
        return _feather(path)
    wide_letters = start.startswith(_BYTE_ORDER_MARKS) or b"\0" in "a".encode(settings.encoding)
    if suffix in _UNREAD or (binary and not wide_letters):
        raise InputError(
            f"{path}: its format is not read. Save it as Parquet, CSV, xlsx, Feather, SAS or "
            "Stata, with that format's suffix."
        )
    return open_text(path, settings, section, wanted)


def _has_offset(dtype: pa.DataType) -> bool:
    """Whether a timestamp's zone is an offset such as +05:30, which Polars does not have."""
    return pa.types.is_timestamp(dtype) and (dtype.tz or "").startswith(("+", "-"))


def _period_frequency(field: pa.Field) -> str | None:
    """The frequency of a column of pandas' periods, whether or not Arrow knows their type."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return field.type.freq
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return json.loads(metadata[b"ARROW:extension:metadata"])["freq"]
    return None


def _dtypes(schema: pa.Schema) -> pl.Schema:
    """The types that `_from_arrow` gives."""

    def as_read(field: pa.Field) -> pa.Field:
        if _period_frequency(field):
            return pa.field(field.name, pa.timestamp("us"))
        return field.with_type(pa.string()) if _has_offset(field.type) else field

    return pl.Schema(pa.schema(map(as_read, schema)))


def _from_arrow(array: Any, field: pa.Field) -> pl.Series:
    """A column as it is stored, except that pandas' numbered periods become their last days."""
    if _has_offset(array.type):
        coded = array.dictionary_encode()
        texts = [moment.isoformat() for moment in coded.dictionary.to_pylist()]
        return cells_of(pa.array(texts, pa.string()).take(coded.indices))
    if (frequency := _period_frequency(field)) is None:
        return cells_of(array)
    import pandas as pd

    ordinals = getattr(array, "storage", array).fill_null(pd.NaT.value)
    periods = pd.PeriodIndex.from_ordinals(ordinals.to_numpy(), freq=frequency)
    return cells_of(pa.array(periods.end_time))


def _parquet(root: Path, files: list[Path]) -> Contents:
    """Parquet files as one table. Their columns may differ, and `name=value` folders add one."""

    def partition(file: Path) -> dict[str, str | None]:
        folders = file.relative_to(root).parts[:-1]
        pairs = (unquote(folder).split("=", 1) for folder in folders if "=" in folder)
        return {name: None if value == _HIVE_NULL else value for name, value in pairs}

    dtypes: dict[str, pl.DataType] = {}
    for file in files:
        schema = dict.fromkeys(partition(file), pl.String()) | _dtypes(pq.read_schema(file))
        dtypes |= {name: t for name, t in schema.items() if dtypes.get(name, pl.Null) == pl.Null}
    names = list(dtypes)

    def batches(positions: Sequence[int], rows: int) -> Iterator[list[pl.Series]]:
        asked = [names[position] for position in positions]
        wanted = set(asked)
        for file in files:
            constants = partition(file)
            with pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 18) as parquet:
                stored = {
                    field.name: field for field in parquet.schema_arrow if field.name in wanted
                }
                for batch in read_ahead(parquet.iter_batches(rows, columns=sorted(stored))):
                    yield [
                        _from_arrow(batch[name], stored[name])
                        if name in stored
                        else pl.repeat(constants.get(name), len(batch), eager=True)
                        for name in asked
                    ]

    folders = sorted({name for file in files for name in partition(file)})
    return Contents(names, list(dtypes.values()), batches, folder_columns=folders)


def _feather(path: Path) -> Contents:
    from pyarrow import feather

    with decompressed(path) as stream:
        table = feather.read_table(pa.BufferReader(stream.read()))
    pairs = zip(table.columns, table.schema, strict=True)
    return in_memory(table.column_names, [_from_arrow(a.combine_chunks(), t) for a, t in pairs])


def _statistical(path: Path, suffix: str, settings: FileSettings) -> Contents:
    """A file of SAS or Stata."""
    import pandas as pd

    with decompressed(path) as stream:
        whole = io.BytesIO(data := stream.read())
    if suffix == ".sas7bdat":
        frame = pd.read_sas(whole, format="sas7bdat", encoding=settings.encoding)
    else:
        frame = pd.read_stata(whole, convert_categoricals=False)
        if dated := list(frame.select_dtypes("datetime")):
            counts = pd.read_stata(
                io.BytesIO(data), convert_categoricals=False, convert_dates=False, columns=dated
            )
            for name in dated:
                frame[name] = _period_ends(frame[name], counts[name])
    return in_memory(list(frame), [cells_of(pa.array(frame[name])) for name in frame])


def _period_ends(days: Any, counts: Any) -> Any:
    """Stata's years, half years, quarters, months and weeks by their last days.

    pandas gives their first days and keeps the format to itself, but the stored counts show it.
    """
    import pandas as pd

    def numbered(numbers: Any) -> bool:
        return bool((numbers == counts // 1)[days.notna()].all() and counts.any())

    years = days.dt.year - 1960
    for months in (12, 6, 3, 1):
        within = (years * 12 + days.dt.month - 1) // months
        if numbered(days.dt.year if months == 12 else within):
            return days + pd.offsets.MonthEnd(months)
    weeks = (days.dt.day_of_year - 1) // 7
    if numbered(years * 52 + weeks):
        return (days + pd.Timedelta(days=6)).where(weeks < 51, days + pd.offsets.YearEnd(0))
    return days


def _workbook(
    path: Path, settings: FileSettings, section: str, wanted: Collection[str]
) -> Contents:
    import fastexcel

    try:
        book = fastexcel.read_excel(path.read_bytes())
        shown = (n for n in book.sheet_names if book.load_sheet(n, n_rows=0).visible == "visible")
        sheet = settings.sheet or next(shown, book.sheet_names[0])
        if sheet not in book.sheet_names:
            sheets = ", ".join(book.sheet_names)
            raise InputError(f"{path} has no sheet '{sheet}'. Set {section}.sheet to: {sheets}.")
        text, numbers = (
            book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
            for dtype in ("string", "float")
        )
    except fastexcel.FastExcelError as error:
        raise ValueError(first_line(error)) from error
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
    body = grid.slice(header.first_data_row).write_csv(include_header=False)
    rows = text_rows(path, header.names, ",", lambda: io.StringIO(body))
    return replace(rows, header_remedy=remedy)
