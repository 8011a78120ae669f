"""Where a text file's table ends: before closing lines of text, or before a further table."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from panelgrove.inputs.formats.header import is_data

_PROSE = re.compile(r"[^\W\d_]{2}.*[ :]|\(?\d[\d,]* (rows|records|obs)", re.IGNORECASE)


class TableEnd:
    """Passes on a table's rows. Text between two of its rows stays, for the parser to refuse."""

    def __init__(self, names: Sequence[str], separator: str) -> None:
        self._names, self._separator = [name for name in names if name], separator
        self._width = len(names)
        mark = re.escape(separator)
        # Nearly every row has a cell that begins with a digit, and needs no closer look.
        plain = rf'\d\d\d\d[-/\d]|[^\n]*?{mark}(?:[-"]?\d| *-?\d*\.\d)'
        self._doubtful = re.compile(rf"\n(?!{plain})[^\n]*")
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
        for found in self._doubtful.finditer(chunk):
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
        headed = headed and len(names) == len(self._cells(row))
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
