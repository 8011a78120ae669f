"""The wheel's contents, and the direction of imports."""

import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
INSTALLED_AS = {
    "pipeline": "panelgrove",
    "assets": "panelgrove/assets",
    "resources": "panelgrove/resources",
}
LAYERS = {"cli": 3, "definitions": 3, "__main__": 3, "assets": 2, "resources": 1}


def sources():
    for folder, package in INSTALLED_AS.items():
        for path in (ROOT / folder).rglob("*.*"):
            if "__pycache__" not in path.parts:
                yield path, f"{package}/{path.relative_to(ROOT / folder).as_posix()}"


def test_the_wheel_holds_every_source_file_in_one_package(tmp_path):
    for folder in INSTALLED_AS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pyc*"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {name for _, name in sources()}


def layer(module):
    parts = module.split(".")
    return (
        1 if parts[0] == "dagster" else LAYERS.get(parts[1], 0) if parts[0] == "panelgrove" else 0
    )


def test_imports_run_one_way_and_research_code_never_imports_dagster():
    wrong = []
    for path, name in sources():
        for node in ast.walk(ast.parse(path.read_bytes())) if path.suffix == ".py" else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                own = layer(name.removesuffix(".py").replace("/", "."))
                wrong += [(name, a.name) for a in node.names if layer(prefix + a.name) > own]
    assert wrong == []


def test_dagsters_private_modules_are_imported_in_one_place():
    found = [name for path, name in sources() if b"dagster._" in path.read_bytes()]
    assert found == ["panelgrove/resources/dagster_internals.py"]
