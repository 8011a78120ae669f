"""What holds for every class that `panelgrove.trees` exports."""

import inspect
import re

import pytest

from panelgrove import trees

CLASSES = [item for name in trees.__all__ if inspect.isclass(item := getattr(trees, name))]


@pytest.mark.parametrize("kind", CLASSES, ids=lambda kind: kind.__name__)
def test_a_docstring_opens_with_a_summary_and_describes_every_parameter(kind):
    summary, *paragraphs = inspect.cleandoc(vars(kind)["__doc__"] or "").split("\n\n")
    assert re.fullmatch(r"[A-Z].+\.", summary)
    section = "".join(text for text in paragraphs if text.startswith("Parameters\n---"))
    described = re.findall(r"^(\w+)\n    \S", section, flags=re.MULTILINE)
    assert described == list(inspect.signature(kind).parameters)
