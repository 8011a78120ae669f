"""Simulated daily prices with one planted effect."""

import numpy as np
import polars as pl

FIRST_DAY = np.datetime64("2012-01-02")


def simulate_prices(firms: int = 100, days: int = 2_600, seed: int = 0) -> pl.DataFrame:
    """Daily bars in which part of each day's move reverses over the following weeks.

    The columns are timestamp, symbol, close and volume. Signals of recent returns therefore predict
    with a negative IC, and volume tells nothing.

    Args:
        firms: The number of firms, all of which trade on every day.
        days: The number of weekdays, from 2 January 2012.
        seed: The seed of every random draw.

    Example:
        >>> simulate_prices(firms=5, days=100).shape
        (500, 4)
    """
    rng = np.random.default_rng(seed)
    dates = np.busday_offset(FIRST_DAY, np.arange(days))
    moves = rng.normal(0.0003, 0.008, (days, 1)) + rng.normal(0, 0.015, (days, firms))
    pressure = np.zeros((days, firms))
    for day in range(1, days):
        pressure[day] = 0.93 * pressure[day - 1] + rng.normal(0, 0.012, firms)
    close = 50 * np.exp(moves.cumsum(axis=0) + pressure)
    traded = rng.lognormal(15, 1.2, firms) * rng.lognormal(0, 0.5, (days, firms))
    return pl.DataFrame(
        {
            "timestamp": np.repeat(dates, firms),
            "symbol": np.tile([f"T{firm:03d}" for firm in range(firms)], days),
            "close": close.ravel(),
            "volume": (traded / close).round().ravel(),
        }
    )
