"""The fund's solver, against cvxpy with Clarabel."""

from dataclasses import replace

import numpy as np
import pytest
from support.convex import TIGHT, general_solution, objective

from panelgrove.fund.solver import Problem, solve


def random_problem(seed):
    """Each kind of cost and of limit is present or absent by chance."""
    rng = np.random.default_rng(seed)
    n, long_only = rng.integers(20, 150), rng.random() < 0.3

    def maybe(value, otherwise=0.0):
        return value if rng.random() < 0.7 else otherwise + 0 * value

    benchmark = rng.dirichlet(np.ones(n)) * long_only
    held = benchmark + maybe(rng.normal(0, 1 / n, n) * (rng.random(n) < 0.8))
    held = held.clip(0) if long_only else held
    highest = benchmark + rng.uniform(2, 8, n) / n
    lowest = 0 * highest if long_only else -highest
    halted, departed = rng.random((2, n)) < 0.04
    lowest, highest = (np.where(halted, held, np.where(departed, 0, b)) for b in (lowest, highest))
    sectors = rng.integers(3, size=n) == np.arange(3)[:, None]
    exposures = np.column_stack(
        [np.ones(n), *sectors, rng.normal(1, 0.3, n), *rng.normal(size=(2, n))]
    )
    widths = [(0, 0), *[(-maybe(0.05), maybe(0.05))] * 3, (0, 0), (-np.inf, 0.01), (0.02, 0.1)]
    return Problem(
        alpha=rng.normal(0, rng.choice([1e-4, 3e-3, 2e-2]), n),
        loadings=rng.normal(0, 0.05, (n, rng.integers(1, 8))),
        specific=rng.uniform(0.02, 0.3, n),
        benchmark=benchmark,
        held=held,
        spread=maybe(rng.uniform(1e-4, 4e-3, n)),
        impact=maybe(rng.uniform(0.001, 0.2, n)),
        borrow=maybe(np.full(n, 5e-4)),
        lowest=lowest,
        highest=highest,
        exposures=exposures,
        limits=np.array(widths) + (benchmark @ exposures)[:, None],
        leverage=maybe(rng.uniform(1, 2), np.inf),
        turnover=maybe(rng.uniform(0.1, 1), np.inf),
    )


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", range(60))
def test_the_optimum_is_a_general_solvers(seed):
    p = random_problem(seed)
    found, expected = solve(p), general_solution(p, **TIGHT)
    assert found.broken.any() == (expected is None)
    if expected is not None:
        w, (low, high) = found.weights, p.limits.T
        assert objective(p, w) == pytest.approx(objective(p, expected), abs=1e-8)
        excesses = [
            *(low - w @ p.exposures),
            *(w @ p.exposures - high),
            *(p.lowest - w),
            *(w - p.highest),
        ]
        excesses += [abs(w).sum() - p.leverage, abs(w - p.held).sum() - p.turnover]
        assert max(excesses) < 1e-9


def test_limits_that_cannot_hold_together_are_named_and_no_others():
    p = replace(random_problem(1), leverage=0.5, turnover=np.inf)
    limits = np.array([(1, 1), *[(-np.inf, np.inf)] * 4, (-50, 50), (-50, 50)])
    found = solve(replace(p, limits=limits))
    assert np.flatnonzero(found.conflicting).tolist() == [0, len(limits)]
