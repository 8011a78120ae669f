"""Stored panels prefix their features, so that a feature may be called `size` or `label`."""

from collections.abc import Iterable

FEATURE_PREFIX = "feature:"


def feature_column(feature: str) -> str:
    return FEATURE_PREFIX + feature


def feature_names(columns: Iterable[str]) -> list[str]:
    """The features among a stored panel's columns, under the user's names."""
    return [c.removeprefix(FEATURE_PREFIX) for c in columns if c.startswith(FEATURE_PREFIX)]
