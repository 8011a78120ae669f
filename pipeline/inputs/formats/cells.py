"""Reading cells as numbers and as identifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

NUMBER_LIKE = r"^[-+(\u2212]?[$€£]?[\d.,'\s]*\d[.,]?([eE][-+]?\d+)?\s?[-%)]?$"
"""A cell that was meant as a number, whether or not it can be read as one."""

_MISSING = [
    *("", ".", "-", "--", "\u2013", "\u2014", "na", "n/a", "n.a.", "nan", "null", "none", "<na>"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#na", "n.m."),
]
# Excel's and Bloomberg's "#N/A Field Not Applicable", and Datastream's "$$ER: E100".
_VENDORS_ERROR = r"^(#n/a|\$\$er)"
_POWERS = {"%": -2, "bp": -4, "bps": -4, "x": 0, "k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9, "t": 12}
_UNIT = rf"\s?({'|'.join(_POWERS)})$"
_CURRENCY = r"\s*[$€£¥]\s*"
_STATA_MISSING = [f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
# A number that shows which mark parts thousands, by whether decimals follow a comma.
_CLEAR_THOUSANDS = {
    False: r"^[-+]?\d{1,3}(,\d{3})+(\.\d+|,\d{3})$",
    True: r"^[-+]?\d{1,3}(\.\d{3})+(,\d+|\.\d{3})$",
}
_UNTIDY = r"^$|^\s|\s$|^[-+]?[0-9].*[.,'\s]"
"""Any identifier that tidying could change."""
_TRUTH = {"true": "1", "false": "0"}
_MANY_CELLS = 20_000


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def is_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)


@dataclass(frozen=True)
class NumberStyle:
    """How a file writes its numbers, and its codes for a missing one."""

    missing: Sequence[str]
    decimal_comma: bool
    thousands: str | None
    in_percent: bool = False
    """The column is in percent, so a percent sign changes nothing."""

    def read(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The cells as Float64 with null for missing, and the cells that are neither."""
        unparsed = pl.Series(dtype=pl.String)
        if is_number(cells.dtype):
            values = cells.cast(pl.Float64)
        else:
            values, unparsed = self._parse(cells.cast(pl.String))
        codes = self._codes.astype(np.float32) if cells.dtype == pl.Float32 else self._codes
        if cells.dtype.is_float():
            # One quick scan shows that most columns have no NaN and lie above every code.
            plain = cells.n_chunks() == 1 and not cells.has_nulls()
            lowest: Any = cells.to_numpy().min(initial=np.inf) if plain else cells.nan_min()
            if lowest is None or lowest > codes.max(initial=-np.inf):
                return values, unparsed
        missing = values.is_nan()
        for code in codes:
            missing |= values == float(code)
        return (values.set(missing, None) if missing.any() else values), unparsed

    @cached_property
    def _codes(self) -> np.ndarray:
        codes = pl.Series(self.missing, dtype=pl.String).cast(pl.Float64, strict=False)
        return codes.drop_nulls().to_numpy()

    def _parse(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        if not self.decimal_comma and self.thousands is None:
            values = cells.cast(pl.Float64, strict=False)
            if values.null_count() == cells.null_count():
                return values, cells.clear()
            unread = (values.is_null() & cells.is_not_null()).arg_true()
            repaired, unparsed = self._parse_repeated(cells.gather(unread))
            return values.scatter(unread, repaired), unparsed
        return self._parse_repeated(cells)

    def _parse_repeated(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """As `_parse_untidy`. Tickers and words for no value recur, so each is read once."""
        if len(cells) < _MANY_CELLS or 2 * cells.head(_MANY_CELLS).n_unique() > _MANY_CELLS:
            return self._parse_untidy(cells)
        cells = cells.str.strip_chars()
        distinct = cells.unique()
        values, unparsed = self._parse_untidy(distinct)
        return cells.replace_strict(distinct, values), cells.filter(cells.is_in(unparsed.implode()))

    def _parse_untidy(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        cells = cells.str.strip_chars()
        missing = missing_words(cells, self.missing)
        text = cells.str.to_lowercase().replace(_TRUTH).str.replace("\u2212", "-", literal=True)
        values = self._digits(text).set(missing, None)
        if len(unread := (values.is_null() & ~missing).arg_true()):
            values.scatter(unread, self._formatted(text.gather(unread)))
        return values, cells.filter(values.is_null() & ~missing)

    def _digits(self, text: pl.Series) -> pl.Series:
        thousands = self.thousands
        if thousands is None and text.str.contains(_CLEAR_THOUSANDS[self.decimal_comma]).any():
            thousands = "." if self.decimal_comma else ","
        # Spaces and apostrophes can be no decimal mark.
        text = _ungrouped(text, rf"[\s'{thousands or ''}]")
        if self.decimal_comma:
            # Swapping the marks leaves a point unreadable, for it may separate thousands.
            text = text.str.replace_many([",", "."], [".", ","])
        return text.cast(pl.Float64, strict=False)

    def _formatted(self, text: pl.Series) -> pl.Series:
        """Numbers with a currency or a unit, or negative as accountants write it."""
        text = text.str.replace(rf"^{_CURRENCY}-$", "0").str.replace(_CURRENCY, "")
        text = text.str.replace(r"^\(\s*([^()]*?)\s*\)(%?)$", "-$1$2")
        text = text.str.replace(r"^([\d.,]+)-$", "-$1")
        unit = text.str.extract(_UNIT).replace_strict(_POWERS, default=0, return_dtype=pl.Int32)
        power = (unit + (unit < 0).cast(pl.Int32) * 2 * self.in_percent).to_numpy()
        values = self._digits(text.str.replace(_UNIT, ""))
        return values * 10.0 ** np.maximum(power, 0) / 10.0 ** np.maximum(-power, 0)


def _ungrouped(text: pl.Series, mark: str, ending: str = r"(\D\d*)?") -> pl.Series:
    """The text without `mark`, in the cells where it stands between groups of three digits."""
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+{ending}$").fill_null(False)
    return text.str.replace_all(mark, "").zip_with(grouped, text) if grouped.any() else text


def identifiers(cells: pl.Series) -> pl.Series:
    """Firms or sectors as text. Leading zeros stay, and 10001.0 and 10,001 are 10001."""
    return distinct_identifiers(cells)[0]


def distinct_identifiers(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The `identifiers`, and each of them once."""
    if cells.dtype.is_integer():
        return cells.cast(pl.String), cells.unique().drop_nulls().cast(pl.String)
    text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
    typed = text.unique().drop_nulls()
    if not typed.str.contains(_UNTIDY).any():
        return text, typed
    tidy = typed.str.strip_chars()
    # A spreadsheet that groups thousands does so in a numbered firm too.
    points = is_text(cells.dtype) and tidy.str.contains(r"^[1-9]\d{0,2}(\.\d{3})*$").all()
    tidy = _ungrouped(tidy, r"\." if points else r"[,'\s]", ending="")
    tidy = tidy.str.replace(r"^(\d+)\.0+$", "$1").replace("", None)
    if tidy.equals(typed):
        return text, typed
    return text.replace_strict(typed, tidy), tidy.unique().drop_nulls()


def missing_words(names: pl.Series, codes: Sequence[str] = ()) -> pl.Series:
    """Which of these stripped texts stand for no value."""
    words = [*_MISSING, *_STATA_MISSING, *(code.strip().lower() for code in codes)]
    lower = names.str.to_lowercase()
    return (lower.is_in(words) | lower.str.contains(_VENDORS_ERROR)).fill_null(True)
