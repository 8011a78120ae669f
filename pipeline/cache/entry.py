"""What the store keeps of one computation: its tables, and the record of how they came to be."""

import io
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

import polars as pl
from pydantic import BaseModel, Field

from panelgrove.cache.digest import (
    bytes_digest,
    file_digest,
    row_hashes,
    table_digest,
    value_digest,
)


class Part(BaseModel, frozen=True):
    """One Parquet file of a table. A large table has a part per block of dates."""

    file: str
    checksum: str
    columns: dict[str, str]
    rows: int
    row_sum: int
    order: str
    """A digest that also covers the order of rows and columns."""
    first: date | None
    last: date | None

    def overlaps(self, first: date, last: date) -> bool:
        return bool(self.first and self.last and self.first <= last and first <= self.last)


class Table(BaseModel, frozen=True):
    parts: list[Part]
    rows: int
    digest: str
    order: str | None
    """Set for a table that was written whole, whose order a reader may rely on."""

    @classmethod
    def of(cls, parts: Sequence[Part], ordered: bool = False) -> "Table":
        rows = sum(part.rows for part in parts)
        digest = table_digest(parts[0].columns, rows, (part.row_sum for part in parts))
        order = value_digest([part.order for part in parts]) if ordered else None
        return cls(parts=list(parts), rows=rows, digest=digest, order=order)

    @property
    def columns(self) -> dict[str, str]:
        return self.parts[0].columns


class Entry(BaseModel):
    """Small and picklable, so that a worker can be handed one and read what it needs."""

    folder: Path = Field(exclude=True)
    format: int = 1
    inputs: dict[str, str] = {}
    tables: dict[str, Table] = {}
    files: dict[str, str] = {}
    checks: list[str] = []
    metrics: dict[str, int | float | str | None] = {}

    @classmethod
    def joined(cls, entries: Sequence["Entry"]) -> "Entry":
        """The tables of several folds, to be read as one."""
        if len(entries) == 1:
            return entries[0]
        tables = {}
        for name in dict.fromkeys(name for entry in entries for name in entry.tables):
            holders = [entry for entry in entries if name in entry.tables]
            parts = [
                part.model_copy(update={"file": str(entry.folder / part.file)})
                for entry in holders
                for part in entry.tables[name].parts
            ]
            tables[name] = Table.of(parts, ordered=bool(holders[0].tables[name].order))
        return cls(folder=entries[0].folder, tables=tables)

    @property
    def digest(self) -> str:
        tables = {name: (table.digest, table.order) for name, table in self.tables.items()}
        return value_digest([tables, self.files])

    @property
    def checksums(self) -> dict[str, str]:
        parts = (part for table in self.tables.values() for part in table.parts)
        return {part.file: part.checksum for part in parts} | self.files

    def read(self, table: str, columns: list[str] | None = None) -> pl.DataFrame:
        """The whole table. A column may lack a type in a fold where it has no value."""
        parts = [self.read_part(part, columns) for part in self.tables[table].parts]
        return pl.concat(parts, how="vertical_relaxed")

    def read_dates(self, table: str, first: date, last: date) -> pl.DataFrame:
        """The rows dated from `first` to `last`, opening only the parts that hold them."""
        return pl.concat(self.blocks(table, first, last))

    def blocks(
        self, table: str, first: date, last: date, columns: list[str] | None = None
    ) -> Iterator[pl.DataFrame]:
        """As `read_dates`, a part at a time. There is always one, if only of no rows."""
        parts = self.tables[table].parts
        for part in [part for part in parts if part.overlaps(first, last)] or parts[:1]:
            rows = self.read_part(part, columns)
            whole = part.first and part.last and first <= part.first and part.last <= last
            if not whole or rows["timestamp"].has_nulls():
                rows = rows.filter(pl.col("timestamp").is_between(first, last))
            yield rows

    def read_part(self, part: Part, columns: list[str] | None = None) -> pl.DataFrame:
        return pl.read_parquet(self.folder / part.file, columns=columns, glob=False)

    def intact(self, part: Part) -> bool:
        return file_digest(self.folder / part.file) == part.checksum

    def write(self, /, **frames: pl.DataFrame) -> None:
        for table, part in self.write_block(0, frames).items():
            self.tables[table] = Table.of([part], ordered=True)

    def write_block(self, number: int, frames: Mapping[str, pl.DataFrame]) -> dict[str, Part]:
        """Write one part of each table. Workers do this, and `add_blocks` then records them."""
        return {table: self._write_part(table, number, frame) for table, frame in frames.items()}

    def add_blocks(self, blocks: Sequence[Mapping[str, Part]]) -> None:
        for table in blocks[0]:
            self.tables[table] = Table.of([block[table] for block in blocks])

    def write_file(self, name: str, data: bytes) -> None:
        (self.folder / name).write_bytes(data)
        self.files[name] = bytes_digest(data)

    def _write_part(self, table: str, number: int, frame: pl.DataFrame) -> Part:
        data = parquet_bytes(frame, compressed=False)
        file = f"{table}.{number:04d}.parquet"
        (self.folder / file).write_bytes(data)
        dated, hashes = frame.schema.get("timestamp") == pl.Date, row_hashes(frame)
        dates = frame["timestamp"] if dated else pl.Series(dtype=pl.Date)
        return Part(
            file=file,
            checksum=bytes_digest(data),
            columns={name: str(dtype) for name, dtype in frame.schema.items()},
            rows=frame.height,
            row_sum=int(hashes.sum()),
            order=value_digest([frame.columns, bytes_digest(hashes.data)]),
            first=dates.min(),
            last=dates.max(),
        )


def parquet_bytes(frame: pl.DataFrame, *, compressed: bool = True) -> memoryview:
    """Encoding in memory lets a full disk surface as Python's own OSError."""
    buffer = io.BytesIO()
    frame.write_parquet(
        buffer, compression="zstd" if compressed else "uncompressed", statistics=compressed
    )
    return buffer.getbuffer()


class StoredTables(Mapping[str, pl.DataFrame]):
    """Tables by name, each read from its entry when it is first used."""

    def __init__(self, holders: Mapping[str, Entry]) -> None:
        self._holders = {table: entry for table, entry in holders.items() if table in entry.tables}
        self._frames: dict[str, pl.DataFrame] = {}

    def __getitem__(self, table: str) -> pl.DataFrame:
        if table not in self._frames:
            self._frames[table] = self._holders[table].read(table)
        return self._frames[table]

    def __contains__(self, table: object) -> bool:
        return table in self._holders

    def __iter__(self) -> Iterator[str]:
        return iter(self._holders)

    def __len__(self) -> int:
        return len(self._holders)

    def digests(self) -> dict[str, str]:
        return {table: entry.tables[table].digest for table, entry in self._holders.items()}
