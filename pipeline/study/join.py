"""Settings of the feature files that are joined to the panel."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from panelgrove.study.files import FileSettings, Texts
from panelgrove.study.section import DataPath

_UNITS = {
    "period": ("periods", 1),
    "day": ("days", 1),
    "week": ("days", 7),
    "month": ("months", 1),
    "quarter": ("months", 3),
    "year": ("months", 12),
}
_LONGEST = {"periods": 25_000, "days": 36_500, "months": 1_200}


class Span(NamedTuple):
    """A length of time, in the panel's `periods`, calendar `days` or calendar `months`."""

    length: int
    unit: str

    @classmethod
    def of(cls, typed: object) -> "Span":
        """Read `2`, `45 days`, `6 months`, `1 year`, or short forms such as `45d` and `6mo`."""
        match = re.fullmatch(r"(\d{1,9})\s*([a-z]*)", str(typed).strip().lower())
        for name, (unit, factor) in _UNITS.items():
            if match and f"{name}s".startswith(match[2]):
                if (length := int(match[1]) * factor) <= _LONGEST[unit]:
                    return cls(length, unit)
                break
        raise ValueError(
            f"give a whole number of the panel's periods, or a time such as '45 days', '6 months' "
            f"or '1 year', from 0 to a century, not {typed!r}."
        )


def _checked_span(given: Any) -> Any:
    Span.of(given)
    return given


TypedSpan = Annotated[int | str, BeforeValidator(_checked_span)]


class JoinSettings(FileSettings):
    """A further file of features."""

    path: DataPath = Field(description="The file, in any format that the panel may have.")
    date: str | None = Field(default=None, description="Its date column; unset, `panel.date`.")
    entity: str | None = Field(default=None, description="Its firm column; unset, `panel.entity`.")
    layout: Literal["long", "wide"] | None = Field(
        default=None,
        description="`wide` is a row per date and a column per firm; unset, a file is wide if it "
        "has no firm column and `entity` names none.",
    )
    name: str | None = Field(
        default=None,
        min_length=1,
        description="The name of a wide file's feature; unset, the file's name.",
    )
    features: Texts | None = Field(
        default=None, description="Names or globs; unset, every numeric column but the keys."
    )
    exclude: Texts = Field(
        default=[], description="Names or globs of columns that are not features."
    )
    lag: TypedSpan | None = Field(
        default=None,
        description="How long after its date a figure may be used: a number of the panel's "
        "periods, or a time such as `4 months`. A file that is quarterly, annual or slower than "
        "the panel must state it.",
    )
    max_age: TypedSpan | None = Field(
        default=None,
        description="How long after its date a figure expires, typed like `lag`; unset, it serves "
        "for one period, or in a slower file for twice the time between a firm's rows.",
    )
    period: Texts | None = Field(
        default=None,
        description="In a file dated by publication, the column of the period that a row "
        "describes, or those of its year and quarter; unset, a column that looks like it; `[]`, "
        "none.",
    )

    @model_serializer(mode="wrap")
    def _without_unset_period(self, dump: SerializerFunctionWrapHandler) -> Any:
        """Some released studies lack the setting, and their stored digests must still match."""
        return {k: v for k, v in dump(self).items() if k != "period" or v is not None}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.layout == "wide" and (self.features is not None or self.exclude):
            raise ValueError("a wide file holds one feature. Remove features and exclude.")
        if self.lag is not None and self.max_age is not None:
            lag, age = Span.of(self.lag), Span.of(self.max_age)
            if lag.unit == age.unit and age.length < lag.length:
                raise ValueError(
                    f"max_age ({self.max_age}) is less than lag ({self.lag}). Both count from a "
                    "figure's own date, so it would expire before it may be used. Raise max_age."
                )
        return self
