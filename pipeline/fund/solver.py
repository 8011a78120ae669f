"""One period's weights: the most expected return after risk and costs, within limits.

Given a multiplier for each risk factor and each limit, the problem splits by firm, and each firm's
part has a closed form. So Newton's method works on the few multipliers, not on the many weights.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

_PENALTY = 10.0
"""The most that breaking a limit by one unit can cost. No return is worth that, so a limit gives
way only where all cannot hold, and then as little as it can."""
_TOLERANCE = 1e-10
_MOST_STEPS = 300


@dataclass(frozen=True)
class Problem:
    """Maximise alpha'w - (w - b)'(G G' + diag(d))(w - b) / 2 - costs, with an element per firm.

    The trade x = w - held costs `spread * |x| + impact * |x| ** 1.5`, and a short position costs
    `borrow * |w|`. G and d include the aversion to risk.
    """

    alpha: np.ndarray
    loadings: np.ndarray
    specific: np.ndarray
    benchmark: np.ndarray
    held: np.ndarray
    spread: np.ndarray
    impact: np.ndarray
    borrow: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    """With `lowest`, the bounds of each weight."""
    exposures: np.ndarray
    """(firms, limits)"""
    limits: np.ndarray
    """(limits, 2): the least and the most of each `w @ exposures`, which may be infinite. The first
    is the budget, which gives way last, since money beyond it would be borrowed for nothing."""
    leverage: float = np.inf
    """The most that the sizes of the weights add up to."""
    turnover: float = np.inf
    """The most that the sizes of the trades add up to."""


class Solution(NamedTuple):
    weights: np.ndarray
    broken: np.ndarray
    """Whether each limit had to give way: those of the exposures, then leverage and turnover."""
    conflicting: np.ndarray
    """Whether each is among the limits that cannot hold together."""


def solve(problem: Problem) -> Solution:
    """The optimal weights."""
    p, factors, (low, high) = problem, problem.loadings.shape[1], problem.limits.T
    # An equality has one multiplier of either sign, and each side of a range a positive one.
    equal = low == high
    above, below = np.flatnonzero(np.isfinite(high)), np.flatnonzero(np.isfinite(low) & ~equal)
    limit = np.concatenate([above, below, [len(low), len(low) + 1]])
    side = np.concatenate([np.ones(len(above)), -np.ones(len(below)), [1, 1]])
    columns = np.hstack([p.loadings, p.exposures[:, limit[:-2]] * side[:-2]])
    totals = np.array([p.leverage, p.turnover])
    bounded = np.isfinite(totals)
    target = np.concatenate(
        [p.benchmark @ p.loadings, high[above], -low[below], np.where(bounded, totals, 0)]
    )
    least, most = np.zeros(len(target)), np.full(len(target), _PENALTY)
    least[:factors], most[:factors], most[-2:] = -np.inf, np.inf, _PENALTY * bounded
    most[factors:][limit == 0] *= 10
    least[factors : factors + len(above)] = -most[factors : factors + len(above)] * equal[above]
    quadratic = (np.arange(len(target)) < factors).astype(float)

    firms = np.array([p.specific, p.held, p.spread, p.impact, p.borrow, p.lowest, p.highest])
    base, state = p.alpha + p.specific * p.benchmark, np.empty((2, len(p.alpha)))
    theta = np.zeros(len(target))
    theta[:factors] = p.held.clip(p.lowest, p.highest) @ p.loadings - target[:factors]
    softness = (1 / p.specific).sum()
    alpha, damping = base - columns @ theta[:-2], 1e-4
    sizes = _respond(alpha, theta[-2], theta[-1], firms, state)
    for _ in range(_MOST_STEPS):
        linear = target + quadratic * theta
        gradient = linear - np.concatenate([state[0] @ columns, sizes])
        free = ~(((theta <= least) & (gradient >= 0)) | ((theta >= most) & (gradient <= 0)))
        if np.abs(gradient[free]).max(initial=0) < _TOLERANCE:
            break
        moving = _moving(columns, firms[1], state, int(np.count_nonzero(state[1])))
        hessian = moving.T @ moving
        hessian.flat[:: len(target) + 1] += np.where(quadratic, 1, damping * softness)
        step = _newton_step(hessian, gradient, free, least - theta, most - theta)
        slopes = step @ gradient, step @ linear, step**2 @ quadratic
        length, sizes = _search(
            alpha, columns @ step[:-2], theta[-2:], step[-2:], slopes, firms, state
        )
        if length == 0:
            break
        theta = (theta + length * step).clip(least, most)
        theta = np.where(theta - least < 1e-18, least, np.where(most - theta < 1e-13, most, theta))
        damping = min(max(damping * (0.03 if length > 0.5 else 5), 1e-13), 1e-2)
    prices = np.bincount(limit, side * theta[factors:])
    excess = np.where(theta < 0, gradient, -gradient)[factors:] * (np.abs(theta) >= most)[factors:]
    excess[-2:] *= bounded
    broken = np.bincount(limit, excess) > 1e-8
    return Solution(state[0], broken, broken.any() & (np.abs(prices) > _PENALTY / 20))


def _newton_step(
    hessian: np.ndarray, gradient: np.ndarray, free: np.ndarray, down: np.ndarray, up: np.ndarray
) -> np.ndarray:
    """Newton's step from `down` to `up`. A multiplier that reaches its bound stays there."""
    step, free = np.zeros(len(gradient)), np.flatnonzero(free)
    while len(free):
        move = np.linalg.solve(hessian[free][:, free], -(gradient + hessian @ step)[free])
        room = np.where(move > 0, up[free], down[free]) - step[free]
        shares = np.divide(room, move, out=np.full(len(free), np.inf), where=move != 0)
        first = shares.argmin()
        step[free] += min(shares[first], 1) * move
        if shares[first] >= 1:
            break
        step[free[first]] = (up if move[first] > 0 else down)[free[first]]
        free = np.delete(free, first)
    return step


@njit(cache=True, nogil=True, error_model="numpy")
def _respond(
    alpha: np.ndarray, leverage: float, turnover: float, firms: np.ndarray, state: np.ndarray
) -> tuple[float, float]:
    """Each firm's best weight, and its slope in alpha, at these prices of leverage and turnover.

    Returns the sums of the sizes of the weights and of the trades.
    """
    gross = traded = 0.0
    for i in range(len(alpha)):
        curvature, held, spread, impact = firms[0, i], firms[1, i], firms[2, i], firms[3, i]
        weight = slope = 0.0
        for side in (1.0, -1.0):
            gain = alpha[i] - side * leverage + (side < 0) * firms[4, i] - curvature * held
            excess, trade, rate = abs(gain) - spread - turnover, 0.0, 0.0
            if excess > 0:
                # The root u of curvature u² + 1.5 impact u = excess, in its stable form.
                half = 0.75 * impact
                u = excess / (half + np.sqrt(half * half + curvature * excess))
                trade, rate = np.copysign(u * u, gain), u / (curvature * u + half)
            if side * (held + trade) > 0:
                weight, slope = held + trade, rate
                break
        if weight <= firms[5, i] or weight >= firms[6, i]:
            weight, slope = min(max(weight, firms[5, i]), firms[6, i]), 0.0
        state[0, i], state[1, i] = weight, slope
        gross, traded = gross + abs(weight), traded + abs(weight - held)
    return gross, traded


@njit(cache=True, nogil=True)
def _moving(columns: np.ndarray, held: np.ndarray, state: np.ndarray, count: int) -> np.ndarray:
    """A matrix whose Gram matrix is the firms' part of the Hessian. Only `count` trade."""
    width, row = columns.shape[1], 0
    moving = np.empty((count, width + 2))
    for i in range(len(held)):
        if state[1, i] != 0:
            root = np.sqrt(state[1, i])
            for column in range(width):
                moving[row, column] = root * columns[i, column]
            moving[row, width] = np.copysign(root, state[0, i])
            moving[row, width + 1] = np.copysign(root, state[0, i] - held[i])
            row += 1
    return moving


@njit(cache=True, nogil=True, error_model="numpy")
def _search(
    alpha: np.ndarray,
    shift: np.ndarray,
    prices: np.ndarray,
    moves: np.ndarray,
    slopes: tuple[float, float, float],
    firms: np.ndarray,
    state: np.ndarray,
) -> tuple[float, tuple[float, float]]:
    """How much of the step to take: where the dual's slope along it has nearly vanished.

    `alpha` and `state` are moved there, and the two sums of `_respond` follow the length.
    """
    initial, linear, quadratic = slopes
    start, length = alpha.copy(), 1.0 if initial < 0 else 0.0
    short, long, falling, rising = 0.0, 1.0, initial, 0.0
    for trial in range(60):
        for i in range(len(alpha)):
            alpha[i] = start[i] - length * shift[i]
        leverage, turnover = prices[0] + length * moves[0], prices[1] + length * moves[1]
        gross, traded = _respond(alpha, leverage, turnover, firms, state)
        slope = linear + length * quadratic - moves[0] * gross - moves[1] * traded
        for i in range(len(alpha)):
            slope -= shift[i] * state[0, i]
        settled = 0.3 * initial <= slope <= -0.1 * initial
        if settled or length == 0 or trial == 59 or (trial == 0 and slope < 0):
            break
        if slope < 0:
            short, falling = length, slope
        else:
            long, rising = length, slope
        share = falling / (falling - rising) if trial % 3 < 2 else 0.5
        length = short + (long - short) * min(max(share, 0.05), 0.95)
    return length, (gross, traded)
