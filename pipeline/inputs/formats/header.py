"""Finding the column names and the first data row among the top rows of a sheet or text file."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from panelgrove.inputs.formats.cells import NUMBER_LIKE

TOP_ROWS = 100

_DATE_LIKE = re.compile(r"\d+[-/. ]?\w+[-/. ]?\d\d|[A-Za-z]{3,9}\W+(\d\d?\W+)?\d{4}$")


@dataclass(frozen=True)
class Header:
    """A table's column names, and the row at which its data begin."""

    names: list[str]
    """A name for each cell of a data row. A column that holds nothing of use has none."""
    first_data_row: int
    fit: tuple[int, int]
    """How many of the wanted names it has, and how many names in all."""


def is_data(row: Sequence[str]) -> bool:
    """Data has a number or a date, unlike a row of labels or units."""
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

    def rank(position: int) -> tuple[int, int]:
        found, names = fit(rows[position])
        return found, names + (rows[position][:1] == [""] and names > 0)

    if len(rows) < (header_row or 1):
        return Header([], 0, (0, 0))
    at = header_row - 1 if header_row else max(range(len(rows)), key=rank)
    if not header_row and at > 0 and any(rows[at][:1]) and not any(rows[at][1:]):
        at = max(reversed(range(at)), key=lambda above: fit(rows[above][1:]))
    first = next((i for i in range(at + 1, len(rows)) if is_data(rows[i])), len(rows))
    names = list(rows[at])
    # Under stacked headers, as yfinance saves them, pandas gives the index's name a row of its own.
    for row in rows[at + 1 : first]:
        if names and fit(row) == fit(row[:1]) == (1, 1):
            names[0] = row[0]
    return Header(_fit_to_data(names, rows[first:]), first, fit(names))


def _fit_to_data(names: list[str], data: Sequence[Sequence[str]]) -> list[str]:
    data = [row for row in data if any(row)]
    if data and all(len(row) == len(names) + 1 for row in data):
        # Either each row ends with a separator, or R has left its row names without a header.
        names = ["", *names] if any(row[-1] for row in data) else [*names, ""]
    for position in range(1, len(names)):
        if not names[position] and any(any(row[position : position + 1]) for row in data):
            names[position] = f"column_{position + 1}"
    return names
