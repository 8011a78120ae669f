"""CSV that a spreadsheet opens without running anything in it."""

import polars as pl

_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"  # noqa: RUF001


def spreadsheet_csv(table: pl.DataFrame) -> bytes:
    """Text that could start a formula gets an apostrophe, and all text is quoted."""
    text = pl.col(pl.String).str.replace(_FORMULA, "'${1}")
    # Without the byte-order mark, Excel reads the file in the machine's own encoding.
    return table.with_columns(text).write_csv(quote_style="non_numeric").encode("utf-8-sig")
