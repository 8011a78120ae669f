"""From one period's scores, and what is held, to new weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from panelgrove.errors import InputError
from panelgrove.panel.ranking import rank_dates
from panelgrove.portfolio.positions import fill_legs, leg_edges, scale_legs
from panelgrove.study.portfolio import PortfolioSettings


@dataclass(frozen=True)
class Rebalance:
    """One period's decision. Each array has an element for each firm."""

    weights: np.ndarray
    """One unit long and one short, or all zero if the scores tell no firms apart."""
    trades: np.ndarray
    """The weights less what was held."""
    legs: np.ndarray
    """1 where the scores ask for a long position, -1 for a short one, and otherwise 0."""


def rebalance(
    scores: ArrayLike,
    held: ArrayLike | None = None,
    *,
    settings: PortfolioSettings | None = None,
    sizes: ArrayLike | None = None,
    legs: ArrayLike | None = None,
    groups: int = 5,
) -> Rebalance:
    """One period's weights, and the trade that reaches them. All arrays list the same firms.

    Args:
        scores: Each firm's prediction. A firm whose score is NaN is closed.
        held: The last weights after their drift, `weights * (1 + returns)`. By default, nothing.
        settings: A study's `portfolio` section. By default, rank weights at full speed.
        sizes: Market values, for value weights. A firm without one is not bought.
        legs: The last decision's `legs`, for the band. By default, the signs of `held`.
        groups: The number of groups whose top and bottom `equal` and `value` weights hold.
    """
    settings = settings or PortfolioSettings()
    score = np.asarray(scores, dtype=np.float64)
    before = np.zeros(score.shape) if held is None else _per_firm(held, score, "held")
    scored = np.flatnonzero(~np.isnan(_per_firm(score, score, "scores", missing=np.nan)))
    ranks = rank_dates([score[scored]], np.array([0, len(scored)]))[0]
    if settings.weights == "rank":
        aim = ranks.astype(np.float64) - (len(ranks) + 1) / 2
    else:
        aim, edges = np.empty(len(ranks)), leg_edges(ranks, groups, 2)
        fill_legs(ranks, edges, np.ones(len(ranks)), aim)
        if settings.band:
            was = np.sign(before if legs is None else _per_firm(legs, score, "legs"))[scored]
            width, wider = settings.band * len(ranks), ranks.astype(np.float64)
            stays = np.where(was > 0, wider >= edges[1] - width, wider < edges[0] + width)
            aim = np.where(aim == 0, was * stays, aim)
        if settings.weights == "value":
            if sizes is None:
                raise InputError("Value weights need each firm's size. Give sizes.")
            aim *= np.maximum(_per_firm(sizes, score, "sizes")[scored], 0)
    weights, sides = np.zeros((2, len(score)))
    if scale_legs(aim):
        sides[scored] = np.sign(aim)
        if settings.speed < 1:
            aim = before[scored] + settings.speed * (aim - before[scored])
            scale_legs(aim)
        weights[scored] = aim
    return Rebalance(weights, weights - before, sides)


def _per_firm(values: ArrayLike, scores: np.ndarray, name: str, missing: float = 0) -> np.ndarray:
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != 1 or array.shape != scores.shape or np.isinf(array).any():
        raise InputError(f"Give {name} as one finite number, or NaN, for each firm.")
    return np.where(np.isnan(array), missing, array)
