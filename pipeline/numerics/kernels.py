"""Sets up numba's cache for our kernels, without importing numba, which takes a while."""

import atexit
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

_KERNEL_CACHE = "panelgrove.numerics.kernel_cache"


def provide_cache() -> None:
    """Give each `@njit(cache=True)` kernel of this package a cache that is writable and current."""
    _provide_folder()
    if "numba" in sys.modules:
        import_module(_KERNEL_CACHE)
    else:
        sys.meta_path.insert(0, _AfterNumba())


class _AfterNumba:
    """An import hook that loads `kernel_cache` with numba, and so before any kernel is defined."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "numba":
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
        if spec is not None:
            execute = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                import_module(_KERNEL_CACHE)

            spec.loader.exec_module = exec_module
        return spec


def _provide_folder() -> None:
    """numba refuses to import a cached function if it can write neither beside it nor at home."""
    package = Path(__file__).parents[1]
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    if os.environ.get("NUMBA_CACHE_DIR") or _writable(package) or _writable(home):
        return
    os.environ["NUMBA_CACHE_DIR"] = folder = str(_private_folder())
    if numba := sys.modules.get("numba"):
        numba.config.CACHE_DIR = folder


def _writable(folder: Path) -> bool:
    """Whether the folder, or the nearest one above it that exists, takes new files."""
    existing = (path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return folder.is_absolute() and os.access(next(existing), os.W_OK)


def _private_folder() -> Path:
    """numba runs what it finds in its cache, so nobody else may be able to write there."""
    if hasattr(os, "getuid"):
        folder = Path(tempfile.gettempdir(), f"panelgrove-kernels-{os.getuid()}")
        with suppress(FileExistsError):
            folder.mkdir(mode=0o700, exist_ok=True)
            if folder.lstat().st_uid == os.getuid() and not folder.lstat().st_mode & 0o077:
                return folder
    folder = Path(tempfile.mkdtemp(prefix="panelgrove-kernels-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
