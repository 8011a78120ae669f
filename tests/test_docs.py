"""The manual's commands and examples run, its links lead somewhere, and it omits nothing."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from panelgrove.assets.graph import study_graph
from panelgrove.cache.settings import study_keys
from panelgrove.study import Study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPTS = sorted(p for p in (ROOT / "examples").glob("*.py") if not p.name.startswith("own_"))
"""The others are modules for a study to name, and have a test of their own."""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def with_blocks(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@with_blocks("python")
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "manual"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 2


@with_blocks("sh")
def test_shell_blocks_run(page, tmp_path):
    """Blocks marked `console` install things or start servers, and are not run here."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "set -e\n" + "".join(blocks(page, "sh"))
    result = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()


@with_blocks("yaml")
def test_yaml_blocks_are_valid_settings(page, finished):
    base = yaml.safe_load(finished.study_file.read_text())
    for block in blocks(page, "yaml"):
        settings = yaml.safe_load(block)
        rest = {key: base[key] for key in ("folds", "holdout")} if "prices" in settings else base
        assert Study.model_validate(rest | settings).model_fields_set >= settings.keys()


@pytest.mark.parametrize("example", SCRIPTS, ids=lambda path: path.name)
def test_examples_run(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    runpy.run_path(str(example))
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_every_setting_is_in_the_manual():
    writer = runpy.run_path(str(ROOT / "docs" / "write_settings.py"))
    page = writer["PAGE"].read_text(encoding="utf-8")
    assert page == writer["page"](), "Run docs/write_settings.py."
    assert all(f"{key.rpartition('.')[2]}`" in page for key in study_keys())


def test_every_asset_check_and_table_is_in_the_manual(finished):
    running, tables = ((ROOT / "docs" / name).read_text() for name in ("dagster.md", "tables.md"))
    for stage in study_graph(finished.study).values():
        assert all(f"`{name}`" in running for name in (stage.name, *(c.name for c in stage.checks)))
        assert all(f"`{name}`" in tables for name in stage.exports), stage.name
