"""Settings that say how a data file is written."""

from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from panelgrove.study.section import Section

_USUAL_CODE = "-99.99"


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str | int | float) else given


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError) as error:
        raise ValueError(f"unknown time zone '{name}'. Use one like Europe/London.") from error
    return name


Texts = Annotated[list[str], BeforeValidator(_as_list)]
TimeZone = Annotated[str, AfterValidator(_known_zone)]


class FileSettings(Section):
    """How a file is written. The defaults read most files."""

    missing: Texts = Field(
        default=[_USUAL_CODE],
        description="Codes for a missing value, besides an empty cell, NA, NaN, null and `.`. "
        "They add to -99.99, which only an empty list removes.",
    )
    date_format: str | None = Field(
        default=None,
        description="A `strptime` format such as `%d/%m/%Y`, or `excel`, `sas` or `unix` for "
        "counts of days; unset, the column decides.",
    )
    timezone: TimeZone | None = Field(
        default=None,
        description="Convert timestamps that have a zone to this one before taking the day.",
    )
    separator: str | None = Field(
        default=None,
        pattern=r"^[\t !#-~]$",
        description="The field separator; unset, the header's comma, semicolon, tab or bar.",
    )
    decimal_comma: bool | None = Field(
        default=None,
        description="Numbers are written as 0,5; unset, the numbers decide, unless commas "
        "separate the fields.",
    )
    thousands: Literal[",", ".", " ", "'"] | None = Field(
        default=None, description="The mark between thousands, if numbers have one."
    )
    encoding: str = Field(
        default="utf-8", description="The encoding of a text file, such as `cp1252`."
    )
    header_row: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="The row of column names, from 1; unset, the row that has the study's names.",
    )
    sheet: str | None = Field(
        default=None, description="The sheet of a workbook; unset, the first that is not hidden."
    )

    @field_validator("missing")
    @classmethod
    def _with_the_usual_code(cls, codes: list[str]) -> list[str]:
        return [*codes, _USUAL_CODE] if codes and _USUAL_CODE not in codes else codes

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError as error:
            raise ValueError(f"unknown encoding '{name}'. Use one like cp1252.") from error
        return name
