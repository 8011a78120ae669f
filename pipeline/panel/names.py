"""Features that a user names, in full or by glob."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from panelgrove.errors import InputError, suggestion

_FUTURE_GLOBS = ("fwd*", "*lead*", "*next*")


def glob_matches(glob: str, names: Iterable[str]) -> list[str]:
    """Those of `names` that fit the glob, in any letter case."""
    return [name for name in names if fnmatchcase(name.casefold(), glob.casefold())]


def named_like_the_future(columns: Sequence[str]) -> list[str]:
    """The columns whose names suggest a later return, such as `fwd_ret`."""
    return sorted({column for glob in _FUTURE_GLOBS for column in _meant_by(glob, columns)})


def matching(entries: Iterable[str], features: Sequence[str], setting: str) -> list[str]:
    """The features that the entries of `setting` mean, in order. Each must mean at least one."""
    found: list[str] = []
    for entry in entries:
        meant = _meant_by(entry, features)
        if not meant:
            hint = suggestion(entry, features, "Name one of the features, or give a glob.")
            raise InputError(f"`{setting}` has '{entry}', which matches no feature. {hint}")
        found += meant
    return list(dict.fromkeys(found))


def family_names(features: Sequence[str], families: Mapping[str, Sequence[str]]) -> list[str]:
    """For each feature, the first family that lists it, or else `other`."""
    found: dict[str, str] = {}
    for family, entries in families.items():
        for entry in entries:
            found = dict.fromkeys(_meant_by(entry, features), family) | found
    return [found.get(feature, "other") for feature in features]


def _meant_by(entry: str, features: Sequence[str]) -> list[str]:
    """The feature that has this name, or else those that fit it as a glob."""
    return [entry] if entry in features else glob_matches(entry, features)
