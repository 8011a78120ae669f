"""Importing and building a regressor that a study names. This runs the code that it names."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

from panelgrove.errors import InputError, suggestion

_SEEDS = ("random_state", "random_seed", "seed")
_THREADS = ("n_jobs", "thread_count", "nthread", "num_threads", "n_threads")
_INSTALL = {"lightgbm": '".[lightgbm]"', "sklearn": "scikit-learn"}


def import_class(path: str, folder: Path | None = None) -> Any:
    """The class at an import path. A module that is not installed is looked for in `folder`."""
    module_name, _, name = path.rpartition(".")
    if not (module_name and all(part.isidentifier() for part in path.split("."))):
        raise InputError(f"'{path}' is no import path. Write one like sklearn.linear_model.Lasso.")
    package = path.partition(".")[0]
    beside = folder and any((folder / (package + end)).exists() for end in ("", ".py"))
    if beside and str(folder) not in sys.path:
        sys.path.append(str(folder))
        invalidate_caches()
    try:
        module = import_module(module_name)
    except Exception as error:
        absent = error.name if isinstance(error, ModuleNotFoundError) else None
        raise InputError(
            f"{path} cannot be imported ({cause(error)}). {_remedy(package, absent)}"
        ) from error
    if not callable(found := getattr(module, name, None)):
        hint = suggestion(name, dir(module), "Check its spelling.")
        raise InputError(f"{module_name} has no class '{name}'. {hint}")
    return found


def _remedy(package: str, absent: str | None) -> str:
    if absent != package:
        return "Check the path, and that Python can import that module."
    if package in _INSTALL:
        return f"Install it with: pip install {_INSTALL[package]}"
    return f"Install the package that has it, or put {package}.py beside the study file."


def build_regressor(kind: Any, path: str, params: Mapping[str, Any], seed: int) -> Any:
    """A regressor whose results repeat: seeded and on one thread, unless `params` say otherwise."""
    try:
        regressor = kind(**_repeatable(kind, params, seed), **deepcopy(dict(params)))
        # scikit-learn would check the values only when it fits.
        if hasattr(regressor, "_parameter_constraints"):
            regressor._validate_params()
    except Exception as error:
        raise InputError(f"{path} cannot be built ({cause(error)}). Check its params.") from error
    if not all(callable(getattr(regressor, method, None)) for method in ("fit", "predict")):
        raise InputError(f"{path} is no regressor. Name a class with fit(X, y) and predict(X).")
    return regressor


def _repeatable(kind: Any, params: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """Sums round differently on more threads, so the folds run side by side instead."""
    accepted: set[str] = set()
    for owner in getattr(kind, "__mro__", (kind,)):
        with suppress(TypeError, ValueError):
            parameters = inspect.signature(owner).parameters.values()
            accepted.update(parameter.name for parameter in parameters)
            if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
                break
    defaults: dict[str, Any] = {}
    for aliases, value in ((_SEEDS, seed), (_THREADS, 1)):
        if accepted.intersection(aliases) and not params.keys() & set(aliases):
            defaults[next(alias for alias in aliases if alias in accepted)] = value
    if getattr(kind, "__module__", "").partition(".")[0] == "lightgbm":
        # Left to itself, LightGBM picks a way to build histograms by timing both.
        defaults |= {"deterministic": True, "force_col_wise": not params.get("force_row_wise")}
        defaults |= {} if "verbosity" in params else {"verbose": -1}
    return {key: value for key, value in defaults.items() if key not in params}


def cause(error: Exception) -> str:
    """What other people's code raised, on one line."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}"
