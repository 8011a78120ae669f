"""Numbers, counts and lists as they are written in sentences and cells."""

import re
from collections.abc import Iterable

MISSING = "\N{EN DASH}"
_ROUNDED = re.compile(r"(\+?,?)\.(\d)([f%])")
_MORE_PLACES = 2
_UNITS = ((1e12, "tn"), (1e9, "bn"), (1e6, "m"), (1e3, "k"))
_BUILT_IN_MODELS = {
    "ridge": "ridge",
    "tree": "the tree",
    "frontier": "the frontier model",
    "forest": "the forest",
    "boost": "boosting",
    "blend": "the blend",
}


def number(value: float | None, form: str = "+.3f") -> str:
    """A number as text. A small one gets up to two more places to show its sign; zero has none."""
    if value is None:
        return MISSING
    if not (parts := _ROUNDED.fullmatch(form)):
        return format(value, form)
    flags, places, kind = parts.groups()
    for more in range(_MORE_PLACES + 1):
        shown = format(value, f"{flags}.{int(places) + more}{kind}")
        if shown.strip("+-0.%"):
            return shown
    return format(0, f".{places}{kind}")


def basis_points(share: float | None) -> str:
    """A cost that is given as a share of the value traded."""
    if share is None:
        return MISSING
    points = share * 10_000
    return format(points, "z,.1f" if abs(points) < 20 else ",.0f").removesuffix(".0") + " bp"


def amount(value: float | None) -> str:
    """Money to three figures, with no currency."""
    if value is None:
        return MISSING
    rounded = float(f"{value:.3g}")
    unit, suffix = next((each for each in _UNITS if rounded >= each[0]), (1, ""))
    return f"{rounded / unit:,g}{suffix}"


def probability(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, ".3f")


def p_value(value: float | None) -> str:
    if value is None:
        return "no test"
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def cell(value: float | None, form: str) -> str:
    """A table's number. `form` is a format specification, `p`, `bp` for a cost, or `amount`."""
    named = {"p": probability, "bp": basis_points, "amount": amount}
    return named[form](value) if form in named else number(value, form)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def some_of(shown: int, total: int, noun: str) -> str:
    """The opening of a caption for a chart that may leave rows out."""
    if shown < total:
        return f"The leading {shown} of {count(total, noun)}"
    return f"The one {noun}" if total == 1 else f"All {count(total, noun)}"


def listed(items: Iterable[object], most: int = 6) -> str:
    """The items in a sentence. After `most`, the rest are counted, unless only one is left."""
    words = [str(item) for item in items]
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]])) or "none"


def model_name(model: str) -> str:
    """A model as a sentence calls it."""
    return _BUILT_IN_MODELS.get(model, model)


def model_subject(*models: str) -> str:
    """Models that open a sentence. A user's own keeps its letters as they are."""
    names = listed(map(model_name, models))
    return names[0].upper() + names[1:] if models[0] in _BUILT_IN_MODELS else names


def plain(message: str) -> str:
    """One of our own messages, without the backticks that mark a setting."""
    return message.replace("`", "")


def spaced(name: str) -> str:
    """One of our own snake-case names, as words."""
    return name.replace("_", " ")
