"""Writes reference/settings.md from the settings' own declarations. Run it after a change."""

from pathlib import Path
from typing import Annotated, Literal, get_args, get_origin

import yaml
from pydantic import BaseModel

from panelgrove.study import Study
from panelgrove.study.files import FileSettings

PAGE = Path(__file__).parent / "reference" / "settings.md"
FIRST_HEADING = "## Top level"
BOUNDS = {"ge": "from", "gt": "above", "le": "to", "lt": "below"}


def page():
    introduction = PAGE.read_text(encoding="utf-8").partition(FIRST_HEADING)[0]
    shared = section("## File settings", FileSettings, "", skip=())
    return introduction + "\n".join([*section(FIRST_HEADING, Study, ""), *shared])


def section(heading, model, prefix, skip=tuple(FileSettings.model_fields)):
    reads_a_file = issubclass(model, FileSettings) and skip
    lines = [heading, ""]
    lines += ["It also takes the [file settings](#file-settings).", ""] if reads_a_file else []
    lines += ["| key | default | values | meaning |", "|---|---|---|---|"]
    inner = []
    for name, field in model.model_fields.items():
        key = field.alias or name
        sections = [k for k in kinds(field.annotation) if is_section(k)]
        if field.description and not (reads_a_file and name in skip):
            meaning = field.description.replace("|", "\\|")
            lines.append(f"| `{key}` | {default(field)} | {values(field)} | {meaning} |")
        for kind in sections:
            form = f" with `{distinctive(kind, sections)}`" if len(sections) > 1 else ""
            inner += section(f"## `{prefix}{key}`{form}", kind, f"{prefix}{key}.")
    return [*lines, "", *inner]


def distinctive(kind, sections):
    """The required key that tells one form of a list's item from the others."""
    others = {name for other in sections if other is not kind for name in other.model_fields}
    own = ((name, f) for name, f in kind.model_fields.items() if name not in others)
    return next(field.alias or name for name, field in own if field.is_required())


def is_section(kind):
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def kinds(annotation):
    """An annotation, and every one inside it."""
    yield annotation
    if get_origin(annotation) is not Literal:
        inside = get_args(annotation)
        for each in inside[:1] if get_origin(annotation) is Annotated else inside:
            yield from kinds(each)


def default(field):
    if field.is_required():
        return "required"
    if field.default is None or field.default in ([], {}):
        return ""
    return f"`{yaml.safe_dump([field.default], default_flow_style=True).strip()[1:-1]}`"


def values(field):
    literals = [k for k in kinds(field.annotation) if get_origin(k) is Literal]
    choices = [f"`{choice}`" for literal in literals for choice in get_args(literal)]
    found = {b: getattr(limit, b) for limit in field.metadata for b in BOUNDS if hasattr(limit, b)}
    limits = " ".join(f"{BOUNDS[b]} {found[b]:,.12g}" for b in BOUNDS if b in found)
    return ", ".join(filter(None, [*dict.fromkeys(choices), limits]))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
