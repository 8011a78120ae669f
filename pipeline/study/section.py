"""What every section of the study file has in common."""

import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from panelgrove.errors import InputError, UndeclaredSetting, suggestion


def _beside_the_study(path: Path, info: ValidationInfo) -> Path:
    folder = (info.context or {}).get("folder", Path.cwd())
    return (folder / path.expanduser()).resolve()


DataPath = Annotated[Path, AfterValidator(_beside_the_study)]
"""A path that is relative to the study file as typed, and absolute once loaded."""


class Section(BaseModel):
    """Frozen settings that refuse an unknown key and suggest the nearest known one."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )

    _key: str = PrivateAttr("")
    """Where the section stands in the study, in a copy from which a stage's settings were cut."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in type(self).model_fields:
                raise UndeclaredSetting(
                    f"A stage read the setting {self._key}{name} without declaring it, so a change "
                    "to it would go unnoticed. Add it to the stage's `settings`."
                )
            return super().__getattr__(name)

    @classmethod
    def of(cls, given: "Self | Mapping[str, Any] | None" = None, /, **keys: Any) -> Self:
        """The section that a library call was given, as a section or as its keys."""
        try:
            return cls.model_validate({**dict(given or {}), **keys} if keys else given)
        except ValidationError as error:
            raise refusal("Bad settings", error) from error

    def paths(self) -> list[Path]:
        """The files and folders that this section and those inside it name."""
        values = [
            v for held in vars(self).values() for v in (held if type(held) is list else [held])
        ]
        inner = [path for value in values if isinstance(value, Section) for path in value.paths()]
        return [*(value for value in values if isinstance(value, Path)), *inner]

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if given is None:
            return {}
        known = list(cls.model_fields)
        for key in given if isinstance(given, dict) else ():
            if key not in known:
                hint = suggestion(str(key).lower(), known, f"Use: {', '.join(known)}.", cutoff=0.5)
                raise ValueError(f"unknown key '{key}'. {hint}")
        return given


def refusal(heading: str, error: ValidationError) -> InputError:
    """A validation error as an `InputError`, with each problem on a line after its key."""
    return InputError("\n  ".join([f"{heading}:", *map(_describe, error.errors())]))


def _describe(problem: Any) -> str:
    where = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    if problem["type"] == "missing" or (problem["input"] is None and "type" in problem["type"]):
        cause = "this setting is required."
    elif problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] == "model_type":
        cause = f"give `key: value` lines, not {reprlib.repr(problem['input'])}."
    else:
        cause = f"{problem['msg']}, not {reprlib.repr(problem['input'])}."
    return f"{where}: {cause}" if where else cause
