"""Settings of the file of factor returns."""

from pydantic import Field

from panelgrove.study.files import FileSettings, Texts
from panelgrove.study.section import DataPath


class FactorSettings(FileSettings):
    """Factor returns, each dated by the period in which it was earned."""

    path: DataPath = Field(
        description="One of Kenneth French's CSV or zip files as it was downloaded, or any table "
        "with a row per period and a column per factor."
    )
    date: str | None = Field(
        None,
        description="The column of dates; unset, `date`, or `year` with `month`, or the first.",
    )
    percent: bool | None = Field(
        None, description="Returns are in percent; unset, the size of the earliest ones decides."
    )
    columns: Texts | None = Field(
        None, min_length=1, description="The factors; unset, every numeric column but `RF`."
    )
    market: str | None = Field(
        None,
        description="The market's factor; unset, the one with a name like `Mkt-RF` or `market`.",
    )
    excess_label: bool = Field(
        False,
        description="The label is net of the risk-free rate already, so the tables for papers do "
        "not take `RF` off it.",
    )
    missing: Texts = Field(
        default=["-99.99", "-999"],
        description="Codes for a missing value, besides an empty cell, NA, NaN, null and `.`.",
    )
