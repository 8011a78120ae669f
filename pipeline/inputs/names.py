"""Matching the names that a user types with those that a file has."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase


def find(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is `name`, in any letter case if just one fits."""
    names = list(names)
    alike = [other for other in names if other.casefold() == name.strip().casefold()]
    return name if name in names else alike[0] if len(alike) == 1 else None


def matching(glob: str, names: Iterable[str]) -> list[str]:
    """Those of `names` that fit the glob, in any letter case."""
    return [name for name in names if fnmatchcase(name.casefold(), glob.casefold())]


def plain_name(name: str) -> str:
    """The name without case or punctuation: `<CLOSE>` is close, and `Adj Close` is adjclose."""
    return re.sub(r"[\W_]+", "", name.casefold())
