"""Settings of the daily market index."""

from typing import Self

from pydantic import Field, model_validator

from panelgrove.study.files import FileSettings
from panelgrove.study.section import DataPath


class VolatilityFileSettings(FileSettings):
    """A second file, which holds the volatility index."""

    path: DataPath = Field(description="The file that has `market.volatility_index`.")
    date: str | None = Field(default=None, description="Its date column; unset, `market.date`.")


class MarketSettings(FileSettings):
    """The daily index from which regimes are estimated."""

    path: DataPath = Field(description="A daily series of a market index.")
    date: str = Field(description="The date column.")
    close: str = Field(description="The index level column.")
    returns: bool = Field(
        default=False,
        description="`market.close` holds daily returns, which are compounded into a level.",
    )
    percent: bool = Field(default=False, description="Those returns are in percent.")
    drop_filler: bool = Field(
        default=True, description="Drop weekends and holidays that repeat the last close."
    )
    volatility_index: str | None = Field(
        default=None, description="The column of an index like the VIX."
    )
    volatility_file: VolatilityFileSettings | None = Field(
        default=None, description="Where the volatility index is, if it has a file of its own."
    )
    high: str | None = Field(default=None, description="The column of daily highs.")
    low: str | None = Field(default=None, description="The column of daily lows.")
    volume: str | None = Field(default=None, description="The column of daily volume.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.volatility_file is not None and self.volatility_index is None:
            raise ValueError("volatility_file needs volatility_index, the column to read from it.")
        if self.percent and not self.returns:
            raise ValueError("percent is for returns. Set returns: true, or remove it.")
        if self.returns and (self.high or self.low):
            raise ValueError("high and low need the index's own level. Remove them, or returns.")
        return self
