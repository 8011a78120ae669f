"""One date's top and bottom groups: what they earn, and how much of them is traded."""

from typing import NamedTuple

import numpy as np
from numba import njit

from panelgrove.panel.ranking import read_only
from panelgrove.portfolio.positions import (
    drift,
    fill_legs,
    leg_edges,
    leg_sums,
    leg_trades,
    scale_legs,
)


class CrossSection(NamedTuple):
    """One date's rows."""

    ranks: np.ndarray
    """(features, rows)"""
    sizes: np.ndarray
    """(weightings, rows)"""
    label: np.ndarray


def leg_returns_and_turnover(
    now: CrossSection, earlier: CrossSection, link: np.ndarray, groups: int, min_obs: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns and turnover, each (weightings, bottom and top, features), and rank autocorrelation.

    `link` gives each row's place among the earlier date's rows, or -1. Groups are formed from every
    firm with a value, since whether it will have a label is not known yet; a leg earns the mean of
    the labels that its firms have.
    """
    returns, turnover = np.full((2, len(now.sizes), 2, len(now.ranks)), np.nan)
    autocorrelation = np.full(len(now.ranks), np.nan)
    # The firms that have left follow today's, and the extra column is what a link of -1 finds.
    left = np.ones(len(earlier.label) + 1, dtype=bool)
    left[link] = False
    link = np.concatenate([link, np.flatnonzero(left[:-1])])
    linked = np.zeros((len(earlier.sizes) + 1, len(left)))
    linked[:-1, :-1], linked[-1, :-1] = earlier.sizes, np.nan_to_num(earlier.label)
    labelled = ~np.isnan(now.label)
    _legs(
        read_only(now.ranks, np.float32),
        read_only(now.sizes, np.float64),
        read_only(np.stack([np.where(labelled, now.label, 0), labelled]), np.float64),
        read_only(earlier.ranks, np.float32),
        read_only(linked[:, link], np.float64),
        link,
        groups,
        min_obs,
        returns,
        turnover,
        autocorrelation,
    )
    return returns, turnover, autocorrelation


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _legs(
    ranks: np.ndarray,
    sizes: np.ndarray,
    labels: np.ndarray,
    earlier_ranks: np.ndarray,
    earlier: np.ndarray,
    link: np.ndarray,
    groups: int,
    min_obs: int,
    returns: np.ndarray,
    turnover: np.ndarray,
    autocorrelation: np.ndarray,
) -> None:
    """`labels` holds each row's label and whether it has one. `earlier` holds the earlier sizes and
    then the earlier label, in the order of `link`."""
    then, weights, held = np.empty(len(link), np.float32), np.zeros(len(link)), np.empty(len(link))
    today = weights[: ranks.shape[1]]
    for feature in range(len(ranks)):
        now, unlinked = ranks[feature], earlier_ranks[feature]
        for row in range(len(link)):
            then[row] = unlinked[np.uint64(link[row])] if link[row] >= 0 else np.float32(np.nan)
        n = x = y = xx = yy = xy = 0.0
        for row in range(len(now)):
            both = (now[row] > 0) & (then[row] > 0)
            a, b = np.float64(now[row]) if both else 0.0, np.float64(then[row]) if both else 0.0
            n, x, y, xx, yy, xy = n + both, x + a, y + b, xx + a * a, yy + b * b, xy + a * b
        variation = (n * xx - x * x) * (n * yy - y * y)
        if n >= min_obs and variation > 0:
            autocorrelation[feature] = (n * xy - x * y) / np.sqrt(variation)

        edges, earlier_edges = leg_edges(now, groups, min_obs), leg_edges(then, groups, min_obs)
        for weighting in range(len(sizes)):
            fill_legs(now, edges, sizes[weighting], today)
            if not scale_legs(today):
                continue
            earned, labelled = leg_sums(today, labels[0]), leg_sums(today, labels[1])
            returns[weighting, 1, feature] = earned[0] / labelled[0]
            returns[weighting, 0, feature] = earned[1] / labelled[1]
            fill_legs(then, earlier_edges, earlier[weighting], held)
            if scale_legs(held):
                drift(held, earlier[-1])
                # Replacing a share of a leg takes a sale and a purchase.
                long, short = leg_trades(weights, held)
                turnover[weighting, 1, feature] = long / 2
                turnover[weighting, 0, feature] = short / 2
