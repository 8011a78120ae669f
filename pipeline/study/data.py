"""Settings of the panel, and the frequencies and years that its dates may have."""

from typing import Literal

from pydantic import Field

from panelgrove.study.files import FileSettings, Texts
from panelgrove.study.join import JoinSettings
from panelgrove.study.section import DataPath

Frequency = Literal["daily", "weekly", "monthly", "quarterly", "annual"]

PERIODS_PER_YEAR = {"daily": 252, "weekly": 52, "monthly": 12, "quarterly": 4, "annual": 1}
YEARS = range(1700, 2300)


class PanelSettings(FileSettings):
    """The table of features, with a row for each firm and period."""

    path: DataPath = Field(
        description="A table: Parquet (a file or a folder), CSV, TSV, xlsx, Feather, SAS or Stata."
    )
    date: str = Field(description="The date column.")
    entity: str | None = Field(description="The firm identifier column, or null if there is none.")
    frequency: Frequency = Field(description="The length of a period.")
    layout: Literal["long", "wide"] = Field(
        default="long",
        description="`wide` is a row per date and a column per firm, of one feature that takes "
        "the file's name.",
    )
    features: Texts | None = Field(
        default=None,
        description="Names or globs; unset, every numeric column that has no other role.",
    )
    exclude: Texts = Field(
        default=[], description="Names or globs of columns that are not features."
    )
    join: list[JoinSettings] = Field(
        default=[], description="Further files of features, joined as of each decision time."
    )
    size: str | None = Field(default=None, description="The market value column.")
    check_size: bool = Field(
        default=True, description="Refuse a size that looks like logs, ranks or standard scores."
    )
    signed: Texts | None = Field(
        default=None,
        description="The columns whose sign is a flag, as in CRSP's prices, and is dropped; unset, "
        "the size and the columns named like a price or a market value, if they look signed.",
    )
    drop_filler: bool = Field(
        default=True,
        description="Drop rows that hold only keys, and a daily study's weekends and holidays.",
    )
    group: str | None = Field(default=None, description="The sector column.")
    known_at: Literal["start", "end"] | None = Field(
        default=None,
        description="The end of its period at which a row is known, for first-of-month dates.",
    )
    sample_firms: int | None = Field(
        default=None, ge=1, le=10_000_000, description="Keep only this many firms, for a quick run."
    )

    @property
    def periods_per_year(self) -> int:
        return PERIODS_PER_YEAR[self.frequency]
