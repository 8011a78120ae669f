"""The manual's commands and examples run, its links lead somewhere, and it omits nothing."""

import os
import re
import runpy
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path

import pytest
import yaml

import panelgrove
from panelgrove.assets.graph import study_graph
from panelgrove.cache.settings import study_keys
from panelgrove.study import Study

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
EXAMPLES = runpy.run_path(str(DOCS / "write_examples.py"))
DECIMAL = r"[-+]?\d+\.\d+"


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def with_blocks(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=name_of)


@with_blocks("python")
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {"__name__": "manual"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 2


def test_shell_blocks_run(tmp_path):
    """Later pages go on from the first study. Blocks marked `console` are not run here.

    Those install things, start servers or need the reader's own files.
    """
    pages = sorted(PAGES, key=lambda page: page.name != "first-study.md")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "set -e\n" + "".join(block for page in pages for block in blocks(page, "sh"))
    result = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert result.returncode == 0, result.stderr.decode()
    assert (tmp_path / "panelgrove-demo" / "orders.csv").read_text().count("\n") > 10


@with_blocks("yaml")
def test_yaml_blocks_are_valid_settings(page, finished):
    base = yaml.safe_load(finished.study_file.read_text())
    for block in blocks(page, "yaml"):
        settings = yaml.safe_load(block)
        rest = {key: base[key] for key in ("folds", "holdout")} if "prices" in settings else base
        assert Study.model_validate(rest | settings).model_fields_set >= settings.keys()


def differences(shown, printed):
    """The pairs of words that differ. A decimal may differ by 2%, or by 2 in its last digit."""

    def agree(a, b):
        if not (re.fullmatch(DECIMAL, a) and re.fullmatch(DECIMAL, b)):
            return a == b
        last_digit = 10 ** -len(a.partition(".")[2])
        return float(b) == pytest.approx(float(a), rel=0.02, abs=2.1 * last_digit)

    words = (re.findall(rf"{DECIMAL}|\w+|\S", text) for text in (shown, printed))
    return [pair for pair in zip_longest(*words, fillvalue="") if not agree(*pair)]


def test_outputs_are_compared_to_their_last_digits_but_one():
    assert not differences("ic  0.042 t=-0.000", "ic 0.043 t=0.001")
    assert differences("ic 0.042", "ic 0.052") == [("0.042", "0.052")]
    assert differences("8 leaves", "7 leaves") and differences("true", "true\nfalse")


@pytest.mark.parametrize("script", EXAMPLES["SCRIPTS"], ids=name_of)
def test_examples_print_what_the_manual_shows(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    shown = EXAMPLES["page_of"](script).read_text(encoding="utf-8")
    assert "```text" in shown
    assert not differences(shown, EXAMPLES["page"](script)), "Run docs/write_examples.py."


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_every_setting_is_in_the_manual():
    writer = runpy.run_path(str(DOCS / "write_settings.py"))
    page = writer["PAGE"].read_text(encoding="utf-8")
    assert page == writer["page"](), "Run docs/write_settings.py."
    assert all(f"{key.rpartition('.')[2]}`" in page for key in study_keys())


def test_the_api_pages_follow_the_docstrings():
    pages = runpy.run_path(str(DOCS / "write_api.py"))["pages"]()
    assert set(pages) == set((DOCS / "reference" / "api").iterdir())
    for path, text in pages.items():
        assert path.read_text(encoding="utf-8") == text, "Run docs/write_api.py."
    assert all(f"### `{name}`" in "".join(pages.values()) for name in panelgrove.__all__)


def test_every_asset_check_and_table_is_in_the_manual(finished):
    running, tables = ((DOCS / "reference" / f"{n}.md").read_text() for n in ("dagster", "tables"))
    for stage in study_graph(finished.study).values():
        assert all(f"`{name}`" in running for name in (stage.name, *(c.name for c in stage.checks)))
        assert all(f"`{name}`" in tables for name in stage.exports), stage.name
