"""Reading a study file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from panelgrove.errors import InputError, refusing_exit
from panelgrove.study.model import Study
from panelgrove.study.section import refusal


class _Loader(yaml.SafeLoader):
    """A loader that refuses two equal keys, of which YAML would keep the last in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                problem = f"'{key.value}' is given twice; keep one"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)

    def construct_document(self, node: yaml.Node) -> Any:
        """A bare `live:` or `fund:` asks for its defaults. Only a written `null` leaves it out."""
        settings = super().construct_document(node)
        typed = node.value if isinstance(node, yaml.MappingNode) else []
        bare = [
            key.value for key, value in typed if key.value in ("live", "fund") and value.value == ""
        ]
        return settings | {key: {} for key in bare} if bare else settings


@refusing_exit()
def load_study(
    path: str | Path,
    data: Mapping[str, Path] | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Study:
    """Read and validate a study file. Paths in it are relative to the file.

    `data` gives sections, such as `panel`, a path in place of the one in the file, if any.
    `changes` gives settings other values, by dotted keys such as `trees.max_depth`.
    """
    path = Path(path)
    try:
        with path.open("rb") as stream:
            settings = yaml.load(stream, _Loader)
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    for name, file in (data or {}).items():
        if not (isinstance(settings, dict) and isinstance(settings.get(name), dict)):
            raise InputError(f"{path} needs a `{name}` section, to name that table's columns.")
        settings[name]["path"] = file
    for key, value in (changes or {}).items():
        settings = _changed(settings, key.split("."), value)
    try:
        return Study.model_validate(settings, context={"folder": path.resolve().parent})
    except ValidationError as error:
        raise refusal(f"{path} is not a valid study", error) from error


def _changed(held: Any, path: list[str], value: Any) -> Any:
    """A copy with one value replaced. A list's item goes by its `name`, or its number from 1."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(held, list):
        for at, item in enumerate(held):
            if key == str(at + 1) or (isinstance(item, dict) and key == item.get("name")):
                return [*held[:at], _changed(item, rest, value), *held[at + 1 :]]
        raise InputError(f"The list has no item '{key}'. Give an item's name, or its number.")
    if not isinstance(held, dict | None):
        raise InputError(f"{held!r} is a value, so it has no setting '{key}'.")
    return {**(held or {}), key: _changed((held or {}).get(key), rest, value)}
