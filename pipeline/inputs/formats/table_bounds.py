"""Where the table in a sheet or text file begins and ends: its header, and any text below it."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from panelgrove.inputs.formats.cells import NUMBER_LIKE

TOP_ROWS = 100

_DATE_LIKE = re.compile(r"\d+[-/. ]?\w+[-/. ]?\d\d|[A-Za-z]{3,9}\W+(\d\d?\W+)?\d{4}$")
_PROSE = re.compile(r"[^\W\d_]{2}.*[ :]|\(?\d[\d,]* (rows|records|obs)", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """A table's column names, and the row at which its data begin."""

    names: list[str]
    """A name for each cell of a data row. A column that holds nothing of use has none."""
    first_data_row: int
    fit: tuple[int, bool, int]
    """How many wanted names it has, whether it heads an unnamed index, and its count of names."""


def is_data(row: Sequence[str]) -> bool:
    """Whether the row has a number or a date, unlike one of labels or units."""
    return any(re.match(NUMBER_LIKE, cell) or _DATE_LIKE.match(cell) for cell in row)


def find_header(
    top: Sequence[Sequence[str]], wanted: Collection[str], header_row: int | None
) -> Header:
    """The header is the first row with the most `wanted` names, unless `header_row` says."""
    rows = [[cell.strip() for cell in row] for row in top]
    folded = {name.strip().casefold() for name in wanted}

    def fit(row: Sequence[str]) -> tuple[int, int]:
        cells = {cell.casefold() for cell in row if cell}
        return len(cells & folded), len(cells)

    indexed = _above_unnamed_index(rows)

    def rank(position: int) -> tuple[int, bool, int]:
        found, names = fit(rows[position])
        return found, position == indexed, names + (rows[position][:1] == [""] and names > 0)

    if len(rows) < (header_row or 1):
        return Header([], 0, (0, False, 0))
    at = header_row - 1 if header_row else max(range(len(rows)), key=rank)
    if not header_row and at > 0 and any(rows[at][:1]) and not any(rows[at][1:]):
        at = max(reversed(range(at)), key=lambda above: fit(rows[above][1:]))
    first = next((i for i in range(at + 1, len(rows)) if is_data(rows[i])), len(rows))
    names = list(rows[at])
    # Under stacked headers, as yfinance saves them, pandas gives the index's name a row of its own.
    for row in rows[at + 1 : first]:
        if names and fit(row) == fit(row[:1]) == (1, 1):
            names[0] = row[0]
    found, count = fit(names)
    return Header(_fit_to_data(names, rows[first:]), first, (found, at == indexed, count))


def _above_unnamed_index(rows: Sequence[Sequence[str]]) -> int | None:
    """A lone header with an empty first cell, just above the first date, as French's files have.

    The prose above it may hold more commas than it does.
    """
    first = next((at for at, row in enumerate(rows) if is_data(row[:1])), 0)
    at = next((at for at in reversed(range(first)) if any(rows[at])), None)
    if at is None or rows[at][0] or (at and any(rows[at - 1][1:])):
        return None
    return at


def _fit_to_data(names: list[str], data: Sequence[Sequence[str]]) -> list[str]:
    data = [row for row in data if any(row)]
    if data and all(len(row) == len(names) + 1 for row in data):
        # Either each row ends with a separator, or R has left its row names without a header.
        names = ["", *names] if any(row[-1] for row in data) else [*names, ""]
    for position in range(1, len(names)):
        if not names[position] and any(any(row[position : position + 1]) for row in data):
            names[position] = f"column_{position + 1}"
    return names


class TableEnd:
    """Passes on a table's rows. Text between two of its rows stays, for the parser to refuse."""

    def __init__(self, names: Sequence[str], separator: str) -> None:
        self._names, self._separator = [name for name in names if name], separator
        self._width = len(names)
        mark = re.escape(separator)
        # Nearly every row has a cell that begins with a digit, and needs no closer look.
        plain = rf'\d\d\d\d[-/\d]|[^\n]*?{mark}(?:[-"]?\d| *-?\d*\.\d)'
        self._maybe_text = re.compile(rf"\n(?!{plain})[^\n]*")
        self._blank = re.compile(rf'\n(?:[ \t{mark}]|"")*')
        self._text: list[str] = []
        self._after_blank = self._in_quotes = self._ended = False
        self._skipped = self._headers = 0

    def rows(self, chunks: Iterable[str]) -> Iterator[str]:
        """The table's part of each chunk. Every line in a chunk follows its line end."""
        for chunk in chunks:
            self._in_quotes = False
            if kept := "".join(self._kept(chunk)):
                yield kept

    def notes(self) -> list[str]:
        """What was left out, once every chunk has been read."""
        notes = [f"left out the header where it is repeated ({self._headers:,} in all)."]
        notes *= self._headers > 0
        if self._text:
            lines, first = len(self._text) + self._skipped, self._text[0].strip()[:40]
            count = f"{lines:,} line{'s' * (lines > 1)}"
            notes.append(f"left out {count} after the table, from {first!r} on.")
        return notes

    def _kept(self, chunk: str) -> Iterator[str]:
        done = 0
        for found in self._maybe_text.finditer(chunk):
            if found.start() > done:
                yield self._data(chunk[done : found.start()])
            line, done = found.group(), found.end()
            if self._in_quotes and not self._ended:
                yield self._data(line)
            elif self._blank.fullmatch(line):
                self._after_blank = True
            elif self._ended or line.count('"') % 2 or not self._is_text(line):
                yield self._data(line)
            elif not self._text and self._is_header(line):
                self._headers += 1
            else:
                self._text.append(line)
        if done < len(chunk):
            yield self._data(chunk[done:])

    def _data(self, lines: str) -> str:
        self._ended = self._ended or (bool(self._text) and self._starts_a_table(lines))
        if self._ended:
            self._skipped += lines.count("\n")
            return ""
        if '"' in lines and lines.count('"') % 2:
            self._in_quotes = not self._in_quotes
        held, self._text, self._after_blank = self._text, [], False
        return "".join([*held, lines])

    def _starts_a_table(self, lines: str) -> bool:
        """Whether the text that is held, and the row after it, are the top of another table."""
        row = lines[1:].partition("\n")[0]
        titled = sum(map(bool, self._cells(self._text[0]))) == 1
        names = self._cells(self._text[-1])
        headed = len(names) > 1 and all(names[1:]) and len(set(names)) == len(names)
        headed = (headed and len(names) == len(self._cells(row))) or self._is_header(self._text[-1])
        return self._is_header(row) or (headed and (titled or self._after_blank))

    def _cells(self, line: str) -> list[str]:
        cells = csv.reader([line.strip("\n")], delimiter=self._separator, skipinitialspace=True)
        return [cell.strip() for cell in next(cells)]

    def _is_header(self, line: str) -> bool:
        return [cell for cell in self._cells(line) if cell] == self._names

    def _is_text(self, line: str) -> bool:
        cells = self._cells(line)
        prose = _PROSE.match(cells[0]) and not is_data(cells[:1]) and len(cells) != self._width
        return bool(prose) or not is_data(cells)
