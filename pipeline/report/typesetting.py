"""A table as journals set it, in LaTeX, Excel and HTML. Users' names stay text in each."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from html import escape
from io import BytesIO
from typing import NamedTuple

from panelgrove.report.exports import latex_text

_NARROW = 7
"""More columns than this are set smaller, so that they fit a page."""


class Number(NamedTuple):
    """A cell, which is empty if it has no value."""

    value: float | None
    digits: int
    bracketed: bool = False

    def __str__(self) -> str:
        text = "" if self.value is None else f"{self.value:z,.{self.digits}f}"
        return f"({text})" if text and self.bracketed else text

    @property
    def excel_format(self) -> str:
        digits = "#,##0" + "." * (self.digits > 0) + "0" * self.digits
        return f"({digits});(-{digits})" if self.bracketed else f"{digits}_)"


Line = Sequence[str | Number] | str | None
"""A row of cells, the heading of a panel, or a rule."""


class Layout(NamedTuple):
    """One table. Those of one `kind` share a sheet of the workbook."""

    kind: str
    title: str
    header: list[str]
    lines: list[Line]
    note: str


def as_latex(layouts: Sequence[Layout]) -> str:
    return "\n".join("\n".join(_latex(layout)) + "\n" for layout in layouts)


def _latex(layout: Layout) -> Iterator[str]:
    width, rule = len(layout.header), r"\noalign{\smallskip}\hline\noalign{\smallskip}"
    size = r"\small" if width <= _NARROW else r"\scriptsize"
    yield r"\begin{table}[htbp]"
    yield rf"\caption{{{latex_text(layout.title)}}}"
    yield rf"{{\footnotesize\noindent {latex_text(layout.note)}\par}}"
    yield rf"\centering{size}\setlength{{\tabcolsep}}{{1pt}}"
    yield r"\begin{tabular*}{\linewidth}{@{\extracolsep{\fill}}l" + "r" * (width - 1) + "@{}}"
    for line in (None, layout.header, None, *layout.lines, None):
        if line is None:
            yield rule
        elif isinstance(line, str):
            heading = rf"\multicolumn{{{width}}}{{@{{}}l}}{{\textit{{{latex_text(line)}}}}}"
            yield rf"\noalign{{\smallskip}}{heading} \\[2pt]"
        else:
            yield " & ".join(map(_latex_cell, line)) + r" \\"
    yield r"\end{tabular*}"
    yield r"\end{table}"


def _latex_cell(cell: str | Number) -> str:
    if isinstance(cell, str) or cell.value is None:
        return latex_text(str(cell))
    # The phantom keeps a number's decimal point above that of the t in parentheses.
    return f"${cell}$".replace(",", "{,}") + r"\phantom{)}" * (not cell.bracketed)


def as_html(layouts: Sequence[Layout]) -> str:
    parts = []
    for _, title, header, lines, note in layouts:
        parts.append(f"<p><b>{escape(title)}</b><br>{escape(note)}</p><table>")
        for line in filter(None, (header, *lines)):
            tag = "th" if line is header or isinstance(line, str) else "td"
            cells = [line] if isinstance(line, str) else line
            parts += ["<tr>", *(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells), "</tr>"]
        parts.append("</table>")
    return "".join(parts)


def as_excel(layouts: Sequence[Layout]) -> bytes:
    """Numbers keep all their digits, and the cell's format rounds them."""
    from xlsxwriter import Workbook

    content, next_row = BytesIO(), dict[str, int]()
    with Workbook(content, {"in_memory": True}) as book:
        # With a fixed date, the same tables give the same file.
        book.set_properties({"created": datetime(2000, 1, 1)})
        style = book.add_format
        for kind, title, header, lines, note in layouts:
            sheet = book.get_worksheet_by_name(kind) or book.add_worksheet(kind)
            sheet.hide_gridlines(2)
            sheet.set_column(0, 0, 28)
            sheet.set_column(1, len(header) - 1, 12)
            row, ruled = next_row.get(kind, 0), False
            sheet.write_string(row, 0, title, style({"bold": True}))
            wrapped = style({"text_wrap": True, "valign": "top", "font_size": 9})
            last = max(len(header), _NARROW) - 1
            sheet.merge_range(row + 1, 0, row + 1, last, "", wrapped)
            sheet.write_string(row + 1, 0, note, wrapped)
            sheet.set_row(row + 1, 13 * (len(note) // 110 + 1))
            row += 2
            for line in (None, header, None, *lines, None, [""]):
                if line is None:
                    ruled = True
                    continue
                cells = [line] if isinstance(line, str) else list(line)
                for column, cell in enumerate(cells + [""] * (len(header) - len(cells))):
                    form = {"top": int(ruled), "italic": isinstance(line, str)}
                    if isinstance(cell, Number) and cell.value is not None:
                        numeric = style(form | {"num_format": cell.excel_format})
                        sheet.write_number(row, column, cell.value, numeric)
                    else:
                        write = sheet.write_string if str(cell) else sheet.write_blank
                        align = "right" if column else "left"
                        write(row, column, str(cell), style(form | {"align": align}))
                row, ruled = row + 1, False
            next_row[kind] = row + 1
    return content.getvalue()
