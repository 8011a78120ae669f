"""A table as CSV or LaTeX in which users' names stay text."""

import re
from typing import Any

import polars as pl

from panelgrove.panel.frames import Frame, to_polars

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"  # noqa: RUF001
_LATEX = {
    **{mark: "\\" + mark for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "²": "$^2$",
}


def to_csv(table: Frame) -> str:
    """CSV in which text that a spreadsheet would run as a formula follows an apostrophe.

    Args:
        table: A Polars or pandas frame.

    Example:
        >>> print(to_csv(pl.DataFrame({"feature": ["=1+1"]})), end="")
        "feature"
        "'=1+1"
    """
    frame = to_polars(table).cast({pl.Categorical: pl.String})
    frame = frame.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'${1}"))
    frame = frame.rename(lambda name: re.sub(_FORMULA, r"'\1", name))
    return frame.write_csv(quote_style="non_numeric")


def to_latex(table: Frame, digits: int = 4) -> str:
    """A `tabular` that needs no package.

    Args:
        table: A Polars or pandas frame.
        digits: The decimals of a number. A column called `t`, or ending in `_t`, has two.
    """
    frame = to_polars(table).fill_nan(None)
    places = [2 if name == "t" or name.endswith("_t") else digits for name in frame.columns]
    aligned = "".join("r" if kind.is_numeric() else "l" for kind in frame.dtypes)
    header, *rows = (
        " & ".join(map(_cell, row, places)) + r" \\" for row in [frame.columns, *frame.rows()]
    )
    rule = r"\hline"
    lines = [rf"\begin{{tabular}}{{{aligned}}}", rule, header, rule, *rows, rule, r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"${value:z.{digits}f}$"
    return "" if value is None else latex_text(str(value))


def latex_text(text: str) -> str:
    """Text that LaTeX prints as it is, on one line."""
    return "".join(_LATEX.get(mark, mark) for mark in " ".join(text.split()) if mark.isprintable())
