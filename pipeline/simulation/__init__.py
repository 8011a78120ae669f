"""A simulated market whose truth is known: for the demo, the examples and the tests."""

from panelgrove.simulation.market import PLANTED, SimulatedMarket, simulate_market
from panelgrove.simulation.prices import simulate_prices

__all__ = ["PLANTED", "SimulatedMarket", "simulate_market", "simulate_prices"]
