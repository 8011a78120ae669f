"""Features that a user names, in full or by glob."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from panelgrove.errors import InputError, suggestion


def matching(entries: Iterable[str], features: Sequence[str], setting: str) -> list[str]:
    """The features meant, in order. An entry that is a feature's name is no glob."""
    found: list[str] = []
    for entry in entries:
        meant = [name for name in features if name == entry] or [
            name for name in features if fnmatchcase(name.casefold(), entry.casefold())
        ]
        if not meant:
            hint = suggestion(entry, features, "Name one of the features, or give a glob.")
            raise InputError(f"`{setting}` has '{entry}', which matches no feature. {hint}")
        found += meant
    return list(dict.fromkeys(found))
