"""CSV and its relatives, read a chunk of lines at a time."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

import polars as pl
import pyarrow as pa
from pyarrow import csv as arrow_csv

from panelgrove.errors import InputError
from panelgrove.inputs.formats.contents import Contents, as_text, cells_of
from panelgrove.inputs.formats.table_bounds import TOP_ROWS, TableEnd, find_header
from panelgrove.study.files import FileSettings

_SEPARATORS = ",;\t|"
_CHUNK_CHARACTERS = 16 << 20
_BYTES_PER_THREAD = 4 << 20
_MOST_LINES_IN_A_CELL = 100
_CLEAR_DECIMAL_COMMA = re.compile(r"\s*-?(0,\d+|[\d.\s]*\d,(\d\d?|\d{4,}))([eE][-+]?\d+)?\s*")
_DECIMAL_POINT = re.compile(r"\s*-?\d*\.\d+([eE][-+]?\d+)?\s*")


def open_text(
    path: Path, settings: FileSettings, section: str, wanted: Collection[str]
) -> Contents:
    """A text file's table. Its separator is the one that finds a header with the `wanted` names."""
    with as_text(path, settings.encoding) as stream:
        lines = list(islice(stream, TOP_ROWS + (settings.header_row or 0)))
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    tops = {
        separator: [
            next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines
        ]
        for separator in settings.separator or _SEPARATORS
    }
    headers = {mark: find_header(top, wanted, settings.header_row) for mark, top in tops.items()}

    def fit(mark: str) -> tuple[int, bool, bool, int]:
        # Decimal commas cut a row into more cells than its separator does.
        found, indexed, names = headers[mark].fit
        uncut = any(re.search(r"\d *[;\t|]", name) for name in headers[mark].names)
        return found, len(headers[mark].names) > 1 and not uncut, indexed, names

    separator = max(headers, key=fit)
    header = headers[separator]

    def opened() -> IO[str]:
        stream = as_text(path, settings.encoding)
        for _ in range(header.first_data_row):
            stream.readline()
        return stream

    cells = [cell for row in tops[separator][header.first_data_row :] for cell in row]
    may_have_commas = separator == ";" or (
        separator != "," and not any(map(_DECIMAL_POINT.fullmatch, cells))
    )
    decimal_comma = may_have_commas and any(map(_CLEAR_DECIMAL_COMMA.fullmatch, cells))
    remedy = f"{section}.header_row or {section}.separator"
    contents = text_rows(path, header.names, separator, opened)
    return replace(contents, decimal_comma=decimal_comma, header_remedy=remedy)


def text_rows(
    path: Path, names: list[str], separator: str, opened: Callable[[], IO[str]]
) -> Contents:
    """The table whose first data row is at the start of what `opened` gives."""
    width, notes = len(names), list[str]()

    def batches(positions: Sequence[int], rows: int) -> Iterator[list[pl.Series]]:
        end = TableEnd(names, separator)
        with opened() as stream:
            for chunk in end.rows(_chunks(stream)):
                quoted = '"' in chunk
                table = _parse(chunk, separator, width, range(width) if quoted else positions)
                if quoted and len(table) < chunk.count("\n"):
                    _refuse_open_quote(table, path, separator)
                yield [cells_of(table[str(position)]) for position in positions]
        notes.extend(end.notes())

    return Contents(names, [pl.String()] * width, batches, notes=notes)


def _chunks(stream: IO[str]) -> Iterator[str]:
    """Runs of whole rows, each row after a line end."""
    while chunk := stream.read(_CHUNK_CHARACTERS):
        more = [stream.readline()]
        quotes = (chunk.count('"') if '"' in chunk else 0) + more[0].count('"')
        while quotes % 2 and len(more) <= _MOST_LINES_IN_A_CELL:
            more.append(stream.readline())
            quotes += more[-1].count('"')
        yield "".join(["\n", chunk, "".join(more).removesuffix("\n")])


def _parse(chunk: str, separator: str, width: int, positions: Sequence[int]) -> pa.Table:
    """A chunk's cells as text. Arrow refuses a short row, which Polars would fill with nulls."""
    # Arrow's threads can outlive the call, and would abort an exiting Python to free its objects.
    native = pa.BufferOutputStream()
    native.write(chunk.encode())
    fields = [str(position) for position in range(width)]
    return arrow_csv.read_csv(
        native.getvalue(),
        arrow_csv.ReadOptions(column_names=fields, block_size=_BYTES_PER_THREAD),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values='"' in chunk),
        arrow_csv.ConvertOptions(
            include_columns=[fields[position] for position in sorted(set(positions))],
            column_types=dict.fromkeys(fields, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _refuse_open_quote(table: pa.Table, path: Path, separator: str) -> None:
    """Refuse a quote that is never closed, which would swallow the rows after it."""
    for cells in map(cells_of, table.columns):
        marks = cells.str.count_matches(separator, literal=True)
        swallowed = cells.filter(cells.str.contains("\n") & (marks >= table.num_columns - 1))
        if len(swallowed):
            raise InputError(
                f"{path}: the quote before {swallowed[0][:40]!r} is not closed, so it runs on into "
                "the next rows. Close it or remove it."
            )
