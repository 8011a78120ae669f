"""Regime and volatility indicators, as Polars expressions."""

from panelgrove.regimes.indicators.expressions import (
    MARKET_REGIMES,
    choppiness,
    garch_forecast,
    hurst_exponent,
    market_regime,
    realized_volatility,
    regime_conditional,
    rolling_entropy,
    volatility_regime_shares,
)

__all__ = [
    "MARKET_REGIMES",
    "choppiness",
    "garch_forecast",
    "hurst_exponent",
    "market_regime",
    "realized_volatility",
    "regime_conditional",
    "rolling_entropy",
    "volatility_regime_shares",
]
