"""A code digest changes with every edit that can change a result, wherever the code was typed."""

import importlib
import linecache
import os
import subprocess
import sys

import pytest

from panelgrove.cache import code
from panelgrove.cache.code import function_digest

SOURCE = """
import enum, functools, threading, types
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple
import numpy as np
from pydantic import BaseModel, Field, PrivateAttr, field_validator

class Limits(BaseModel):
    low: int = 101
    high: list[int] = Field(default_factory=lambda: [102])
    step: int = Field(1, le=103)
    _hidden: int = PrivateAttr(104)

    @field_validator("low")
    @classmethod
    def _checked(cls, value):
        return value + 105

class Window(NamedTuple):
    length: int = 106

class Pair(NamedTuple):
    first: int
    def doubled(self):
        return self.first * 107

@dataclass
class Weights:
    each: list = field(default_factory=lambda: [108])

class Side(enum.IntEnum):
    LONG = 109

class Rule:
    _SCALE = 110
    __MANGLED = 111
    def __init__(self):
        self.lock, self.level = threading.Lock(), 112
    @staticmethod
    def _static():
        return 113
    @classmethod
    def _made(cls):
        return 114
    @property
    def _shown(self):
        return 115
    @functools.cached_property
    def kept(self):
        return 116

@functools.singledispatch
def by_kind(value): ...
by_kind.register(int, lambda value: 117)

@functools.cache
def memo():
    return 118

PAIR, RULE, NAMES = Pair(1), Rule(), {"a", "b", "c", "d"}
VECTORIZED = np.vectorize(lambda x: x + 119)
OPTIONS = types.SimpleNamespace(lock=threading.Lock(), size=120)
COUNTS = defaultdict(lambda: 121)
class Series(np.ndarray): ...
ARRAY = np.array([122.0]), np.array([126.0]).view(Series)
DRAW, SETS = np.random.normal, np.array([frozenset(NAMES)])
memo.unused, real = 0, 200

def make(power):
    def mine(folds, shift=123):
        used = Limits, Window, PAIR, Weights, Side.LONG, RULE, by_kind, memo, VECTORIZED, OPTIONS
        used += DRAW, SETS
        return used, COUNTS, NAMES, [ARRAY for _ in folds], folds.real ** power, mine.extra
    mine.extra = 124
    return mine

mine = make(125)
"""
EDITS = [*((str(number), "999") for number in range(101, 127)), ('("low")', '("step")')]


def in_a_cell(source):
    """As a notebook runs it: in no file, but with its lines kept for tracebacks."""
    name = f"<cell-{hash(source)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    exec(compile(source, name, "exec"), scope := {"__name__": "notebook"})
    return scope


@pytest.fixture(autouse=True)
def notebook(monkeypatch):
    """dataclasses looks for a class's module."""
    monkeypatch.setitem(sys.modules, "notebook", type(sys)("notebook"))


@pytest.fixture
def modules(tmp_path, monkeypatch):
    """Writes the user's modules."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()

    yield write
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_every_edit_in_a_notebook_changes_the_digest():
    before = function_digest(in_a_cell(SOURCE)["mine"])
    edited = {edit: function_digest(in_a_cell(SOURCE.replace(*edit))["mine"]) for edit in EDITS}
    assert [edit for edit, digest in edited.items() if digest == before] == []


def test_a_comment_a_global_named_like_an_attribute_and_using_a_class_change_nothing():
    before = function_digest(in_a_cell(SOURCE)["mine"])
    scope = in_a_cell("# A comment.\n" + SOURCE.replace("200", "999"))
    scope["Limits"]().low = 1
    scope["Rule"].__annotations__, scope["RULE"].__reduce_ex__(4)
    assert function_digest(scope["mine"]) == before


def test_a_script_has_one_digest_in_every_process_until_it_is_edited(tmp_path):
    ending = "from panelgrove.cache.code import function_digest\nprint(function_digest(mine))\n"

    def digest(source, seed):
        (tmp_path / "script.py").write_text(source + ending)
        variables = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, tmp_path / "script.py"], env=variables)

    # Only the file shows a value that is looked up by a name in a string.
    source = SOURCE.replace("return used,", "return globals()['real'], used,")
    assert digest(source, "1") == digest(source, "2") != digest(source.replace("200", "9"), "1")


@pytest.mark.parametrize(
    "statement",
    [
        "import far",
        "from far import A",
        "x = 1; import os, \\\n far",
        "\ufeffimport far",
    ],
)
def test_a_module_counts_with_all_that_it_imports(modules, statement):
    mine = in_a_cell("def mine():\n    from near import anything")["mine"]
    modules(near=statement, far="A = 1")
    before = function_digest(mine)
    modules(far="A = 2")
    assert function_digest(mine) != before and "near" not in sys.modules


def test_a_file_that_is_edited_after_its_import_counts_as_the_code_that_runs(modules):
    mine = in_a_cell("def mine():\n    import rules\n    return rules.A")["mine"]
    modules(rules="A = 1")
    first = function_digest(mine)
    assert mine() == 1 and function_digest(mine) == first
    modules(rules="A = 2")
    assert mine() == 1 and function_digest(mine) == first
    importlib.reload(sys.modules["rules"])
    assert mine() == 2 and function_digest(mine) != first


def test_a_users_file_depends_only_on_the_part_of_the_package_that_it_uses(modules, monkeypatch):
    offered = ["panelgrove.portfolio.backtest", "panelgrove.report.render_report"]
    monkeypatch.setattr(code, "_top_level_imports", lambda: offered)
    read = []
    monkeypatch.setattr(
        code,
        "_our_source",
        lambda name, plain=code._our_source: read.append(name) or plain.__wrapped__(name),
    )
    imports = "import panelgrove as pg\nfrom panelgrove.assets import stage\n"
    modules(own=imports + "def mine(rows):\n    return pg.backtest(rows)")
    function_digest(importlib.import_module("own").mine)
    assert "panelgrove.portfolio" in read and "panelgrove.report" not in read
