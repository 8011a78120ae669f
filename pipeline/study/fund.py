"""Settings of the fund, whose defaults are the `Fund` policy's too."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from panelgrove.study.section import Section

DOLLARS = 1e8
NEUTRAL: dict[str, Any] = {"beta": (0, 0), "sectors": (0, 0)}

Range = tuple[float | None, float | None]


class FundSettings(Section):
    """The book that is run on each model's scores, where volume is known."""

    capital: float | None = Field(
        None,
        gt=0,
        le=1e18,
        description="In the data's currency; unset, 100 million dollars' worth. It stays the same "
        "in every period.",
    )
    style: Literal["market_neutral", "long_only"] = Field(
        "market_neutral",
        description="`market_neutral` holds as much short as long. `long_only` is fully invested, "
        "and its risk, positions and exposures are measured from the benchmark's.",
    )
    benchmark: str | None = Field(
        None, description="For `long_only`, the column of the benchmark's weights; unset, the size."
    )
    risk_aversion: float = Field(
        10, ge=0.01, le=1e6, description="Twice the return that a unit of variance must earn."
    )
    max_position: float = Field(
        0.02, gt=0, le=1, description="The largest position, as a share of capital."
    )
    max_position_days: float | None = Field(
        1, gt=0, le=1e6, description="The largest position, in days of the firm's volume."
    )
    max_participation: float | None = Field(
        0.25, gt=0, le=1e6, description="The largest trade, as a share of a day's volume."
    )
    max_leverage: float | None = Field(
        2, gt=0, le=100, description="The most that longs and shorts add up to, over capital."
    )
    max_turnover: float | None = Field(
        None,
        gt=0,
        le=100,
        description="The most that one period's purchases and sales add up to, over capital. A "
        "long-only fund's first purchase is exempt.",
    )
    bounds: dict[str, Range | None] = Field(
        {},
        description="Limits on the exposure to `beta`, to each of the `sectors`, or to the "
        "standardised rank of `size` or a feature: a number for that much either way, or "
        "`[least, most]`. `beta` and `sectors` are 0 unless they are given, or freed with `null`.",
    )
    capacity: list[Annotated[float, Field(gt=0, le=1e6)]] = Field(
        [0.1, 0.3, 3, 10],
        max_length=20,
        description="The other sizes on the capacity curve, as multiples of `capital`.",
    )

    @field_validator("bounds", mode="before")
    @classmethod
    def _a_number_holds_either_way(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: (-v, v) if isinstance(v, int | float) else v for k, v in given.items()}

    @field_validator("bounds")
    @classmethod
    def _ranges_rise(cls, bounds: dict[str, Range | None]) -> dict[str, Range | None]:
        for name, (least, most) in ((k, v) for k, v in bounds.items() if v is not None):
            if least is not None and most is not None and least > most:
                raise ValueError(f"the least {name}, {least:g}, is above the most. Swap them.")
        return bounds

    def check_columns(self, runs: bool, has_size: bool) -> None:
        """Refuse settings that need a column which the study does not name."""
        if not runs and self.model_dump() != FundSettings().model_dump():
            raise ValueError(
                "a fund needs each firm's volume and identity. Name their columns as "
                "liquidity.volume and panel.entity, or remove `fund`."
            )
        if self.style == "long_only" and self.benchmark is None and not has_size:
            raise ValueError(
                "a long-only fund needs a benchmark. Set fund.benchmark or panel.size."
            )

    def capital_at(self, per_dollar: float | None = None) -> float:
        """The capital in the data's currency, of which `per_dollar` units make a dollar."""
        return self.capital or DOLLARS * (per_dollar or 1)
