"""What scores earn: policies, cost models and the simulator, for features and models alike."""

from panelgrove.portfolio.backtesting import Backtest, backtest
from panelgrove.portfolio.costs import CostModel, MarketCosts, ProportionalCosts, Rates
from panelgrove.portfolio.policies import (
    Policy,
    QuantileWeights,
    RankWeights,
    Rebalance,
    Snapshot,
    rebalance,
)
from panelgrove.portfolio.simulator import Simulation, simulate

__all__ = [
    "Backtest",
    "CostModel",
    "MarketCosts",
    "Policy",
    "ProportionalCosts",
    "QuantileWeights",
    "RankWeights",
    "Rates",
    "Rebalance",
    "Simulation",
    "Snapshot",
    "backtest",
    "rebalance",
    "simulate",
]
