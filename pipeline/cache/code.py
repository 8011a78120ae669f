"""Digests of the code that a stage runs, so that an edit recomputes only what it can change.

A digest covers the function with the values that it reaches, and the source files behind them with
all that those import. Following imports loads no module. Libraries count by their version. The
files of our own stages are left out, since one file holds stages that share nothing.
"""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import NamedTuple

from panelgrove.cache.digest import bytes_digest, value_digest
from panelgrove.cache.values import Describer

PACKAGE = "panelgrove"
_STAGES = f"{PACKAGE}.assets"
_REPORT = f"{PACKAGE}.report"
_DRIVERS = (_STAGES, f"{PACKAGE}.cli")
"""A user's file imports these to declare stages and run studies. They reach all our code."""
_NUMERICAL = ("numpy", "polars", "scipy", "scikit-learn", "hmmlearn", "numba", "statsmodels")
_IMPORT = re.compile(
    rb"(?:^|[:;])[ \t]*((?:from +[\w.]+ +)?import\b *(?:\([^)]*\)|(?:\\\r?\n|[^;\n])*))",
    re.MULTILINE,
)
_PAGE_SUFFIXES = (".css", ".html", ".js")


class _Source(NamedTuple):
    digest: str | None
    imports: list[str]
    """The modules that it may import. A name that is imported from one may be a module too."""


_first_read: dict[Path, tuple[object, _Source]] = {}


def function_digest(function: object) -> str:
    """Changes when a function does, or anything that it names or imports.

    Its own package is read even if that is installed. A tuple of functions or classes has none.
    """
    home = "" if isinstance(function, tuple) else _package(getattr(function, "__module__", ""))
    is_users = cache(partial(_is_users, home=home))
    describer = Describer(lambda module: module.startswith(_STAGES) or is_users(module))
    values = describer.describe(function)
    users = [module for module in describer.opened if module in sys.modules and is_users(module)]
    modules = [*describer.modules, *users, f"{PACKAGE}.cache.runner"]
    return value_digest([values, _sources(modules, home, libraries=home != PACKAGE or bool(users))])


@cache
def module_digest(name: str) -> str:
    """Changes when one of our modules, or anything that it imports, does."""
    return value_digest(_sources([name], PACKAGE, libraries=False))


def package_digest() -> str:
    """Changes with anything that a study can run."""
    return module_digest(_STAGES)


def _sources(modules: Iterable[str], home: str, *, libraries: bool) -> list[object]:
    """The digests of these modules and of all that they import, and the libraries' versions."""
    waiting, seen, found = set(modules), set[str](), set[str | None]()
    while waiting:
        seen.add(name := waiting.pop())
        if _package(name) == PACKAGE:
            digest, imports = _our_source(name)
        elif _is_users(name, home):
            digest, imports = _users_source(name)
        else:
            digest, imports = " ".join(_versions(_package(name))) if libraries else None, []
        found.add(digest)
        if imports:
            waiting |= set(imports) - seen
    return [_environment(), sorted(filter(None, found))]


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


@cache
def _environment() -> list[object]:
    return [sys.version_info[:2], [version(name) for name in _NUMERICAL]]


def _is_users(module: str, home: str) -> bool:
    """Whether a module is the user's, and not a library's or ours."""
    package = _package(module)
    if package == PACKAGE or package in sys.stdlib_module_names:
        return False
    if package in (home, "__main__"):
        return True
    spec = _spec(package)
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    folders = {"site-packages", "dist-packages", _library_folder()}
    return not (place and folders.intersection(Path(place).parts))


@cache
def _library_folder() -> str:
    return Path(sysconfig.get_path("purelib")).name


@cache
def _versions(package: str) -> list[str]:
    if package in sys.stdlib_module_names:
        return []
    return sorted(f"{name} {version(name)}" for name in _distributions().get(package, ()))


_distributions = cache(packages_distributions)


def _spec(name: str) -> ModuleSpec | None:
    """Find a module without running it or its parents."""
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    parent = name.rpartition(".")[0]
    if not parent:
        return find_spec(name) if name.isidentifier() else None
    above = _spec(parent)
    folders = above and above.submodule_search_locations
    # Under its full name, a folder without `__init__.py` would look for its parent in memory.
    return PathFinder.find_spec(name.rpartition(".")[2], list(folders)) if folders else None


def _file(name: str) -> Path | None:
    """A script has a file and no spec, and a notebook has neither."""
    spec = _spec(name)
    file = spec.origin if spec and spec.has_location else None
    file = file or getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    return Path(file) if file and Path(file).is_file() else None


def _read(name: str, file: Path) -> _Source:
    text, imports, whole = file.read_bytes(), list[str](), False
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    for statement in _IMPORT.findall(text.removeprefix(b"\xef\xbb\xbf")):
        with suppress(SyntaxError, ValueError, ImportError):
            node = ast.parse(statement).body[0]
            if isinstance(node, ast.Import):
                imports += [alias.name for alias in node.names]
                whole |= any(alias.name == PACKAGE for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                imports += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    if whole:
        imports += [f"{PACKAGE}.{word.decode()}" for word in re.findall(rb"\.(\w+)", text)]
    return _Source(bytes_digest(text), imports)


def _users_source(name: str) -> _Source:
    """A file as it was when it was imported, since a later edit does not change what runs."""
    if (file := _file(name)) is None:
        return _Source(None, [])
    module, now = sys.modules.get(name), _read(name, file)
    # Reloading a module gives it a new spec.
    loaded = module and (getattr(module, "__spec__", None) or module)
    loaded_then, then = _first_read.get(file, (loaded, now))
    if loaded is not None and loaded is loaded_then:
        now = then
    elif loaded is not None and loaded_then is None and now != then:
        # Edited and imported since the last look, in an order that is not known.
        now = _Source(f"{then.digest} {now.digest}", [*then.imports, *now.imports])
    _first_read[file] = loaded, now
    imports = [other for other in now.imports if not other.startswith(_DRIVERS)]
    return _Source(now.digest, [*imports, name.rpartition(".")[0]])


@cache
def _our_source(name: str) -> _Source:
    """A subpackage's digest covers its templates too."""
    if name == PACKAGE:
        # It offers everything, so only the names that are used count.
        return _Source(None, [])
    if (file := _file(name)) is None:
        parent, _, offered = name.rpartition(".")
        imports = _top_level_imports() if parent == PACKAGE else []
        homes = [other.rpartition(".")[0] for other in imports if other.endswith(f".{offered}")]
        return _Source(None, [home for home in homes if not home.startswith(_DRIVERS)])
    digest, imports = _read(name, file)
    beside = file.parent.rglob("*") if file.stem == "__init__" else ()
    pages = [bytes_digest(p.read_bytes()) for p in sorted(beside) if p.suffix in _PAGE_SUFFIXES]
    ours = [other for other in imports if _package(other) == PACKAGE]
    if not name.startswith((*_DRIVERS, _REPORT)):
        # Research code reaches the report only for a result to plot itself.
        drawing = _REPORT, f"{PACKAGE}.chart"
        ours = [other for other in ours if not other.lower().startswith(drawing)]
    return _Source(value_digest([name, digest, pages]), ours)


@cache
def _top_level_imports() -> list[str]:
    """They say where each name of the package comes from, be it only for a type checker."""
    return _read(PACKAGE, Path(__file__).parents[1] / "__init__.py").imports
