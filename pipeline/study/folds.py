"""Settings of the walk-forward folds, and of the holdout that follows them."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from panelgrove.study.data import YEARS
from panelgrove.study.section import Section

MAX_PERIODS = 100_000


class FoldSettings(Section):
    """The training and validation windows."""

    count: int = Field(ge=1, le=1_000, description="The number of walk-forward folds.")
    train: Annotated[int, Field(ge=1, le=MAX_PERIODS)] | Literal["expanding"] = Field(
        description="The periods in a training window, or `expanding` for all earlier ones."
    )
    validation: int = Field(ge=1, le=MAX_PERIODS, description="The periods in a validation window.")
    gap: int | None = Field(
        default=None,
        ge=0,
        le=MAX_PERIODS,
        description="The periods between the two; unset, the horizon.",
    )

    @field_validator("train", mode="wrap")
    @classmethod
    def _one_complaint(cls, given: Any, validate: Any) -> Any:
        try:
            return validate(given)
        except ValueError as error:
            raise ValueError(
                f"give 1 to {MAX_PERIODS:,} periods or 'expanding', not {given!r}."
            ) from error


class HoldoutSettings(Section):
    """The last dates, which stay sealed until they are opened."""

    start: date | None = Field(default=None, description="The first sealed day.")
    end: date | None = Field(default=None, description="Labels known after this day are left out.")
    last: int | None = Field(
        default=None,
        ge=1,
        le=MAX_PERIODS,
        description="A rolling seal: the panel's last N periods.",
    )

    @field_validator("start", "end", mode="before")
    @classmethod
    def _not_a_number(cls, given: Any) -> Any:
        if isinstance(given, int | float):
            raise ValueError(f"write the date as YYYY-MM-DD, not {given}.")
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.start is None) == (self.last is None):
            raise ValueError("give either start (a date) or last (a number of periods).")
        if self.start is not None and self.start.year not in YEARS:
            raise ValueError(f"start ({self.start}) is not near any data. Give a day in the panel.")
        if self.end is not None and self.start is None:
            raise ValueError("a rolling seal has no end. Remove end, or give start.")
        if self.start is not None and self.end is not None and self.end < self.start:
            raise ValueError(f"end ({self.end}) is before start ({self.start}).")
        return self
