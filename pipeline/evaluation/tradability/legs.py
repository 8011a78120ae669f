"""One date's top and bottom groups: what they earn, and how much of them is new."""

import numpy as np
from numba import njit

from panelgrove.panel.ranking import read_only


def leg_returns_and_turnover(
    now: tuple[np.ndarray, np.ndarray],
    earlier: tuple[np.ndarray, np.ndarray],
    link: np.ndarray,
    label: np.ndarray,
    groups: int,
    min_obs: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns and turnover, each (weightings, bottom and top, features), and rank autocorrelation.

    `now` and `earlier` are a date's ranks (features, rows) and weights (weightings, rows). `link`
    gives each row's place among the earlier date's rows, or -1. Groups are formed from every firm
    with a value, since whether it will have a label is not known yet; a leg earns the mean of the
    labels that its firms have.
    """
    (ranks, weights), (earlier_ranks, earlier_weights) = now, earlier
    returns, turnover = np.full((2, len(weights), 2, len(ranks)), np.nan)
    autocorrelation = np.full(len(ranks), np.nan)
    labelled = ~np.isnan(label)
    # The extra column is what a link of -1 finds.
    linked_weights = np.pad(earlier_weights, ((0, 0), (0, 1)))[:, link]
    sums = np.stack(
        [weights, weights * labelled, weights * np.where(labelled, label, 0), linked_weights],
        axis=1,
    )
    _legs(
        read_only(ranks, np.float32),
        read_only(sums, np.float64),
        read_only(earlier_ranks, np.float32),
        read_only(earlier_weights, np.float64),
        link,
        groups,
        min_obs,
        np.empty(len(link), dtype=np.float32),
        returns,
        turnover,
        autocorrelation,
    )
    return returns, turnover, autocorrelation


@njit(cache=True, nogil=True, error_model="numpy")
def _breakpoints(ranks: np.ndarray, groups: int, min_obs: int) -> tuple[float, float]:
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


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _legs(
    ranks: np.ndarray,
    sums: np.ndarray,
    earlier_ranks: np.ndarray,
    earlier_weights: np.ndarray,
    link: np.ndarray,
    groups: int,
    min_obs: int,
    linked: np.ndarray,
    returns: np.ndarray,
    turnover: np.ndarray,
    autocorrelation: np.ndarray,
) -> None:
    """`sums` holds each row's weight, labelled weight, weighted label and earlier weight.

    Turnover is one less the weight kept: the sum over firms of the smaller of their two shares.
    """
    for feature in range(len(ranks)):
        now, then = ranks[feature], earlier_ranks[feature]
        for row in range(len(link)):
            linked[row] = then[np.uint64(link[row])] if link[row] >= 0 else np.float32(np.nan)
        n = x = y = xx = yy = xy = 0.0
        for row in range(len(link)):
            both = (now[row] > 0) & (linked[row] > 0)
            a, b = np.float64(now[row]) if both else 0.0, np.float64(linked[row]) if both else 0.0
            n, x, y, xx, yy, xy = n + both, x + a, y + b, xx + a * a, yy + b * b, xy + a * b
        variation = (n * xx - x * x) * (n * yy - y * y)
        if n >= min_obs and variation > 0:
            autocorrelation[feature] = (n * xy - x * y) / np.sqrt(variation)

        cuts, earlier_cuts = _breakpoints(now, groups, min_obs), _breakpoints(then, groups, min_obs)
        for leg in range(2):
            # The bottom leg is ranks in [0, cut), and the top leg ranks in [cut, infinity).
            low, high = (cuts[1], np.inf) if leg else (0.0, cuts[0])
            was_low, was_high = (earlier_cuts[1], np.inf) if leg else (0.0, earlier_cuts[0])
            for weighting in range(len(sums)):
                held = labelled = earned = was_held = kept = 0.0
                for row in range(len(link)):
                    inside = np.float64((now[row] >= low) & (now[row] < high))
                    held += inside * sums[weighting, 0, row]
                    labelled += inside * sums[weighting, 1, row]
                    earned += inside * sums[weighting, 2, row]
                for row in range(len(then)):
                    inside = np.float64((then[row] >= was_low) & (then[row] < was_high))
                    was_held += inside * earlier_weights[weighting, row]
                for row in range(len(link)):
                    is_in = (now[row] >= low) & (now[row] < high)
                    was_in = (linked[row] >= was_low) & (linked[row] < was_high)
                    least = min(sums[weighting, 0, row] * was_held, sums[weighting, 3, row] * held)
                    kept += np.float64(is_in & was_in) * least
                returns[weighting, leg, feature] = earned / labelled
                turnover[weighting, leg, feature] = 1 - kept / (held * was_held)
