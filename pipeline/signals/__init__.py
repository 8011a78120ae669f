"""Characteristics from daily prices."""

from panelgrove.inputs.prices.bars import clean_bars
from panelgrove.signals.expressions import signal_expressions
from panelgrove.signals.notebook import price_faults, signals_from_prices, summarize_periods

__all__ = [
    "clean_bars",
    "price_faults",
    "signal_expressions",
    "signals_from_prices",
    "summarize_periods",
]
