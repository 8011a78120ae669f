"""Settings of which rows are studied."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator, model_validator

from panelgrove.study.files import FileSettings
from panelgrove.study.section import DataPath, Section

FUNCTIONS = (
    *("abs", "ceil", "floor", "round", "sign", "sqrt", "exp", "ln", "log", "log10", "pow", "power"),
    *("mod", "greatest", "least", "coalesce", "nullif", "cast", "extract", "date"),
    *("lower", "upper", "trim", "length", "left", "right", "substr", "starts_with", "ends_with"),
)
"""All that a condition may call. Each reads one row."""
_BEFORE_A_BRACKET = ("and", "or", "not", "in", "between", "case", "when", "then", "else", "from")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`""")
_CALL = re.compile(r"(\w+)\s*\(")
_BEYOND_THE_ROW = re.compile(r"\b(select|over|with|values|table)\b|--|/\*|[;\\$\[#]")


class MemberSettings(FileSettings):
    """A file of an index's members. Text alone stands for its `path`."""

    path: DataPath = Field(description="A row for each spell in the index, or each date's list.")
    entity: str | None = Field(
        default=None, description="Its firm column; unset, `panel.entity` or a usual name."
    )
    date: str | None = Field(
        default=None, description="The date of a list; unset, `panel.date` or a usual name."
    )
    start: str | None = Field(
        default=None, description="A spell's first day; unset, a name like `start_date` or `from`."
    )
    end: str | None = Field(
        default=None,
        description="A spell's last day, which is empty while it lasts; unset, a name like "
        "`end_date` or `thru`.",
    )

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str | Path) else given


class UniverseSettings(Section):
    """The rules that leave rows out of the study."""

    members: MemberSettings | None = Field(
        default=None,
        description="A file of an index's members, as spells or as lists by date. A row is left "
        "out before ranking unless its firm is a member at its decision time.",
    )
    where: str | None = Field(
        default=None,
        min_length=1,
        max_length=10_000,
        description="An SQL condition on a row's own columns, such as `price >= 5`. A row is left "
        "out before ranking unless it is true.",
    )
    min_size_rank: float = Field(
        default=0.0,
        ge=0,
        lt=1,
        description="The share of each date's smallest firms to leave out before ranking, by "
        "`panel.size` and among the rows that `members` and `where` keep.",
    )

    @field_validator("where")
    @classmethod
    def _reads_one_row(cls, where: str | None) -> str | None:
        bare = _QUOTED.sub(" quoted ", where or "").lower()
        calls = [f"{n}()" for n in _CALL.findall(bare) if n not in FUNCTIONS + _BEFORE_A_BRACKET]
        if found := [match[0] for match in _BEYOND_THE_ROW.finditer(bare)] + calls:
            raise ValueError(
                f"'{found[0]}' is not allowed. A condition reads the row's own columns, so it has "
                "no aggregate, window, subquery, table or comment. Put a column's name in double "
                f"quotes if it is such a word. The functions are: {', '.join(FUNCTIONS)}."
            )
        return where

    @property
    def narrows(self) -> bool:
        """Whether any row may be left out."""
        return self.members is not None or self.where is not None or self.min_size_rank > 0
