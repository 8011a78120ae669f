"""Settings of what it costs to trade each firm."""

from pydantic import Field

from panelgrove.study.section import Section

COLUMNS = ("volume", "volatility", "half_spread")
"""The settings that name a column. A panel's rows hold each under the setting's own name."""
SIGNALS = {"volume": "dollar_volume", "volatility": "vol_12m"}
"""The signals from daily prices that fill those which are not named."""


class LiquiditySettings(Section):
    """The columns and the constants from which spreads, impact and borrowing fees are estimated."""

    volume: str | None = Field(
        None,
        description="The panel's column of the money traded a day, in the data's currency. Daily "
        "prices supply `dollar_volume`.",
    )
    volatility: str | None = Field(
        None,
        description="The panel's column of daily volatility, as a decimal (0.02). Daily prices "
        "supply `vol_12m`; otherwise it is estimated from each firm's past returns.",
    )
    half_spread: str | None = Field(
        None,
        description="The panel's column of half the bid-ask spread, as a share of the price "
        "(0.001 for 10 basis points), in place of the estimate.",
    )
    per_dollar: float | None = Field(
        None,
        gt=0,
        description="Units of the data's currency to a US dollar; unset, 1, unless daily prices "
        "show that their volumes are in another currency.",
    )
    spread_scale: float = Field(
        4,
        ge=0,
        description="The half spread is this times volatility^(2/3) over dollar volume^(1/3).",
    )
    impact_scale: float = Field(
        0.5,
        ge=0,
        description="A trade moves the price by this times the volatility, times the root of its "
        "share of a day's volume.",
    )
    borrow_fee: float = Field(
        0.005, ge=0, le=1, description="The yearly fee on short positions, as a decimal."
    )
