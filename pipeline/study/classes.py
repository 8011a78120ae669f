"""Importing and building a class that a study names. This runs the code that it names."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, JsonValue, PrivateAttr, ValidationInfo, create_model, model_validator

from panelgrove.errors import InputError, suggestion
from panelgrove.study.section import Section

_SEEDS = ("random_state", "random_seed", "seed")
_THREADS = ("n_jobs", "thread_count", "nthread", "num_threads", "n_threads")
_INSTALL = {"lightgbm": '".[lightgbm]"', "sklearn": "scikit-learn"}

# `class` is a keyword, so a class body cannot declare it.
_IMPORT_PATH = Field(description="The import path, such as `lightgbm.LGBMRegressor`.")
_CLASS_KEY: dict[str, Any] = {"class": (str, _IMPORT_PATH)}
if TYPE_CHECKING:
    _NamedClass = Section
else:
    _NamedClass = create_model("_NamedClass", __base__=Section, **_CLASS_KEY)


class OwnClass(_NamedClass):
    """A class that the study names, with the arguments of its constructor."""

    params: dict[str, JsonValue] = Field({}, description="The arguments of its constructor.")

    _folder: Path | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _knows_its_folder(self, info: ValidationInfo) -> Self:
        self._folder = (info.context or {}).get("folder", self._folder)
        return self

    @property
    def import_path(self) -> str:
        return getattr(self, "class")

    def load_class(self) -> Any:
        return import_class(self.import_path, self._folder)

    def build(self, seed: int = 0) -> Any:
        """A new instance whose results repeat, unless `params` say otherwise."""
        kind, path = self.load_class(), self.import_path
        try:
            built = kind(**_repeatable(kind, self.params, seed), **deepcopy(self.params))
            # scikit-learn would check the values only when it fits.
            if hasattr(built, "_parameter_constraints"):
                built._validate_params()
        except Exception as error:
            raise InputError(
                f"{path} cannot be built ({cause(error)}). Check its params."
            ) from error
        return built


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
