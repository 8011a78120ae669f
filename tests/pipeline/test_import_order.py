"""The packages stand in one order, and each imports only those below it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2] / "pipeline"
ORDER = (
    "tables",
    *("study", "simulation", "numerics", "panel", "inputs", "signals", "audit", "cache"),
    *(
        "portfolio",
        "fund",
        "evaluation",
        "regimes",
        "trees",
        "models",
        "records",
        "live",
        "report",
        "cli",
    ),
)


def test_every_package_has_a_place():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(ORDER)


def test_no_package_imports_one_above_it():
    wrong = [
        (path.relative_to(ROOT).as_posix(), imported)
        for place, package in enumerate(ORDER)
        for path in (ROOT / package).rglob("*.py")
        for imported in re.findall(r"(?:from|import) panelgrove\.(\w+)", path.read_text("utf-8"))
        if imported in ORDER[place + 1 :]
    ]
    assert wrong == []
