"""Runs the scripts of examples/ cell by cell, and writes each with its output as a page."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path

import polars as pl

DOCS = Path(__file__).parent
SCRIPTS = [
    path
    for path in sorted((DOCS.parent / "examples").glob("*.py"))
    if path.read_text(encoding="utf-8").startswith("# %%")
]
TABLES = {
    "tbl_formatting": "NOTHING",
    "tbl_hide_column_data_types": True,
    "tbl_hide_dataframe_shape": True,
    "tbl_cell_numeric_alignment": "RIGHT",
    "tbl_rows": 20,
    "tbl_cols": 12,
    "tbl_width_chars": 200,
    "float_precision": 3,
}


def page_of(script):
    return DOCS / "examples" / f"{script.stem}.md"


def page(script):
    namespace, parts = {"__name__": "example"}, []
    cells = re.split(r"^# %%(.*)\n", script.read_text(encoding="utf-8"), flags=re.MULTILINE)
    for kind, cell in zip(cells[1::2], cells[2::2], strict=True):
        if kind:
            parts.append(re.sub(r"^# ?", "", cell, flags=re.MULTILINE).strip())
            continue
        with pl.Config(**TABLES), redirect_stdout(io.StringIO()) as output:
            exec(compile(cell, script.name, "exec"), namespace)
        parts.append(f"```py\n{cell.strip()}\n```")
        if printed := "\n".join(line.rstrip() for line in output.getvalue().splitlines()):
            parts.append(f"```text\n{printed}\n```")
    source = f"This page is [examples/{script.name}](../../examples/{script.name}) with its output."
    return "\n\n".join([*parts, source]) + "\n"


if __name__ == "__main__":
    for each in SCRIPTS:
        page_of(each).write_text(page(each), encoding="utf-8")
