"""The functions that a signal's SQL has beyond those of Polars, each defined in SQL."""

import re

ROW = "_row"
"""The column that numbers a window's rows in date order."""

_N = "CAST(count({0}) AS DOUBLE)"
_MOMENT = "avg(pow({{0}} - avg({{0}}), {}))".format
_EXTREMES = "array_mean(array_agg({{0}} ORDER BY {{0}} {} NULLS LAST LIMIT {{1}}))".format
_WEIGHT = "pow(1 - 2 / CAST({1} + 1 AS DOUBLE), count(*) - row_number())"
# Adding 0 * y leaves out the rows where y is missing.
_FUNCTIONS = {
    "lag(x, n)": f"(lag({{0}}, {{1}}) OVER (ORDER BY {ROW}))",
    "autocorr(x, n)": "corr({0}, lag({0}, {1}))",
    "ema(x, n)": f"sum({{0}} * {_WEIGHT}) / sum(0 * {{0}} + {_WEIGHT})",
    "top_mean(x, n)": _EXTREMES("DESC"),
    "bottom_mean(x, n)": _EXTREMES("ASC"),
    "skewness(x)": f"{_MOMENT(3)} / pow({_MOMENT(2)}, 1.5) * sqrt({_N} * ({_N} - 1)) / ({_N} - 2)",
    "kurtosis(x)": f"CASE WHEN {_N} > 3 THEN (({_N} + 1) * ({_MOMENT(4)} / pow({_MOMENT(2)}, 2) "
    f"- 3) + 6) * ({_N} - 1) / (({_N} - 2) * ({_N} - 3)) END",
    "regr_slope(y, x)": "covar({0} + 0 * {1}, {1} + 0 * {0}) / var({1} + 0 * {0})",
    "regr_intercept(y, x)": "avg({0} + 0 * {1}) - regr_slope({0}, {1}) * avg({1} + 0 * {0})",
}
_FORMS = {form.partition("(")[0]: form for form in _FUNCTIONS}
_CALL = re.compile(rf"\b({'|'.join(_FORMS)})\s*\(", re.IGNORECASE)
_LONGEST = 100_000


def expand(sql: str, longest_lag: int | None = None) -> str:
    """`sql` with each call of one of these functions replaced by its definition."""
    if (call := _CALL.search(sql)) is None:
        return sql
    name, (arguments, rest) = call[1].lower(), _arguments(sql[call.end() :])
    before, form = sql[: call.start()], _FORMS[name]
    if re.match(r"\s*over\b", rest, re.IGNORECASE):
        return before + call[0] + expand(sql[call.end() :], longest_lag)
    if name in ("lag", "autocorr") and len(arguments) == 1:
        arguments.append("1")
    counted = form.endswith("n)")
    if len(arguments) != form.count(",") + 1 or not all(arguments):
        raise ValueError(f"write {name} as {form}")
    if counted and not re.fullmatch(r"[1-9]\d{0,4}", arguments[1]):
        raise ValueError(f"in {form}, n is a whole number from 1")
    if name == "lag" and longest_lag is not None and int(arguments[1]) > longest_lag:
        raise ValueError(f"a lag of {arguments[1]} needs periods: {int(arguments[1]) + 1} or more")
    values = [f"CAST(({argument}) AS DOUBLE)" for argument in arguments]
    defined = _FUNCTIONS[form].format(values[0], (arguments if counted else values)[-1])
    expanded = f"{before}({expand(defined, longest_lag)}){expand(rest, longest_lag)}"
    if len(expanded) > _LONGEST:
        raise ValueError("its functions are nested too deeply")
    return expanded


def _arguments(text: str) -> tuple[list[str], str]:
    """The arguments of a call whose bracket has been opened, and what follows the call."""
    depth, start, arguments = 0, 0, []
    for mark in re.finditer(r"[(),]", text):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if depth < 0 or (depth == 0 and mark[0] == ","):
            arguments.append(text[start : mark.start()].strip())
            start = mark.end()
        if depth < 0:
            return arguments, text[start:]
    raise ValueError("a closing ')' is missing")
