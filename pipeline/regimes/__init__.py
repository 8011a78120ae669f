"""Market regimes: the model, its use in forecasts, IC by regime, and the indicator catalog.

The examples in this package start from these names:

>>> from datetime import date
>>> import polars as pl
>>> from panelgrove.simulation import simulate_market
>>> sample = simulate_market(firms=100, months=60)
>>> market = sample.market
"""

from panelgrove.regimes.alignment import as_of
from panelgrove.regimes.comparison import DesignComparison, compare_designs
from panelgrove.regimes.designs import (
    DESIGN_TABLES,
    compare_fold_designs,
    design_differences,
    summarize_designs,
)
from panelgrove.regimes.features import indicator_columns, market_features, trend_days
from panelgrove.regimes.fitting import FIT_TABLES, fit_fold_regimes
from panelgrove.regimes.ic import ic_by_regime
from panelgrove.regimes.indicators import (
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
from panelgrove.regimes.model import RegimeModel

__all__ = [
    "DESIGN_TABLES",
    "FIT_TABLES",
    "MARKET_REGIMES",
    "DesignComparison",
    "RegimeModel",
    "as_of",
    "choppiness",
    "compare_designs",
    "compare_fold_designs",
    "design_differences",
    "fit_fold_regimes",
    "garch_forecast",
    "hurst_exponent",
    "ic_by_regime",
    "indicator_columns",
    "market_features",
    "market_regime",
    "realized_volatility",
    "regime_conditional",
    "rolling_entropy",
    "summarize_designs",
    "trend_days",
    "volatility_regime_shares",
]
