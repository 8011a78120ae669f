"""Daily prices: their layouts, the bars in them, and the trading days that those show."""

from panelgrove.inputs.prices.reading import read_bars

__all__ = ["read_bars"]
