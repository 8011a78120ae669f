"""A simulated market whose truth is known: for the demo, the examples and the tests."""

from panelgrove.simulation.market import PLANTED, SimulatedMarket, simulate_market

__all__ = ["PLANTED", "SimulatedMarket", "simulate_market"]
