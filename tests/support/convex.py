"""The fund's problem, solved by a general solver."""

import cvxpy as cp
import numpy as np

TIGHT = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}


def objective(p, w, m=np):
    active, trade = w - p.benchmark, m.abs(w - p.held)
    risk = m.sum(m.square(p.loadings.T @ active)) + p.specific @ m.square(active)
    costs = p.spread @ trade + p.impact @ m.power(trade, 1.5) + p.borrow @ m.maximum(-w, 0)
    return p.alpha @ w - risk / 2 - costs


def general_solution(p, **tolerances):
    """The weights, or None if the limits cannot all hold."""
    w = cp.Variable(len(p.alpha))
    limits = [w >= p.lowest, w <= p.highest]
    for column, (low, high) in zip(p.exposures.T, p.limits, strict=True):
        if low == high:
            limits.append(column @ w == low)
        else:
            limits += [side * column @ w <= b for side, b in ((-1, -low), (1, high)) if b < np.inf]
    for size, most in ((w, p.leverage), (w - p.held, p.turnover)):
        limits += [cp.norm1(size) <= most] if np.isfinite(most) else []
    problem = cp.Problem(cp.Maximize(objective(p, w, cp)), limits)
    problem.solve(solver=cp.CLARABEL, **tolerances)
    return w.value
