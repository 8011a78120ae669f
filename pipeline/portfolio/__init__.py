"""What a signal earns: weights, costs and performance, for features and models alike."""

from panelgrove.portfolio.notebook import Backtest, backtest
from panelgrove.portfolio.rebalancing import Rebalance, rebalance
from panelgrove.portfolio.tables import portfolio_tables

__all__ = ["Backtest", "Rebalance", "backtest", "portfolio_tables", "rebalance"]
