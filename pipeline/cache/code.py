"""Digests of the code that a stage runs, so that an edit recomputes only what it can change.

A stage's own function, and any function of the user's that it reaches, is read as it stands in
memory, with the values that it names. Research modules are read from their files, following their
imports, which loads none of them. Other packages count by their version.
"""

import ast
import dis
import inspect
import logging
import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from panelgrove.cache.digest import bytes_digest, value_digest

PACKAGE = "panelgrove"
_NUMERICAL = ("numpy", "polars", "scipy", "scikit-learn", "hmmlearn", "numba", "statsmodels")
_IMPORT = re.compile(rb"^[ \t]*((?:from [\w.]+ )?import (?:\([^)]*\)|.*))", re.MULTILINE)
_SCALARS = (str, bytes, int, float, complex, Path, type(None), type(...))
_PAGE_SUFFIXES = (".css", ".html", ".js")


def function_digest(function: Callable[..., Any]) -> str:
    """Changes when the function, or anything that it names or imports, does."""
    reader = _Reader(_package(getattr(function, "__module__", None) or ""))
    facts = reader.describe(function)
    return value_digest([facts, reader.module_digests(f"{PACKAGE}.cache.runner")])


@cache
def module_digest(name: str) -> str:
    """Changes when one of our modules, or anything that it imports, does."""
    return value_digest(_Reader(PACKAGE).module_digests(name))


def package_digest() -> str:
    """Changes with anything that a study can run."""
    return module_digest(f"{PACKAGE}.assets")


class _Reader:
    """Describes values in a form that JSON can hold, and notes the modules that they come from."""

    def __init__(self, home: str) -> None:
        self.home = home
        self.modules: set[str] = set()
        self.seen: dict[int, object] = {}

    def describe(self, value: Any) -> object:
        if isinstance(value, _SCALARS):
            return repr(value)
        if isinstance(value, logging.Logger):
            # Its class depends on what else the process has loaded.
            return value.name
        if isinstance(value, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return [self.describe(item) for item in sorted(value, key=repr)]
        if id(value) in self.seen:
            return "again"
        self.seen[id(value)] = value
        if isinstance(value, list | dict):
            return self.describe(tuple(value.items() if isinstance(value, dict) else value))
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, partial):
            return self.describe((value.func, value.args, value.keywords))
        if isinstance(value, FunctionType | type):
            return self._definition(value)
        return self._instance(value)

    def _definition(self, value: FunctionType | type) -> object:
        module = value.__module__ or ""
        ours = _package(module) == PACKAGE
        if not (module.startswith(f"{PACKAGE}.assets") if ours else self._is_own(module)):
            self.modules.add(module)
            return [module, value.__qualname__, self.describe(vars(value).get("__wrapped__"))]
        if isinstance(value, type):
            members = vars(value).items()
            kept = [(k, v) for k, v in members if k[0] != "_" or isinstance(v, FunctionType)]
            return self.describe((value.__bases__, *kept))
        cells = tuple(_contents(cell) for cell in value.__closure__ or ())
        bound = self.describe((value.__defaults__, value.__kwdefaults__, cells))
        kinds = [repr(kind) for kind in value.__annotations__.values()]
        return [self._code(value.__code__, value.__globals__), bound, kinds]

    def _code(self, code: CodeType, scope: dict[str, Any]) -> object:
        steps, facts = list(dis.get_instructions(code)), list[object]()
        for at, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
                named = scope[step.argval]
                facts.append(self.describe(named))
                if isinstance(named, ModuleType) and self._is_own(named.__name__):
                    facts += [self.describe(vars(named).get(name)) for name in code.co_names]
            elif step.opname == "IMPORT_NAME":
                level, names = [s.argval for s in steps[:at] if s.opname == "LOAD_CONST"][-2:]
                self.modules.update(_imported(step.argval, names, level, scope.get("__package__")))
        for constant in code.co_consts:
            inner = isinstance(constant, CodeType)
            facts.append(self._code(constant, scope) if inner else self.describe(constant))
        return [code.co_code.hex(), code.co_names, code.co_varnames, facts]

    def _instance(self, value: Any) -> object:
        for holder in ("__wrapped__", "__func__", "fget"):
            if inspect.getattr_static(value, holder, None) is not None:
                return self.describe((getattr(value, holder), getattr(value, "__self__", None)))
        kind = self.describe(type(value))
        if is_dataclass(value):
            held = [(f.name, getattr(value, f.name)) for f in fields(value) if f.init]
            return [kind, self.describe(tuple(held))]
        import joblib

        try:
            return [kind, joblib.hash(value)]
        except Exception:
            # A connection or a lock has no value to hash, and each kind refuses in its own way.
            return kind

    def _is_own(self, module: str) -> bool:
        """Whether a module is the user's, and not a library's or ours."""
        package = _package(module)
        return package != PACKAGE and (package == self.home or not _is_library(package))

    def module_digests(self, *more: str) -> dict[str, object]:
        found: dict[str, object] = {"": _environment()}
        waiting = [*self.modules, *more]
        while waiting:
            name = waiting.pop()
            if name in found:
                continue
            if _package(name) == PACKAGE:
                found[name], imports = _our_source(name)
                waiting += [other for other in imports if _package(other) == PACKAGE]
            elif self._is_own(name):
                found[name], imports = _source(name)
                waiting += imports
            elif self.home != PACKAGE:
                found[_package(name)] = _versions(_package(name))
        return found


def _contents(cell: Any) -> object:
    with suppress(ValueError):
        return cell.cell_contents
    return None


def _package(module: str) -> str:
    return module.partition(".")[0]


@cache
def _environment() -> list[object]:
    return [sys.version_info[:2], [version(name) for name in _NUMERICAL]]


def _is_library(package: str) -> bool:
    if package in sys.stdlib_module_names:
        return True
    spec = _spec(package)
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    folders = {"site-packages", "dist-packages", Path(sysconfig.get_path("purelib")).name}
    return bool(place and folders.intersection(Path(place).parts))


@cache
def _versions(package: str) -> list[str]:
    if package in sys.stdlib_module_names:
        return []
    return sorted(version(name) for name in _distributions().get(package, ()))


_distributions = cache(packages_distributions)


def _spec(name: str) -> ModuleSpec | None:
    """Find a module without running it or its parents."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent = name.rpartition(".")[0]
    if not parent:
        return find_spec(name) if name else None
    above = _spec(parent)
    folders = above and above.submodule_search_locations
    return PathFinder.find_spec(name, folders) if folders else None


def _source(name: str) -> tuple[str | None, list[str]]:
    """A module's digest, and the modules that it may import."""
    spec = _spec(name)
    if spec is None or not spec.has_location or spec.origin is None:
        return None, []
    text, imports = Path(spec.origin).read_bytes(), list[str]()
    for statement in _IMPORT.findall(text):
        with suppress(SyntaxError, ValueError):
            node = ast.parse(statement).body[0]
            if isinstance(node, ast.Import):
                imports += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names = [alias.name for alias in node.names]
                imports += _imported(node.module or "", names, node.level, spec.parent)
    return bytes_digest(text), imports


@cache
def _our_source(name: str) -> tuple[object, list[str]]:
    """A subpackage's digest covers its templates too."""
    (digest, imports), spec = _source(name), _spec(name)
    folders = (spec and name != PACKAGE and spec.submodule_search_locations) or ()
    pages = sorted(p for f in folders for p in Path(f).rglob("*") if p.suffix in _PAGE_SUFFIXES)
    return [digest, [bytes_digest(page.read_bytes()) for page in pages]], imports


def _imported(module: str, names: Any, level: int, package: str | None) -> Iterator[str]:
    """The module of a `from` statement, and its names, since each may be a module too."""
    module = resolve_name("." * level + module, package) if level else module
    yield module
    yield from (f"{module}.{name}" for name in names or ())
