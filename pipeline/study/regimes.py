"""Settings of the regime stage."""

from typing import Literal

from pydantic import Field, field_validator

from panelgrove.study.section import Section

IndicatorName = Literal[
    "realized_volatility",
    "garch_forecast",
    "rolling_entropy",
    "hurst_exponent",
    "choppiness",
    "market_regime",
    "volatility_regime_shares",
    "regime_conditional",
]

INDICATOR_NEEDS: dict[IndicatorName, tuple[str, ...]] = {
    "realized_volatility": (),
    "garch_forecast": (),
    "rolling_entropy": (),
    "hurst_exponent": (),
    "choppiness": ("high", "low"),
    "market_regime": ("high", "low", "volume"),
    "volatility_regime_shares": (),
    "regime_conditional": ("high", "low", "volume"),
}
"""The market columns that each indicator reads, beyond the close."""


class RegimeSettings(Section):
    """The market features, the hidden Markov model, the three designs and IC by regime."""

    n_states: int = Field(2, ge=2, le=10, description="Hidden states, numbered from the calmest.")
    inputs: list[Literal["returns", "volatility"]] = Field(
        ["returns", "volatility"],
        description="What the model reads: `[returns, volatility]` or `[returns]`.",
    )
    n_restarts: int = Field(3, ge=1, le=100, description="Fits per fold; the likeliest is kept.")
    max_iterations: int = Field(
        200, ge=1, le=100_000, description="EM iterations after which a fit has not converged."
    )
    tolerance: float = Field(
        0.01, gt=0, le=100, description="A fit has converged once its log likelihood gains less."
    )
    seed: int = Field(0, ge=0, lt=2**31, description="Seed of the restarts.")
    min_fit_days: int = Field(
        100, ge=20, le=100_000, description="The fewest usable market days in a training window."
    )
    separation_level: float = Field(
        0.01, gt=0, lt=1, description="Level of the test that states separate next-day variance."
    )
    max_stale_days: int = Field(
        10,
        ge=0,
        le=366,
        description="How many calendar days a market value may be older than a decision time. "
        "For the index that `prices` builds, whose holes are closures, the default is 366.",
    )
    volatility_window: int = Field(
        21,
        ge=2,
        le=2520,
        description="Days behind the volatility and the volatility index's level.",
    )
    momentum_short: int = Field(21, ge=2, le=2520, description="Days behind short momentum.")
    momentum_long: int = Field(
        63,
        ge=2,
        le=2520,
        description="Days behind long momentum and the volatility index's spread.",
    )
    target_days: int = Field(
        5, ge=1, le=252, description="The designs forecast the sum of this many daily returns."
    )
    indicators: list[IndicatorName] = Field(
        [], description="Indicators that the designs read beside the market features."
    )
    min_feature_coverage: float = Field(
        0.5,
        gt=0,
        le=1,
        description="The share of training days that a design's feature must cover.",
    )
    min_expert_days: int = Field(
        20, ge=2, le=100_000, description="A state with fewer training days gets no expert."
    )
    min_state_periods: int = Field(
        10, ge=2, le=100_000, description="IC by regime is tested with this many periods a state."
    )
    min_state_episodes: int = Field(
        3, ge=2, le=10_000, description="IC by regime is tested with this many episodes a state."
    )
    fdr_alpha: float = Field(
        0.05, gt=0, lt=1, description="False-discovery rate of IC by regime, across features."
    )
    fdr_method: Literal["bh", "by"] = Field(
        "bh", description="Benjamini-Hochberg (`bh`) or Benjamini-Yekutieli (`by`)."
    )

    @field_validator("inputs")
    @classmethod
    def _returns_first(cls, inputs: list[str]) -> list[str]:
        if "returns" not in inputs:
            raise ValueError("states are ordered by the variance of returns, so include `returns`.")
        return sorted(set(inputs))
