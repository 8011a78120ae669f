"""Digests of tables, files and values.

A table's digest is a sum of row hashes. It therefore ignores the order of rows and the way a table
is cut into parts, and it owes nothing to Polars' own hash, which changes between versions.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import polars as pl
import xxhash

_ODD = np.uint64(0x9E3779B97F4A7C15)
_MISSING = np.uint64(0xFFF8DEADBEEF0001)
_FEW_ROWS = 1000
"""Hashing this many texts takes about as long as finding the distinct ones."""


def value_digest(value: object) -> str:
    """The digest of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True, default=str).encode())


def bytes_digest(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def file_digest(path: Path) -> str:
    hasher, buffer = xxhash.xxh3_128(), memoryview(bytearray(1 << 20))
    with path.open("rb", buffering=0) as stream:
        while size := stream.readinto(buffer):
            hasher.update(buffer[:size])
    return hasher.hexdigest()


def row_hashes(frame: pl.DataFrame) -> np.ndarray:
    """A 64-bit hash of each row. Their sums over parts add up to the sum over the whole."""
    hashes = np.zeros(frame.height, dtype=np.uint64)
    for name in sorted(frame.columns):
        hashes ^= _words(frame.get_column(name))
        _mix(hashes)
    _mix(hashes)
    return hashes


def table_digest(schema: Mapping[str, object], rows: int, row_sums: Iterable[int]) -> str:
    return value_digest([dict(schema), rows, sum(row_sums) % 2**64])


def _mix(hashes: np.ndarray) -> None:
    hashes ^= hashes >> np.uint64(32)
    hashes *= _ODD


def _words(column: pl.Series) -> np.ndarray:
    """One 64-bit word per value. Null and NaN are the same word."""
    if column.dtype.is_nested():
        cells = column.to_list() if column.dtype == pl.Struct else column
        return _hashed(None if cell is None else _nested_bytes(cell) for cell in cells)
    if column.dtype == pl.Binary:
        return _hashed(column)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        text = column.cast(pl.String)
        if len(text) < _FEW_ROWS:
            return _hashed(None if value is None else value.encode() for value in text.to_list())
        distinct = text.drop_nulls().unique()
        words = np.append(_hashed(value.encode() for value in distinct), _MISSING)
        codes = text.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)
        return words[codes.fill_null(len(distinct)).to_numpy()]
    if column.dtype.is_float():
        values = column.to_numpy().astype(np.float64, copy=False)
        words, missing = values.view(np.uint64), np.isnan(values)
    else:
        integers = column.to_physical().cast(pl.Int64, wrap_numerical=True)
        if not column.has_nulls():
            return integers.to_numpy().view(np.uint64)
        words = integers.fill_null(0).to_numpy().view(np.uint64)
        missing = column.is_null().to_numpy()
    return np.where(missing, _MISSING, words) if missing.any() else words


def _nested_bytes(cell: object) -> bytes:
    return _words(cell).tobytes() if isinstance(cell, pl.Series) else value_digest(cell).encode()


def _hashed(cells: Iterable[bytes | None]) -> np.ndarray:
    words = [_MISSING if cell is None else xxhash.xxh3_64_intdigest(cell) for cell in cells]
    return np.array(words, dtype=np.uint64)
