"""A file, compressed or not, as a stream of bytes or of text."""

import io
import lzma
import re
import zipfile
from pathlib import Path
from typing import IO

import pyarrow as pa
import webencodings

from panelgrove.errors import InputError

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
COMPRESSED = (*_CODECS, ".xz", ".zip")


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


def as_text(path: Path, encoding: str, errors: str = "strict") -> IO[str]:
    """The file's text. The default encoding gives way to a byte-order mark, as in a browser."""
    if encoding == "utf-8":
        with decompressed(path) as start:
            encoding = webencodings.decode(start.read(2), encoding)[1].name
    return io.TextIOWrapper(decompressed(path), encoding, errors)
