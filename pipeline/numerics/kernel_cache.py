"""A cache of machine code that is keyed by all that was compiled into it.

numba judges a cached kernel by its own file alone, although the machine code also holds the kernels
that it calls and the constants that it names. Importing this module gives the kernels of this
package, and nobody else's, a key that covers those too. The key is taken from the objects that
numba compiles, so it holds even if a file is edited while a process runs.
"""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

_PYTHON = sys.implementation.cache_tag
_CACHE_FILE = re.compile(r"(?P<module>\w+)\.(?P<kernel>\w+)-\w+\.[\w-]+(\.\d+)?\.nb[ic]")


def kernel_digest(kernel: Dispatcher) -> str:
    """Changes with the kernel's code and options, and with those of anything that it names."""
    return xxhash.xxh3_64_hexdigest(repr([np.__version__, _describe(kernel, set())]).encode())


def _describe(value: Any, seen: set[FunctionType]) -> object:
    if isinstance(value, Dispatcher):
        return _describe((value.py_func, value.targetoptions, value.locals), seen)
    if isinstance(value, FunctionType) and _is_ours(value.__module__) and value not in seen:
        seen.add(value)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return _describe((value.__code__, value.__defaults__, cells, list(_named(value))), seen)
    if isinstance(value, CodeType):
        steps = value.co_code, value.co_exceptiontable
        return _describe((*steps, value.co_names, value.co_varnames, value.co_consts), seen)
    if isinstance(value, dict):
        return _describe(sorted(value.items(), key=lambda item: repr(item[0])), seen)
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, tuple | list):
        return [getattr(value, "_fields", None), *(_describe(item, seen) for item in value)]
    if isinstance(value, np.ndarray):
        return value.dtype.descr, value.shape, value.tobytes()
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, type) and _is_ours(value.__module__):
        parts = ("__module__", "__name__", "_fields", "_field_defaults", "__members__")
        return [repr(getattr(value, part, None)) for part in parts]
    if hasattr(value, "__qualname__"):
        # An intrinsic wraps the function that writes its instructions.
        return value.__qualname__, _describe(getattr(value, "__wrapped__", None), seen)
    return repr(value)


def _named(function: FunctionType) -> Iterator[tuple[str, object]]:
    """The globals that a function may read, also as attributes of our modules."""
    names, scopes = sorted(set(_names(function.__code__))), [function.__globals__]
    for scope in scopes:
        for name in (name for name in names if name in scope):
            yield name, (value := scope[name])
            ours = isinstance(value, ModuleType) and _is_ours(value.__name__)
            if ours and not any(vars(value) is known for known in scopes):
                scopes.append(vars(value))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_ours(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "panelgrove"


class _KernelCache(FunctionCache):
    """The digest is in the files' names, so processes that run different code share no file."""

    def __init__(self, kernel: Dispatcher) -> None:
        super().__init__(kernel.py_func)
        self._kernel, self._source = kernel, Path(kernel.py_func.__code__.co_filename)

    @cached_property
    def _stem(self) -> str:
        """Taken at the first call, by when the kernels further down the file exist."""
        name = self._kernel.py_func.__name__
        return f"{self._source.stem}.{name}-{kernel_digest(self._kernel)}.{_PYTHON}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._cache_file = IndexDataCacheFile(self.cache_path, self._stem, self._stem)
        return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        super().save_overload(sig, data)
        for file in Path(self.cache_path).glob("*.nb[ic]"):
            with suppress(OSError):
                if self._is_obsolete(file.name):
                    file.unlink()

    def _is_obsolete(self, name: str) -> bool:
        """Whether a file is of another version of this kernel, or of a kernel that is gone."""
        if not (found := _CACHE_FILE.fullmatch(name)):
            return False
        if self._stem.startswith(f"{found['module']}.{found['kernel']}-"):
            return not name.startswith(self._stem.removesuffix(_PYTHON))
        source = self._source.with_stem(found["module"])
        return not source.exists() or f"def {found['kernel']}(".encode() not in source.read_bytes()


def is_compiled(kernel: Any) -> bool:
    """Whether the cache has this version of one of our kernels."""
    return Path(kernel._cache.cache_path, f"{kernel._cache._stem}.nbi").exists()


def load_compiler() -> None:
    """Do now what numba does at the first call of any kernel, which takes a while."""
    cpu_target.target_context.refresh()


def _enable_caching(kernel: Any, otherwise: Any = Dispatcher.enable_caching) -> None:
    if _is_ours(kernel.py_func.__module__):
        # No kernel is passed as a C function, so that wrapper need not be compiled.
        kernel.targetoptions["no_cfunc_wrapper"] = True
        kernel._cache = _KernelCache(kernel)
    else:
        otherwise(kernel)


Dispatcher.enable_caching = _enable_caching  # type: ignore[method-assign,assignment]
