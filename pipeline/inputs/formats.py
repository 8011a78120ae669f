"""Each file format as column names and a stream of batches."""

import csv
import io
import json
import lzma
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from panelgrove.errors import InputError
from panelgrove.inputs.files import PARQUET_SUFFIXES, expand
from panelgrove.inputs.header import TOP_ROWS, find_header
from panelgrove.study.data import FileSettings

_SEPARATORS = ",;\t|"
_TEXT_BATCH_BYTES = 16 << 20
_CLEAR_DECIMAL_COMMA = re.compile(r"\s*-?(0,\d+|[\d.\s]*\d,(\d\d?|\d{4,}))([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Contents:
    names: list[str]
    dtypes: list[pl.DataType]
    batches: Callable[[Sequence[int], int], Iterator[list[pl.Series]]]
    """Given column positions and a wish for rows per batch, those columns in the file's order."""
    decimal_comma: bool = False
    header_remedy: str = ""
    """What to set if `names` are not the file's column names."""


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
    return _text(path, settings, section, wanted)


def _series(array: Any) -> pl.Series:
    """Named plainly, since Polars reads some names as patterns."""
    return pl.Series("cells", array)


def _from_parquet(batch: pa.RecordBatch, name: str, dtype: pl.DataType) -> pl.Series:
    """A column as it is stored, except that pandas' numbered periods become their last days."""
    if not (isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period"):
        return _series(batch[name])
    import pandas as pd

    ordinals = getattr(batch[name], "storage", batch[name]).fill_null(pd.NaT.value)
    frequency = json.loads(dtype.ext_metadata() or "{}").get("freq")
    periods = pd.PeriodIndex.from_ordinals(ordinals.to_numpy(), freq=frequency)
    return _series(pa.array(periods.end_time))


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
    return _in_memory(list(frame), [_series(pa.array(frame[name])) for name in frame])


def _filled(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().fill_null("") != ""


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
    data = grid.slice(header.first_data_row).filter(pl.any_horizontal(_filled(pl.all())))
    return replace(_in_memory(header.names, list(map(_series, data))), header_remedy=remedy)


def _decompressed(path: Path) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [n for n in archive.namelist() if not re.match(r"__MACOSX/|.*/$", n)]
            if len(members) != 1:
                raise InputError(f"{path} holds {len(members)} files. Unpack the one to read.")
            return archive.open(members[0])
    if suffix == ".xz":
        return lzma.open(path)
    codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(suffix)
    return pa.input_stream(path, compression=codec)


def _text(path: Path, settings: FileSettings, section: str, wanted: Collection[str]) -> Contents:
    from pyarrow import csv as arrow_csv

    with io.TextIOWrapper(_decompressed(path), settings.encoding) as stream:
        lines = list(islice(stream, TOP_ROWS + (settings.header_row or 0)))
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    tops = {
        separator: [
            next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines
        ]
        for separator in settings.separator or _SEPARATORS
    }
    headers = {mark: find_header(top, wanted, settings.header_row) for mark, top in tops.items()}
    separator = max(headers, key=lambda mark: headers[mark].fit)
    header = headers[separator]
    fields = [str(position) for position in range(len(header.names))]

    def batches(positions: Sequence[int], rows: int) -> Iterator[list[pl.Series]]:
        if header.first_data_row >= len(lines):
            return
        with _decompressed(path) as source:
            for batch in arrow_csv.open_csv(
                source,
                arrow_csv.ReadOptions(
                    block_size=_TEXT_BATCH_BYTES,
                    skip_rows=header.first_data_row,
                    column_names=fields,
                    encoding=settings.encoding,
                ),
                arrow_csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: (
                        "error" if row.text.strip(f" \t{separator}") else "skip"
                    ),
                ),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(fields, pa.string()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            ):
                _refuse_open_quote(batch, path, separator)
                if not pl.select(_filled(pl.lit(_series(batch[0]))).all()).item():
                    batch = batch.filter(_filled_rows(batch))
                yield [_series(batch[position]) for position in positions]

    decimal_comma = separator == ";" and any(
        _CLEAR_DECIMAL_COMMA.fullmatch(cell)
        for row in tops[separator][header.first_data_row :]
        for cell in row
    )
    remedy = f"{section}.header_row or {section}.separator"
    return Contents(header.names, [pl.String()] * len(fields), batches, decimal_comma, remedy)


def _refuse_open_quote(batch: pa.RecordBatch, path: Path, separator: str) -> None:
    """A quote that is never closed would swallow the rows after it without a word."""
    for column in batch.columns:
        text = column.buffers()[2]
        if text is not None and b"\n" in text.to_pybytes():
            cells = _series(column)
            marks = cells.str.count_matches(separator, literal=True)
            swallowed = cells.filter(cells.str.contains("\n") & (marks >= batch.num_columns - 1))
            if len(swallowed):
                raise InputError(
                    f"{path}: the quote before {swallowed[0][:40]!r} is not closed, so it runs on "
                    "into the next rows. Close it or remove it."
                )


def _filled_rows(batch: pa.RecordBatch) -> pa.Array:
    return pl.DataFrame(batch).select(pl.any_horizontal(_filled(pl.all()))).to_series().to_arrow()
