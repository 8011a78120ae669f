"""What every file format is reduced to, and a file's bytes or text, compressed or not."""

import csv
import io
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyarrow as pa
import webencodings

from panelgrove.errors import InputError

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
COMPRESSED = (*_CODECS, ".xz", ".zip")
DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    csv.Error,
    lzma.LZMAError,
    struct.error,
    zipfile.BadZipFile,
    zlib.error,
    pa.ArrowException,
    pl.exceptions.PolarsError,
)
"""What reading a damaged file may raise."""


@dataclass(frozen=True)
class Contents:
    """A file's column names and types, and a way to read its columns."""

    names: list[str]
    dtypes: list[pl.DataType]
    batches: Callable[[Sequence[int], int], Iterator[list[pl.Series]]]
    """Given column positions and a wish for rows per batch, those columns in the file's order."""
    decimal_comma: bool = False
    header_remedy: str = ""
    """What to set if `names` are not the file's column names."""
    notes: list[str] = field(default_factory=list)
    """What was left out or converted. Reading a pass of `batches` may add to them."""
    folder_columns: Sequence[str] = ()
    """The columns that come from the names of subfolders."""


def cells_of(array: Any) -> pl.Series:
    """The array as a Series with a fixed name, since Polars reads some names as patterns."""
    return pl.Series("cells", array)


def in_memory(names: list[str], columns: list[pl.Series]) -> Contents:
    def batches(positions: Sequence[int], rows: int) -> Iterator[list[pl.Series]]:
        for start in range(0, len(columns[0]), rows):
            yield [columns[position].slice(start, rows) for position in positions]

    return Contents(names, [column.dtype for column in columns], batches)


def decompressed(path: Path) -> IO[bytes]:
    """The file's bytes, unpacked as its suffix says."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = [n for n in archive.namelist() if not re.match(r"__MACOSX/|.*/$", n)]
            if len(members) != 1:
                raise InputError(f"{path} holds {len(members)} files. Unpack the one to read.")
            return archive.open(members[0])
    if suffix == ".xz":
        return lzma.open(path)
    return pa.input_stream(path, compression=_CODECS.get(suffix))


def as_text(path: Path, encoding: str) -> IO[str]:
    """The file's text. The default encoding gives way to a byte-order mark, as in a browser."""
    if encoding == "utf-8":
        with decompressed(path) as start:
            encoding = webencodings.decode(start.read(2), encoding)[1].name
    return io.TextIOWrapper(decompressed(path), encoding)
