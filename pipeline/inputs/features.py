"""Which of a panel's columns are its features."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from panelgrove.errors import InputError
from panelgrove.inputs.data_file import DataFile
from panelgrove.inputs.names import LIQUIDITY_ROLES, named_roles
from panelgrove.panel.names import glob_matches, named_like_the_future
from panelgrove.study import Study

# A cumulative adjustment factor restates a row in the shares of the file's last day.
_ADJUSTMENT_GLOBS = ("adjfct*", "cfac*", "ajex*", "*cumfac*", "adj_factor", "adjfactor")
_ROW_NUMBERS = ("index", "level_0")


def _matching_columns(entry: str, data_file: DataFile) -> list[str]:
    """The column that has this name, or else those that fit it as a glob."""
    name = data_file.find(entry)
    return glob_matches(entry, data_file.columns) if name is None else [name]


def adjustment_factors(columns: Sequence[str]) -> list[str]:
    """The columns that are named like a cumulative adjustment factor for splits."""
    return sorted({column for glob in _ADJUSTMENT_GLOBS for column in glob_matches(glob, columns)})


def choose_features(data_file: DataFile, study: Study) -> list[str]:
    """The study's features, sorted."""
    panel = study.panel
    excluded = {column for entry in panel.exclude for column in _matching_columns(entry, data_file)}
    roles = {role: name for role, name in named_roles(study).items() if role not in LIQUIDITY_ROLES}
    if study.label.layout == "long":
        roles["label"] = study.label.column
    if study.label.delisting is not None:
        roles["delisting"] = study.label.delisting
    if panel.features is not None:
        roles.pop("size", None)
    taken = excluded | {data_file.find(name) for name in roles.values()}
    free = [column for column in data_file.columns if column not in taken]
    if panel.features is None:
        features = _usable(data_file, free, study)
        _refuse_future_names(data_file, features)
    else:
        features = [name for name in _listed(data_file, free, study) if name not in excluded]
        listed = {
            column for entry in panel.features for column in _matching_columns(entry, data_file)
        }
        unlisted = [column for column in free if column not in listed]
        _left_out(data_file, unlisted, "panel.features does not list")
    _left_out(data_file, sorted(excluded), "panel.exclude lists")
    _refuse_misspelt_exclusions(data_file, features, panel.exclude)
    if not features:
        raise InputError(
            f"{data_file.path} has no feature: no numeric column is left without another role. "
            "Check panel.features and panel.exclude."
        )
    return sorted(features)


def _left_out(data_file: DataFile, columns: Sequence[str], reason: str) -> None:
    if columns:
        names = ", ".join(map(repr, columns))
        data_file.remarks.append(f"left out of the features what {reason}: {names}.")


def _usable(data_file: DataFile, columns: list[str], study: Study) -> list[str]:
    """Those of `columns` that are numbers and no bookkeeping. The others are named."""
    roles = filter(None, (study.panel.date, study.panel.entity, study.label.column))
    # pandas reads a second `ret` as `ret.1`, and a merge names two `ret_x` and `ret_y`.
    copy = re.compile(rf"({'|'.join(map(re.escape, roles))})(\.\d+|_x|_y)?", re.IGNORECASE)
    bookkeeping = {
        "numbers the rows": [c for c in columns if c in _ROW_NUMBERS],
        "names a subfolder": [c for c in columns if c in data_file.folder_columns],
        "repeats a key or the label": [c for c in columns if copy.fullmatch(c)],
    }
    for reason, found in bookkeeping.items():
        _left_out(data_file, found, f"{reason} (panel.features can list it)")
        columns = [column for column in columns if column not in found]
    numeric = data_file.numeric(columns)
    _left_out(data_file, [c for c in columns if c not in numeric], "does not hold numbers")
    return numeric


def _listed(data_file: DataFile, free: list[str], study: Study) -> set[str]:
    named = {entry: data_file.find(entry) for entry in study.panel.features or ()}
    globbed = {entry: glob_matches(entry, free) for entry, name in named.items() if name is None}
    for entry in globbed:
        if not glob_matches(entry, data_file.columns):
            data_file.column(entry, "panel.features")
    label = study.label
    own_label = data_file.find(label.column) if label.path in (None, data_file.path) else None
    if own_label is not None and own_label in named.values() and not label.from_later_rows:
        raise InputError(
            f"panel.features lists '{own_label}', the label, which is not known when a row's "
            "features are. Remove it."
        )
    matched = {column for found in globbed.values() for column in found}
    numeric = _usable(data_file, sorted(matched.difference(named.values())), study)
    return {*numeric, *(name for name in named.values() if name is not None)}


def _refuse_future_names(data_file: DataFile, features: list[str]) -> None:
    if future := named_like_the_future(features):
        raise InputError(
            f"{data_file.path} has columns named like a future return: {', '.join(future)}. As "
            "features they would leak. List them in panel.exclude, or, if they are known at their "
            "row's date, choose the features with panel.features."
        )
    if factors := adjustment_factors(features):
        raise InputError(
            f"{data_file.path} has columns named like an adjustment factor: {', '.join(factors)}. "
            "Such a factor holds the splits that were still to come, so as a feature it would "
            "leak. List them in panel.exclude, or choose the features with panel.features."
        )


def _refuse_misspelt_exclusions(
    data_file: DataFile, features: list[str], exclude: list[str]
) -> None:
    """Refuse an exclusion that matches no column, if a feature has nearly that name."""
    for entry in exclude:
        nearest = get_close_matches(entry, features, n=1, cutoff=0.85)
        if nearest and not _matching_columns(entry, data_file):
            raise InputError(
                f"{data_file.path} has no column '{entry}' (panel.exclude). Did you mean "
                f"'{nearest[0]}'? If not, remove the entry."
            )
