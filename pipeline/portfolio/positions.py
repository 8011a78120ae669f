"""One period's positions: their weights, what they earn, and the trade that reaches them.

The kernels serve features and models alike. Their arrays have an element for each firm. A rank is
NaN where the firm has no score, and a weight is negative where it is sold short.
"""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, error_model="numpy")
def leg_edges(ranks: np.ndarray, groups: int, min_obs: int) -> tuple[float, float]:
    """The lowest group that exists lies below the first rank; the highest begins at the second."""
    count, lowest, highest = np.int32(0), np.int32(2 * len(ranks)), np.int32(0)
    for row in range(len(ranks)):
        doubled = np.int32(ranks[row] + ranks[row] if ranks[row] > 0 else np.float32(0))
        count += doubled > 0
        highest = max(highest, doubled)
        lowest = min(lowest, doubled if doubled > 0 else np.int32(2 * len(ranks)))
    if count < min_obs or lowest == highest:
        return np.nan, np.nan
    bottom, top = (lowest - 2) * groups // (2 * count), (highest - 2) * groups // (2 * count)
    if bottom == top:
        return np.nan, np.nan
    return 1 + (bottom + 1) * count / groups, 1 + top * count / groups


@njit(cache=True, nogil=True)
def fill_legs(
    ranks: np.ndarray, edges: tuple[float, float], sizes: np.ndarray, weights: np.ndarray
) -> None:
    """Give `weights` each firm's size in the top group, and less its size in the bottom one."""
    for row in range(len(ranks)):
        side = np.float64(ranks[row] >= edges[1]) - np.float64(ranks[row] < edges[0])
        weights[row] = side * sizes[row]


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def scale_legs(weights: np.ndarray) -> bool:
    """Scale to one unit long and one short. If a leg is empty, hold nothing and return False."""
    long = short = 0.0
    for row in range(len(weights)):
        long += weights[row] if weights[row] > 0 else 0.0
        short -= weights[row] if weights[row] < 0 else 0.0
    both = long > 0 and short > 0
    up, down = (1 / long, 1 / short) if both else (0.0, 0.0)
    for row in range(len(weights)):
        weights[row] *= up if weights[row] > 0 else down
    return both


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def leg_sums(weights: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The sums of weight times value over the long and over the short positions."""
    long = short = 0.0
    for row in range(len(weights)):
        product = weights[row] * values[row]
        long += product if weights[row] > 0 else 0.0
        short += product if weights[row] < 0 else 0.0
    return long, short


@njit(cache=True, nogil=True)
def drift(weights: np.ndarray, returns: np.ndarray) -> None:
    """Turn `weights` into what they are worth after `returns`, none of which is missing."""
    for row in range(len(weights)):
        weights[row] *= 1 + returns[row]


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def leg_trades(weights: np.ndarray, held: np.ndarray) -> tuple[float, float]:
    """What is bought and sold in the long and in the short leg, to go from `held` to `weights`."""
    long = short = 0.0
    for row in range(len(weights)):
        new, old = weights[row], held[row]
        long += abs((new if new > 0 else 0.0) - (old if old > 0 else 0.0))
        short += abs((new if new < 0 else 0.0) - (old if old < 0 else 0.0))
    return long, short


@njit(cache=True, nogil=True)
def fill_orders(
    weights: np.ndarray, held: np.ndarray, can_buy: np.ndarray, can_sell: np.ndarray
) -> None:
    """Leave `weights` at what is `held` wherever the order between them cannot be filled."""
    for row in range(len(weights)):
        filled = can_buy[row] if weights[row] > held[row] else can_sell[row]
        weights[row] = weights[row] if filled else held[row]
