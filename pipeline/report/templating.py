"""The Jinja environment that every page is rendered in."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, FunctionLoader, StrictUndefined

from panelgrove.notes import STATUS
from panelgrove.report import wording

PAGES = {
    "report.html": "Report",
    "report.html#trials": "Trials",
    "candidates.html": "Candidates' page",
    "live.html": "Live page",
}
"""The pages that a results folder may hold, and what a link calls each."""


def render(template: str, **context: Any) -> str:
    """A template's text, with every value escaped.

    Args:
        template: The name of a file in `templates/`.
        context: The names that it uses.
    """
    page = _environment().get_template(template)
    return page.render(style=read_template("report.css"), **context)


def load_templates() -> None:
    """Compile every template now, so that the first page need not."""
    for file in files("panelgrove.report").joinpath("templates").iterdir():
        if file.name.endswith(".html"):
            _environment().get_template(file.name)


@cache
def _environment() -> Environment:
    """It keeps the templates that it has compiled."""
    environment = Environment(
        loader=FunctionLoader(read_template),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["pages"] = PAGES
    environment.filters |= {
        "shown": _shown,
        "amount": wording.amount,
        "counted": wording.count,
        "listed": wording.listed,
        "plain": wording.plain,
        "filled": _filled,
    }
    return environment


def read_template(name: str) -> str:
    return files("panelgrove.report").joinpath("templates", name).read_text(encoding="utf-8")


def _shown(value: Any, form: str = "") -> str:
    """A cell's text. `form` is one of `wording.cell`, `words` or `status`."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if form == "status" and value is not None:
        return STATUS.get(value, wording.spaced(value))
    if form == "words" and value is not None:
        return wording.spaced(value)
    return wording.cell(value, form)


def _filled(columns: list[tuple[Any, ...]], records: list[dict[str, Any]]) -> list[tuple[Any, ...]]:
    """The columns in which some row has a value. Each starts with its key."""
    return [column for column in columns if any(r.get(column[0]) is not None for r in records)]
