"""The public faces of evaluation, regimes and the report."""

import inspect
import re
from pathlib import Path

import pytest

import panelgrove
from panelgrove import evaluation, regimes, report

PUBLIC = [
    getattr(package, name) for package in (evaluation, regimes, report) for name in package.__all__
]
METHODS = [
    method
    for public in filter(inspect.isclass, PUBLIC)
    for name, method in inspect.getmembers(public, inspect.isroutine)
    if not name.startswith("_")
]


@pytest.mark.parametrize(
    "public",
    [regimes.RegimeModel, *filter(inspect.isfunction, PUBLIC), *METHODS],
    ids=lambda public: public.__qualname__,
)
def test_every_parameter_is_documented(public):
    arguments = inspect.getdoc(public).partition("Args:\n")[2].partition("\n\n")[0]
    documented = re.findall(r"\w+", " ".join(re.findall(r"^    (\w[\w, ]*):", arguments, re.M)))
    assert documented == [name for name in inspect.signature(public).parameters if name != "self"]


def test_research_code_never_imports_the_report():
    """A stage's cache key covers what it imports, and a change to the report must refit nothing."""
    root = Path(panelgrove.__file__).parent
    imports = re.compile(r"^\s*(from|import) panelgrove(\.report| import .*\breport)\b", re.M)
    importers = {
        path.relative_to(root).parts[0]
        for path in root.rglob("*.py")
        if path != root / "__init__.py" and imports.search(path.read_text("utf-8"))
    }
    # The assets draw the charts and publish the page.
    assert importers - {"assets"} == {"cli", "report"}
