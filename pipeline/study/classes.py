"""Importing and building a class that a study names. This runs the code that it names."""

import inspect
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from copy import deepcopy
from importlib import import_module, invalidate_caches
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, JsonValue, PrivateAttr, ValidationInfo, create_model, model_validator

from panelgrove.errors import InputError, cause, suggestion
from panelgrove.study.section import Section

_SEEDS = ("random_state", "random_seed", "seed")
_THREADS = ("n_jobs", "thread_count", "nthread", "num_threads", "n_threads")
_LOGGING = {"verbose", "verbosity", "silent", "logging_level"}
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
            built = kind(**_seed_and_threads(kind, self.params, seed), **deepcopy(self.params))
            for estimator in _estimators(built):
                _check_params(estimator)
        except Exception as error:
            raise InputError(
                f"{path} cannot be built ({cause(error)}). Check its params."
            ) from error
        return built


def import_class(path: str, folder: Path | None = None, kind: str = "class") -> Any:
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
        raise InputError(f"{module_name} has no {kind} '{name}'. {hint}")
    return found


def _remedy(package: str, absent: str | None) -> str:
    if absent != package:
        return "Check the path, and that Python can import that module."
    if package in _INSTALL:
        return f"Install it with: pip install {_INSTALL[package]}"
    return f"Install the package that has it, or put {package}.py beside the study file."


def _seed_and_threads(kind: Any, params: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """The arguments for a seed and one thread, since sums round differently on more."""
    accepted, defaults = _parameters(kind), {}
    for aliases, value in ((_SEEDS, seed), (_THREADS, 1)):
        if accepted.intersection(aliases) and not params.keys() & set(aliases):
            defaults[next(alias for alias in aliases if alias in accepted)] = value
    return defaults


def make_repeatable(model: Any) -> Any:
    """Hold every estimator inside `model` to one thread, and keep the boosting libraries
    deterministic, quiet and out of the working folder. What was set on purpose stays."""
    for estimator in _estimators(model):
        params = estimator.get_params(deep=False)
        chosen = {name for name, value in params.items() if value is not None}
        threads = [name for name in _THREADS if name in {*params, *_parameters(type(estimator))}]
        wanted: dict[str, Any] = {} if chosen & {*_THREADS} else dict.fromkeys(threads[:1], 1)
        if _is_from("lightgbm", estimator):
            # Left to itself, LightGBM picks a way to build histograms by timing both.
            wanted |= {"deterministic": True, "force_col_wise": not params.get("force_row_wise")}
            wanted |= {} if chosen & _LOGGING else {"verbose": -1}
        if _is_from("catboost", estimator):
            wanted |= {} if "train_dir" in chosen else {"allow_writing_files": False}
            wanted |= {} if chosen & _LOGGING else {"verbose": False}
        estimator.set_params(**{k: v for k, v in wanted.items() if k not in chosen})
    return model


def _estimators(model: Any) -> list[Any]:
    """`model` and its parts, such as a Pipeline's steps, as far as they follow scikit-learn."""
    parts = model.get_params(deep=True).values() if hasattr(model, "set_params") else ()
    return [p for p in (model, *parts) if hasattr(p, "set_params") and not isinstance(p, type)]


def _check_params(estimator: Any) -> None:
    """Refuse bad parameters now. scikit-learn waits for `fit`, and LightGBM ignores them."""
    if hasattr(estimator, "_parameter_constraints"):
        estimator._validate_params()
    if _is_from("lightgbm", estimator):
        aliases = import_module("lightgbm.basic")._ConfigAliases._get_all_param_aliases()
        known = {*_parameters(import_module("lightgbm").LGBMModel), *chain(*aliases.values())}
        for name in estimator.get_params(deep=False).keys() - known - _parameters(type(estimator)):
            hint = suggestion(name, sorted(known), "See LightGBM's list of parameters.")
            raise ValueError(f"LightGBM has no parameter '{name}'. {hint}")
    if _is_from("xgboost", estimator) and (further := getattr(estimator, "kwargs", None)):
        # XGBoost names the parameters that it does not know only in a warning, once it trains.
        xgboost = import_module("xgboost")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            xgboost.train(further | {"nthread": 1}, xgboost.DMatrix([[0], [1]], [0, 1]), 1)
        for text in (str(w.message) for w in caught if "are not used" in str(w.message)):
            raise ValueError(f"XGBoost does not know these: {text[text.find('{') :]}")


def _is_from(package: str, estimator: Any) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(estimator).__mro__)


def _parameters(kind: Any) -> set[str]:
    with suppress(TypeError, ValueError):
        return set(inspect.signature(kind).parameters)
    return set()
