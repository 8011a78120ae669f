import importlib
import pkgutil
import subprocess
import sys

import pytest
from numba.core.dispatcher import Dispatcher

import panelgrove

INNER = """
from numba import njit
from panelgrove.planted.constants import STEP

@njit(cache=True)
def inner(x):
    return x + STEP
"""
OUTER = """
from numba import njit
from panelgrove.planted import inner

@njit(cache=True)
def outer(x):
    return _below(x)

@njit(inline="always")
def _below(x):
    return 10 * inner.inner(x)

@njit(cache=True)
def alone(x):
    return -x
"""


class Package:
    """A subpackage of ours in a folder of its own, which is imported afresh for each call."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        files = {"__init__": "", "constants": "STEP = 1\n", "inner": INNER, "outer": OUTER}
        for name, text in files.items():
            (folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))

    def forget(self):
        for name in [name for name in sys.modules if name.startswith("panelgrove.planted")]:
            del sys.modules[name]

    def call(self, name):
        """The kernel's result for 1, and whether it was compiled."""
        self.forget()
        kernel = getattr(importlib.import_module("panelgrove.planted.outer"), name)
        return kernel(1), bool(kernel.stats.cache_misses)

    def cached(self):
        return sorted(path.name.split("-")[0] for path in self.folder.rglob("*.nb[ic]"))


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr(panelgrove, "__path__", [*panelgrove.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    package = Package(tmp_path / "planted")
    assert package.call("outer") == (20, True) and package.call("alone") == (-1, True)
    yield package
    package.forget()


def test_a_kernel_follows_what_it_calls_and_names_in_other_files(package):
    files = package.cached()
    package.edit("inner", "x + STEP", "x + 2 * STEP")
    assert package.call("outer") == (30, True)
    package.edit("constants", "1", "3")
    assert package.call("outer") == (70, True)
    assert package.call("alone") == (-1, False)
    assert package.cached() == files


def test_an_edit_beside_a_kernel_compiles_nothing_and_a_removed_kernel_leaves_no_file(package):
    package.edit("constants", "STEP", "OTHER = 2\nSTEP")
    package.edit("outer", "from numba", "def plain():\n    return 1\n\nfrom numba")
    assert package.call("outer") == (20, False)
    package.edit("outer", "def alone", "def renamed")
    assert package.call("renamed") == (-1, True)
    assert set(package.cached()) == {"inner.inner", "outer.outer", "outer.renamed"}


def test_no_kernels_key_holds_an_address_which_would_compile_it_in_every_process():
    from panelgrove.numerics.kernel_cache import _describe

    kernels = []
    for found in pkgutil.walk_packages(panelgrove.__path__, "panelgrove."):
        with open(importlib.util.find_spec(found.name).origin, "rb") as source:  # noqa: PTH123
            if b"njit" in source.read():
                values = vars(importlib.import_module(found.name)).values()
                kernels += [value for value in values if isinstance(value, Dispatcher)]
    described = [repr(_describe(kernel, set())) for kernel in kernels]
    assert len(kernels) > 30 and not [text for text in described if " at 0x" in text]
    assert any("llvm.prefetch" in text for text in described)


def test_importing_the_package_loads_numba_only_when_a_kernel_needs_it():
    code = (
        "import sys, panelgrove; assert 'numba' not in sys.modules; import numba; "
        "assert 'panelgrove.numerics.kernel_cache' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
