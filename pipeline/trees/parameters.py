"""Checking the parameters of estimators, predictors and criteria."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from panelgrove.errors import InputError
from panelgrove.numerics.machine import cores


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False
) -> None:
    if not isinstance(value, Integral if whole else Real) or not low <= float(value) <= high:
        kind = "a whole number" if whole else "a number"
        bounds = f"from {low} to {high}" if high < np.inf else f"of at least {low}"
        raise InputError(f"{name} is {value!r}. Use {kind} {bounds}.")


def check_choice(name: str, value: Any, choices: Iterable[str]) -> None:
    if value not in (choices := tuple(choices)):
        raise InputError(f"{name} is {value!r}. Use one of: {', '.join(choices)}.")


def thread_count(n_jobs: int | None) -> int:
    """As in scikit-learn: -1 is every core, and -2 all but one."""
    n_jobs = 1 if n_jobs is None else n_jobs
    check_number("n_jobs", n_jobs, -1024, 1024, whole=True)
    return max(1, n_jobs if n_jobs >= 0 else cores() + 1 + n_jobs)
