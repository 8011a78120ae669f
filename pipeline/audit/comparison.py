"""Where two versions of a table first differ."""

import json
import math
from contextlib import suppress

import numpy as np
import polars as pl

TOLERANCE = 1e-12


def first_difference(expected: pl.DataFrame, found: pl.DataFrame) -> str | None:
    """Name the first column that moved, with an example. Floats agree to 1e-12."""
    if expected.columns != found.columns:
        odd = set(expected.columns) ^ set(found.columns)
        return f"column {min(odd)} is in only one" if odd else "whose columns changed places"
    if expected.height != found.height:
        return f"column {expected.columns[0]} went from {expected.height} to {found.height} rows"
    for before, after in zip(expected, found, strict=True):
        moved = np.flatnonzero(_moved(before, after))
        if len(moved):
            row = int(moved[0])
            example = f"{before[row]!s:.40} became {after[row]!s:.40}"
            return f"column {before.name} moved in {len(moved):,} rows ({example})"
    return None


def _moved(before: pl.Series, after: pl.Series) -> np.ndarray:
    if before.dtype.is_float():
        values = before.to_numpy(), after.to_numpy()
        return ~np.isclose(*values, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)
    moved = before.ne_missing(after).to_numpy().copy()
    if before.name == "definition":
        for row in np.flatnonzero(moved).tolist():
            # In a user's own stage, a column of this name need not hold a stored model.
            with suppress(TypeError, ValueError):
                moved[row] = not _close(json.loads(before[row]), json.loads(after[row]))
    return moved


def _close(before: object, after: object) -> bool:
    """Compare stored models, which are JSON."""
    if isinstance(before, dict) and isinstance(after, dict):
        return _close([list(item) for item in before.items()], [list(i) for i in after.items()])
    if isinstance(before, list) and isinstance(after, list):
        return len(before) == len(after) and all(map(_close, before, after))
    if isinstance(before, float) and isinstance(after, float):
        return math.isclose(before, after, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return before == after
