"""Describes a function or a class as it stands in memory, with every value that it can reach.

This sees what no source file shows: a closure, a global that was set later, a notebook's cell, and
a file that was edited after it was imported. Compiled code is hashed as it is, and never decoded.
"""

import ast
import builtins
import inspect
import linecache
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property, lru_cache, partial, partialmethod
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

_SCALARS = (str, bytes, int, float, complex, PurePath, type(None), type(...))
_WRAPPERS: dict[Any, tuple[str, ...]] = {
    partial: ("func", "args", "keywords"),
    partialmethod: ("func", "args", "keywords"),
    property: ("fget", "fset", "fdel"),
    cached_property: ("func",),
    SimpleNamespace: ("__dict__",),
}
_FIELDS = ("__pydantic_fields__", "__private_attributes__", "__dataclass_fields__")
_OF_A_FIELD = ("annotation", "default", "default_factory", "metadata", "alias")
_BOOKKEEPING = ("__module__", "__doc__", "__firstlineno__", "__annotate_func__")


class Describer:
    """Describes values in a form that JSON can hold, and notes the modules that they come from.

    Args:
        is_open: Whether a module's definitions are described in full. Others count by their name.
    """

    def __init__(self, is_open: Callable[[str], bool]) -> None:
        self.is_open = is_open
        self.modules: set[str] = set()
        """Those whose definitions were only named, and the names that may be of imports."""
        self.opened: set[str] = set()
        """Those with a definition that was described in full."""
        self._seen: dict[int, tuple[int, object]] = {}

    def describe(self, value: Any) -> object:
        kind = type(value)
        if kind.__module__ in ("builtins", "pathlib") and isinstance(value, _SCALARS):
            return repr(value)
        if kind is tuple:
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            # The order of a set differs between processes.
            return [self.describe(item) for item in sorted(value, key=repr)]
        if isinstance(value, logging.Logger):
            # Its class depends on what else the process has loaded.
            return value.name
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_exceptiontable.hex()
            return [value.co_code.hex(), names, shape, self.describe(value.co_consts)]
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, FunctionType):
            return self._function(value)
        return self._class(value) if isinstance(value, type) else self._instance(value)

    def _opens(self, module: str) -> bool:
        (self.opened if (is_open := self.is_open(module)) else self.modules).add(module)
        return is_open

    def _function(self, function: FunctionType) -> object:
        # A decorator's wrapper takes the `__module__` of what it wraps, and keeps its own globals.
        scope, code = function.__globals__, function.__code__
        cells = tuple(_contents(cell) for cell in function.__closure__ or ())
        if not self._opens(module := scope.get("__name__") or ""):
            wrapped = vars(function).get("__wrapped__")
            return [module, function.__qualname__, self.describe((wrapped, cells))]
        own = code, function.__defaults__, function.__kwdefaults__, cells, vars(function)
        return [self.describe(own), _annotations(function), list(self._named(code, scope))]

    def _named(self, code: CodeType, scope: dict[str, Any]) -> Iterator[object]:
        """The globals that the code names, and what it reads of the open modules among them."""
        names = sorted({name for inner in _with_inner(code) for name in inner.co_names})
        attributes = _only_attributes(code)
        plain = [name for name in names if name not in attributes]
        imported = [name for name in plain if name not in scope and name not in vars(builtins)]
        # A name that is imported from one of our modules must not be taken for a user's module.
        prefix = "panelgrove" if scope.get("__name__", "").startswith("panelgrove.") else ""
        for module in (name for name in imported if name.startswith(prefix)):
            self.modules.update([module], (f"{module}.{name}" for name in imported))
        values = [(name, scope[name]) for name in plain if name in scope]
        entered: set[ModuleType] = set()
        for name, value in values:
            if isinstance(value, ModuleType) and self.is_open(value.__name__):
                if value not in entered:
                    entered.add(value)
                    self.opened.add(value.__name__)
                    values += [(n, vars(value)[n]) for n in names if n in vars(value)]
            else:
                if isinstance(value, ModuleType) and value.__name__.startswith("panelgrove"):
                    self.modules.update(f"{value.__name__}.{attribute}" for attribute in names)
                yield name, self.describe(value)

    def _class(self, kind: type) -> object:
        if not self._opens(module := str(kind.__module__)):
            return [module, kind.__qualname__]
        return self.describe((kind.__name__, type(kind), kind.__bases__, *_members(kind)))

    def _instance(self, value: Any) -> object:
        kind = self.describe(type(value))
        held = _held(value)
        if self.is_open(str(type(value).__module__)):
            # Its attributes count even if one cannot be pickled. A base class may hold more.
            held = self._pickled(value) if held is None else held, object.__getstate__(value)
        elif held is None and is_dataclass(value):
            held = tuple((f.name, getattr(value, f.name, None)) for f in fields(value) if f.init)
        return [kind, self._pickled(value) if held is None else self.describe(held)]

    def _pickled(self, value: object) -> str | None:
        """A library's object, such as a frame, or a pipeline that holds a user's function."""
        from joblib.hashing import NumpyHasher

        describe = self.describe

        class Hasher(NumpyHasher):
            def save(self, part: object) -> None:
                if isinstance(part, FunctionType | ModuleType | type | frozenset):
                    part = repr(describe(part))
                # Every SciPy distribution holds NumPy's global generator, which no seed fixes.
                super().save(None if part is np.random.mtrand._rand else part)

        try:
            return Hasher().hash(value)
        except Exception:
            # A connection or a lock has no value to hash, and each kind refuses in its own way.
            return None


def _held(value: Any) -> object:
    """What a container or a wrapper holds. None for anything else."""
    if isinstance(value, dict | MappingProxyType):
        return value.default_factory if isinstance(value, defaultdict) else None, *value.items()
    if isinstance(value, list | tuple):
        return tuple(value)
    if isinstance(value, _SCALARS):
        return str(value)
    for wrapper, parts in _WRAPPERS.items():
        if isinstance(value, wrapper):
            return tuple(getattr(value, part) for part in parts)
    for part in ("__func__", "__wrapped__"):
        if inspect.getattr_static(value, part, None) is not None:
            return getattr(value, part), getattr(value, "__self__", None)
    return None


def _members(kind: type) -> Iterator[object]:
    """What a class's body defines, without the caches that Python and pydantic add to it."""
    for name, member in list(vars(kind).items()):
        if name in _FIELDS:
            for key, field in member.items():
                yield key, *(getattr(field, part, None) for part in _OF_A_FIELD)
        elif name == "__pydantic_decorators__":
            groups = (getattr(member, group.name) for group in fields(member))
            yield tuple(decorator.info for group in groups for decorator in group.values())
        elif not (name.startswith("__") and name.endswith("__")):
            yield name, member
        elif name not in _BOOKKEEPING:
            methods = FunctionType | staticmethod | classmethod | property
            if isinstance(member, methods | str | float | tuple):
                yield name, member


def _contents(cell: Any) -> object:
    with suppress(ValueError):
        return cell.cell_contents
    return None


def _annotations(function: FunctionType) -> list[str]:
    """They choose the form in which a stage receives a table."""
    try:
        return [repr(kind) for kind in function.__annotations__.values()]
    except NameError:
        # Python 3.14 evaluates them only now, and one may name what only a type checker imports.
        return [function.__annotate__.__code__.co_names]  # type: ignore[attr-defined]


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _only_attributes(code: CodeType) -> set[str]:
    """Names that the code's source has only after a dot, so that `a.b` reads no global `b`."""
    lines = {line for inner in _with_inner(code) for *_, line in inner.co_lines() if line}
    span = range(min(lines, default=0), max(lines, default=0) + 1)
    linecache.checkcache(code.co_filename)
    dotted, plain = _names_by_line("".join(linecache.getlines(code.co_filename)))
    return {name for line in span for name in dotted.get(line, ())}.difference(
        name for line in span for name in plain.get(line, ())
    )


@lru_cache(maxsize=256)
def _names_by_line(source: str) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
    """The attributes, and the other names, on each line of a file or a notebook's cell."""
    dotted: dict[int, list[str]] = {}
    plain: dict[int, list[str]] = {}
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Attribute):
                dotted.setdefault(node.end_lineno or node.lineno, []).append(node.attr)
            elif isinstance(node, ast.Name):
                plain.setdefault(node.lineno, []).append(node.id)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", ""), *(alias.name for alias in node.names)]
                plain.setdefault(node.lineno, []).extend(names)
    return dotted, plain
