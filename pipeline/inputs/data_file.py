"""A data file, whatever its format, read by column name with errors that name the remedy."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import get_close_matches
from pathlib import Path

import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.formats.cells import (
    NUMBER_LIKE,
    NumberStyle,
    distinct_identifiers,
    identifiers,
    is_number,
    is_text,
    missing_words,
)
from panelgrove.inputs.formats.contents import DAMAGE, Contents
from panelgrove.inputs.formats.dates import Precision, read_dates
from panelgrove.inputs.formats.opening import open_contents
from panelgrove.inputs.names import find
from panelgrove.panel.periods import period_end
from panelgrove.panel.zones import on_local_days
from panelgrove.study.data import Frequency
from panelgrove.study.files import FileSettings

BATCH_CELLS = 8_000_000

_ROW_INDEX = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.1")
# A column of text in which more than this share is numbers is a numeric column gone wrong.
_NUMERIC_SHARE = 0.1
_AT_ONCE = 50
# How vendors write the end of what has not ended.
_NO_END = r"(?i)^(9999|2999|3000)\D?\d\d\D?\d\d|\D(9999|2999|3000)$|^(e|present|current|now)$"
FINE_ENOUGH: dict[Precision, tuple[Frequency, ...]] = {
    "day": ("daily", "weekly", "monthly", "quarterly", "annual"),
    "month": ("monthly", "quarterly", "annual"),
    "quarter": ("quarterly", "annual"),
    "year": ("annual",),
}


class DataFile:
    """The file that the study's `section` describes. `wanted` are names that mark its header."""

    def __init__(
        self,
        path: Path,
        settings: FileSettings,
        section: str,
        wanted: Collection[str | None],
        contents: Contents | None = None,
    ) -> None:
        self.path, self.settings, self.section = path, settings, section
        with self._as_input_errors():
            self._contents = contents or open_contents(
                path, settings, section, [name for name in wanted if name]
            )
        self._rows_read = 0
        self._tidy_sectors: set[str | None] = {None}
        """The sectors that an earlier batch showed to need no tidying."""
        self.folder_columns = self._contents.folder_columns
        names = [name.strip() for name in self._contents.names]
        self.columns = [name for name in dict.fromkeys(names) if not _ROW_INDEX.fullmatch(name)]
        """The named columns, which leaves out a row index saved by pandas or R."""
        self.row_index = next((name for name in names if _ROW_INDEX.fullmatch(name)), None)
        self._positions = {name: at for at, name in reversed(list(enumerate(names)))}
        if not self.columns:
            raise InputError(f"{path} is empty. Export it again, or check {section}.path.")
        for name, count in Counter(names).items():
            if count > 1 and name in self.columns:
                self._require_copies(name, [at for at, other in enumerate(names) if other == name])

    def _require_copies(self, name: str, positions: list[int]) -> None:
        """Refuse a repeated column whose copies differ. A merge can leave equal ones."""
        with self._as_input_errors():
            batches = self._contents.batches(positions, BATCH_CELLS // len(positions))
            same = all(first.equals(other) for first, *others in batches for other in others)
        if not same:
            raise InputError(
                f"{self.path} has more than one column called '{name}', and they differ. Rename "
                f"one, or set {self.section}.header_row if that row is not the header."
            )
        self.remarks.append(f"read the repeated column {name!r} once.")

    @property
    def remarks(self) -> list[str]:
        """What reading has left out or converted so far. A reader adds its own to this list."""
        return self._contents.notes

    def notes(self) -> list[str]:
        """The remarks as sentences that name the file."""
        return file_notes(self.path, self.remarks)

    @contextmanager
    def _as_input_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except DAMAGE as error:
            cause = " ".join(str(error).split())[:300]
            remedy = "Check that the file is whole and of the kind that its suffix says."
            if isinstance(error, UnicodeError):
                cause = f"it is not {self.settings.encoding} text"
                remedy = (
                    f"Set {self.section}.encoding, or give init --encoding, such as cp1252 or "
                    "utf-16."
                )
            elif "columns, got" in cause:
                remedy = f"Fix or remove that row, or set {self.section}.separator."
            raise InputError(f"Cannot read {self.path}: {cause}. {remedy}") from error

    def find(self, name: str) -> str | None:
        """The column called `name`, in any letter case if just one fits."""
        return find(name, self.columns)

    def column(self, name: str, setting: str) -> str:
        """The column that `setting` names."""
        if (found := self.find(name)) is not None:
            return found
        by_fold = {column.casefold(): column for column in self.columns}
        if nearest := get_close_matches(name.casefold(), by_fold, n=1):
            hint = f"Did you mean '{by_fold[nearest[0]]}'?"
        else:
            hint = f"Its columns are {_quoted_few(self.columns, 12)}."
            if remedy := self._contents.header_remedy:
                hint += f" If those are not its names, set {remedy}."
        raise InputError(f"{self.path} has no column '{name}' ({setting}). {hint}")

    def date_column(self, name: str) -> str:
        """The date column of a file with a row per date, which pandas may have left unnamed."""
        if self.find(name) is None and self.row_index is not None:
            return self.row_index
        return self.column(name, f"{self.section}.date")

    def dtype(self, column: str) -> pl.DataType:
        return self._contents.dtypes[self._positions[column]]

    def batches(
        self, columns: Sequence[str], cells: int = BATCH_CELLS
    ) -> Iterator[list[pl.Series]]:
        """These columns as they are stored, in the file's order, about `cells` at a time."""
        positions = [self._positions[column] for column in columns]
        with self._as_input_errors():
            yield from self._contents.batches(positions, max(1_000, cells // len(columns)))

    def read(self, columns: Sequence[str]) -> list[pl.Series]:
        """These columns whole, as they are stored."""
        names = [str(position) for position in range(len(columns))]
        frames = [pl.DataFrame(dict(zip(names, b, strict=True))) for b in self.batches(columns)]
        if not (rows := sum(map(len, frames))):
            raise InputError(f"{self.path} has column names but no rows. Export it again.")
        self._rows_read = self._rows_read or rows
        if rows != self._rows_read:
            raise InputError(f"{self.path} changed while it was being read. Run again.")
        with self._as_input_errors():
            return pl.concat(frames, how="vertical_relaxed", rechunk=True).get_columns()

    def style(self, more_missing: Sequence[str] = ()) -> NumberStyle:
        settings = self.settings
        comma = settings.decimal_comma
        comma = self._contents.decimal_comma if comma is None else comma
        return NumberStyle([*settings.missing, *more_missing], comma, settings.thousands)

    def numbers(
        self, column: str, cells: pl.Series, style: NumberStyle, otherwise: str = ""
    ) -> pl.Series:
        """The cells of `column` as Float64. One that is neither number nor missing is refused."""
        if not is_number(cells.dtype) and not is_text(cells.dtype):
            raise InputError(
                f"{self.path}: column '{column}' holds {cells.dtype}, not numbers. Name another "
                "column."
            )
        values, unparsed = style.read(cells)
        if unparsed.is_empty():
            return values
        remedy = f"Fix them, or list them in {self.section}.missing if they stand for no value."
        if unparsed.str.contains(r"^-?\d+([.,'\s]\d+)+$").any():
            remedy = f"Set {self.section}.decimal_comma or {self.section}.thousands to match."
        raise InputError(
            f"{self.path}: column '{column}' has cells that are not numbers, such as "
            f"{_quoted_few(unparsed.unique().sort().to_list(), 3)}. {remedy} {otherwise}".strip()
        )

    def firms(self, column: str, cells: pl.Series) -> pl.Series:
        """The whole of `column` as firms. Among numbers NA is no firm, but it is also a ticker."""
        firms, distinct = self._identifiers(column, cells)
        words = missing_words(distinct)
        if words.any() and not words.all() and distinct.filter(~words).str.contains(r"^\d+$").all():
            return firms.replace(distinct.filter(words), None)
        return firms

    def sectors(self, column: str, cells: pl.Series) -> pl.Series:
        """The cells of `column` as sectors."""
        if cells.dtype == pl.String and self._tidy_sectors.issuperset(cells.unique()):
            return cells
        sectors, distinct = self._identifiers(column, cells)
        words = distinct.filter(missing_words(distinct, self.settings.missing))
        if cells.dtype == pl.String and words.is_empty() and sectors.equals(cells):
            self._tidy_sectors.update(distinct)
        return sectors.replace(words, None) if len(words) else sectors

    def _identifiers(self, column: str, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        if cells.dtype.is_nested():
            raise InputError(
                f"{self.path}: column '{column}' holds {cells.dtype}, not names or numbers. Name "
                "another column."
            )
        with self._as_input_errors():
            return distinct_identifiers(cells)

    def numeric(self, columns: Sequence[str]) -> list[str]:
        """Those of `columns` that are meant as numbers. Only text has to be read to tell."""
        text = [column for column in columns if is_text(self.dtype(column))]
        numbers, words, style = Counter[str](), Counter[str](), self.style()
        for batch in self.batches(text) if text else ():
            for start in range(0, len(text), _AT_ONCE):
                group = slice(start, start + _AT_ONCE)
                # Each reading has a fixed cost, which thousands of short columns would multiply.
                if len(text) > _AT_ONCE and style.read(_stacked_text(batch[group]))[1].is_empty():
                    numbers.update(
                        dict(zip(text[group], map(pl.Series.count, batch[group]), strict=True))
                    )
                    continue
                for column, cells in zip(text[group], batch[group], strict=True):
                    values, unparsed = style.read(cells)
                    malformed = int(unparsed.str.contains(NUMBER_LIKE).sum())
                    numbers[column] += values.count() + malformed
                    words[column] += len(unparsed) - malformed
        worded = {c for c in text if numbers[c] < _NUMERIC_SHARE * (numbers[c] + words[c])}
        kept = set(text) - worded
        return [column for column in columns if column in kept or is_number(self.dtype(column))]

    def typed_dates(self, column: str, cells: pl.Series) -> tuple[pl.Series, Precision]:
        """The cells of `column` as dates, and how much of each was typed."""
        where = f"{self.path}: column '{column or 'index'}' ({self.section}.date)"
        with self._as_input_errors():
            return read_dates(cells, self.settings, where, self.section)

    def any_dates(self, column: str, cells: pl.Series) -> tuple[pl.Series, Precision]:
        """As `typed_dates`, for a further column, which may have blanks and a form of its own."""
        if not cells.dtype.is_temporal():
            cells = self.sectors(column, cells)
            cells = cells.set(cells.str.contains(_NO_END), None)
        where = f"{self.path}: column '{column}'"
        with suppress(InputError), self._as_input_errors():
            return read_dates(cells, self.settings, where, self.section)
        unformatted = self.settings.model_copy(update={"date_format": None})
        with self._as_input_errors():
            return read_dates(cells, unformatted, where, self.section)

    def dates(
        self, column: str, cells: pl.Series, frequency: Frequency, finer: bool = False
    ) -> pl.DataFrame:
        """`timestamp`, the period's last day, and `stated`, the day as typed if there is one.

        A date without a day is stated at the end of the period, or with `finer` at its own end.
        """
        if frequency == "daily":
            where = f"{self.path}: column '{column or 'index'}'"
            cells = on_local_days(cells, self.settings.timezone, where, self.section)
        dates, precision = self.typed_dates(column, cells)
        if frequency not in FINE_ENOUGH[precision]:
            raise InputError(
                f"{self.path}: column '{column}' gives only the {precision}, as in "
                f"'{cells.drop_nulls()[0]}', but the data should be {frequency}. Give full dates, "
                "or check panel.frequency."
            )
        ends = period_end(dates, frequency)
        if precision != "day":
            dates = period_end(dates, FINE_ENOUGH[precision][0]) if finer else ends
        return pl.DataFrame({"timestamp": ends, "stated": dates})


def file_notes(path: Path, remarks: Sequence[str]) -> list[str]:
    """Each distinct remark as a sentence that names the file."""
    return [f"{path.name}: {remark}" for remark in dict.fromkeys(remarks)]


def _stacked_text(columns: Sequence[pl.Series]) -> pl.Series:
    return pl.concat([cells.cast(pl.String) for cells in columns])


def _quoted_few(texts: Sequence[str], count: int) -> str:
    shown = ", ".join(repr(text[:60]) for text in texts[:count])
    return f"{shown}, ..." if len(texts) > count else shown


def read_wide(
    data_file: DataFile, date: str, frequency: Frequency, style: NumberStyle
) -> pl.DataFrame:
    """A file with a column per firm, as timestamp, stated, symbol and value for every cell."""
    date = data_file.date_column(date)
    firms = [column for column in data_file.columns if column != date]
    if not firms:
        raise InputError(
            f"{data_file.path} has no column beside its dates. Give it one for each firm."
        )
    cells, *columns = data_file.read([date, *firms])
    dates = data_file.dates(date, cells, frequency, finer=True)
    hint = f"With {data_file.section}.layout: wide, every column but the date is a firm."
    values = []
    if all(is_text(column.dtype) for column in columns):
        together, unparsed = style.read(_stacked_text(columns))
        values = [together] * unparsed.is_empty()
    values = values or [
        data_file.numbers(f, c, style, hint).alias("") for f, c in zip(firms, columns, strict=True)
    ]
    firm = pl.int_range(len(firms) * len(dates), eager=True) // len(dates)
    return pl.concat([dates] * len(firms), rechunk=True).with_columns(
        symbol=identifiers(pl.Series(firms)).gather(firm), value=pl.concat(values, rechunk=True)
    )
