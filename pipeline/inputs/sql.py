"""A user's SQL expression, read as it was meant or refused.

Polars reads `2000-01-31` as a subtraction and `2 < x < 5` as true, puts NaN above every number,
and compares a date with a number. So the text is restated before Polars sees it.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import pairwise

import polars as pl

from panelgrove.errors import InputError, first_line

_YEAR = r"(?:1[7-9]|2[0-2])\d\d"
_DAY = rf"{_YEAR}(?:-\d\d?-|/\d\d?/|\.\d\d?\.)\d\d?"
_UNCLEAR_DAY = rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d|{_YEAR}-[01]\d"
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|(?:'[^']*')+|(?:"[^"]*")+|`[^`]*`"""
    rf"|(?:{_DAY}|{_UNCLEAR_DAY})\b|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\w*|\w+"
    r"|<=>|[<>=!]=|<>|::|\|\||&&|\^@|!?~~?\*?|\S",
    re.DOTALL,
)
_COMPARISONS = ("<", "<=", ">", ">=", "=", "==", "<>", "!=")
_LOGIC = ("and", "or", "not")
_CLAUSES = (*_LOGIC, ",", "when", "then", "else", "where")
_KEYWORDS = (*_CLAUSES, "case", "in", "between", "from", "like", "is", "as", "by", "distinct")
_PARTIAL = ("ln", "log", "log2", "log10", "log1p", "sqrt", "pow", "power", "mod", "acos", "asin")
_AS_IN_PANDAS = {"&": "AND", "&&": "AND", "|": "OR"}


def read_sql(text: str, setting: str, schema: Mapping[str, pl.DataType] | None = None) -> pl.Expr:
    """The expression that `text` means. What is undefined, such as `ln(-1)` or `1 / 0`, is null.

    Args:
        text: What the user typed.
        setting: Where it was typed, for messages.
        schema: The columns' types. With them, operands of the wrong kind are refused too.

    Example:
        >>> rows = pl.DataFrame({"price": [1.0, 3.0, 9.0]})
        >>> rows.filter(read_sql("2 < price < 5", "universe.where")).item()
        3.0
    """
    tokens = (found[0] for found in _TOKEN.finditer(text) if not found[0].startswith(("--", "/*")))
    try:
        # Without the brackets Polars would ignore whatever follows a whole expression.
        return pl.sql_expr(f"({_Reader(tokens, schema).until('')})")
    except (ValueError, RecursionError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{setting} cannot be read as SQL: {first_line(error)}.") from error


def _quoted_day(text: str) -> str:
    return repr("-".join(part.zfill(2) for part in re.findall(r"\d+", text)))


class _Reader:
    """Restates tokens as SQL. An item is a token, or a whole bracket, call or CASE."""

    def __init__(self, tokens: Iterator[str], schema: Mapping[str, pl.DataType] | None) -> None:
        self._tokens, self._schema = tokens, schema

    def until(self, closing: str) -> str:
        return " ".join(self._clauses(self._items(closing)))

    def _items(self, closing: str) -> list[str]:
        items: list[str] = []
        for token in self._tokens:
            last = items[-1].lower() if items else ""
            if token.lower() == closing:
                return items
            if token == "^":
                raise ValueError("write a power as pow(x, 2)")
            if token == ")" or (token == "," and not closing):
                raise ValueError(f"a '{token}' is out of place. Write numbers like 1000.5")
            if token == "(":
                called = last.isidentifier() and last not in _KEYWORDS
                token = self._call(items.pop().lower() if called else "")
            elif token.lower() == "case":
                token = f"(CASE {self.until('end')} END)"
            elif re.fullmatch(_DAY, token):
                token = _quoted_day(token) if last == "date" else f"DATE {_quoted_day(token)}"
            elif re.fullmatch(_UNCLEAR_DAY, token):
                raise ValueError(f"{token} is unclear. Write a date as DATE '2000-01-31'")
            items.append(_AS_IN_PANDAS.get(token, token))
        if closing:
            raise ValueError(f"a closing '{closing.upper()}' is missing")
        return items

    def _call(self, name: str) -> str:
        parts = self._clauses(self._items(")"))
        if name == "log" and parts[1:2] == [","] and parts[0].isdigit():
            # SQL puts the base first, and Polars last.
            parts.reverse()
        call = f"{name}({' '.join(parts)})"
        if name in ("least", "greatest"):
            # Polars would skip a missing argument, and so pass a row of which nothing is known.
            known = " AND ".join(f"({part}) IS NOT NULL" for part in parts if part != ",")
            return f"(CASE WHEN {known} THEN {call} END)"
        return f"nullif({call}, CAST('NaN' AS DOUBLE))" if name in _PARTIAL else call

    def _clauses(self, items: list[str]) -> list[str]:
        """Clauses, with the words and commas between them."""
        parts: list[str] = []
        clause: list[str] = []
        for item in items:
            word, words = item.lower(), [each.lower() for each in clause]
            in_range = word == "and" and "between" in words and "and" not in words
            if word in _CLAUSES and not in_range and not (word == "not" and clause):
                parts += [self._clause(clause), item]
                clause = []
            else:
                clause.append(item)
        parts = [part for part in (*parts, self._clause(clause)) if part]
        for pair in pairwise(parts):
            for word, operand in (pair, pair[::-1]):
                if word.lower() in _LOGIC and self._kind(operand) not in (None, "truth"):
                    raise ValueError(
                        f"{word} joins whole conditions, and {operand} is none. Write each in "
                        "full, as in x = 1 OR x = 2"
                    )
        return parts

    def _clause(self, items: list[str]) -> str:
        for at in (at + 1 for at, item in enumerate(items[:-1]) if item in ("/", "%")):
            # Polars would divide two literals as decimals, to six digits.
            exact = "CAST({} AS DOUBLE)" if items[at - 1] == "/" else "{}"
            at += items[at] in ("-", "+") and at + 1 < len(items)
            items[at] = f"nullif({exact.format(items[at])}, 0)"
        words = [item.lower() for item in items]
        marks = [at for at, word in enumerate(words) if word in (*_COMPARISONS, "between", "and")]
        operands = [" ".join(items[a + 1 : b]) for a, b in pairwise([-1, *marks, len(items)])]
        signs = [words[at] for at in marks]
        if signs[:1] == ["between"] and operands[0].lower().endswith(" not"):
            return f"(NOT {self._clause(items[: marks[0] - 1] + items[marks[0] :])})"
        if signs and "null" in map(str.lower, operands):
            raise ValueError("a comparison with NULL is never true. Write IS NULL or IS NOT NULL")
        kinds = set(map(self._kind, operands)) if signs else set()
        if {"date", "number"} <= kinds:
            raise ValueError(
                f"{' '.join(items)} compares a date with a number. Write DATE '2000-01-31', or "
                "extract(year FROM date)"
            )
        if "date" in kinds:
            if any(each[:1] == "'" and not re.fullmatch(f"'{_DAY}'", each) for each in operands):
                raise ValueError(f"in {' '.join(items)}, write the date as DATE '2000-01-31'")
            operands = [
                f"DATE {_quoted_day(each)}" if re.fullmatch(f"'{_DAY}'", each) else each
                for each in operands
            ]
        if len(signs) < 2 or signs == ["between", "and"]:
            rest = (f"{sign} {operand}" for sign, operand in zip(signs, operands[1:], strict=True))
            return " ".join([operands[0], *rest])
        if {sign[0] for sign in signs} not in ({"<"}, {">"}) or "<>" in signs:
            raise ValueError(f"{' '.join(items)} compares twice. Join the comparisons with AND")
        links = zip(signs, pairwise(operands), strict=True)
        return f"({' AND '.join(f'{left} {sign} {right}' for sign, (left, right) in links)})"

    def _kind(self, operand: str) -> str | None:
        """`date`, `truth`, `number` or `text`, or None for an operand that Polars will explain."""
        if self._schema is not None:
            with suppress(pl.exceptions.PolarsError):
                rows = pl.LazyFrame(schema=self._schema).select(pl.sql_expr(operand))
                dtype = rows.collect_schema().dtypes()[0]
                if dtype in (pl.Date, pl.Datetime):
                    return "date"
                if dtype == pl.Boolean:
                    return "truth"
                return "number" if dtype.is_numeric() else "text"
        return None
