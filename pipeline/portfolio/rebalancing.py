"""From one period's scores, and what is held, to new weights."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from panelgrove.errors import InputError
from panelgrove.inputs.frames import as_floats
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
    if settings.weights == "value" and sizes is None:
        raise InputError("Value weights need each firm's size. Give sizes.")
    if groups < 2:
        raise InputError(f"groups is {groups}. A top and a bottom need at least 2.")
    score = _per_firm(scores, np.size(scores), "scores")
    before, size, sides = (
        np.zeros(len(score)) if given is None else np.nan_to_num(_per_firm(given, len(score), name))
        for name, given in {"held": held, "sizes": sizes, "legs": legs}.items()
    )
    ranks = rank_dates([score], np.array([0, len(score)]))[0]
    was = np.sign(before if legs is None else sides)
    return rebalance_ranks(ranks, before, size, was, settings, groups)


def rebalance_ranks(
    ranks: np.ndarray,
    held: np.ndarray,
    sizes: np.ndarray | None,
    legs: np.ndarray,
    settings: PortfolioSettings,
    groups: int,
) -> Rebalance:
    """`rebalance`, from average ranks that are NaN where a firm has no score."""
    scored = np.flatnonzero(~np.isnan(ranks))
    rank = ranks[scored].astype(np.float64)
    if settings.weights == "rank":
        aim = rank - (len(rank) + 1) / 2
    else:
        compact, aim = rank.astype(np.float32), np.empty(len(rank))
        low, high = edges = leg_edges(compact, groups, 2)
        fill_legs(compact, edges, np.ones(len(rank)), aim)
        if settings.band:
            was, width = legs[scored], settings.band * len(rank)
            stays = np.where(was > 0, rank >= high - width, rank < low + width)
            aim = np.where(aim == 0, was * stays, aim)
        if settings.weights == "value" and sizes is not None:
            aim *= np.fmax(sizes[scored], 0)
    weights, sides = np.zeros((2, len(ranks)))
    if scale_legs(aim):
        sides[scored] = np.sign(aim)
        if settings.speed < 1:
            aim = held[scored] + settings.speed * (aim - held[scored])
            scale_legs(aim)
        weights[scored] = aim
    return Rebalance(weights, weights - held, sides)


def _per_firm(values: ArrayLike, firms: int, name: str) -> np.ndarray:
    array = as_floats(values, name)
    if array.shape != (firms,) or np.isinf(array).any():
        raise InputError(f"Give {name} as one finite number, or NaN, for each firm.")
    return array
