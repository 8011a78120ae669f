"""All that the fits need from the rows: each term's returns, covariances and turnover."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from panelgrove.models.frontier.basis import Basis
from panelgrove.models.frontier.terms import cube
from panelgrove.models.frontier.window import Window

GRAM_ROWS, TURNOVER_ROWS = 8_192, 4_096
"""Sample sizes. These two matrices do not involve the label, so they settle on few rows."""
_BLOCK_ROWS = 1_024


@dataclass(frozen=True)
class Moments:
    """The terms' returns by date, and their means and second moments over the rows.

    In the manual's letters, `returns` is F, `gram` is G and `turnover` is D.
    `chance` is the variance that a date's return would have, per unit of the term's own, if firms'
    labels were independent.
    """

    returns: np.ndarray
    means: np.ndarray
    gram: np.ndarray
    turnover: np.ndarray
    chance: float


def measure(window: Window, basis: Basis) -> Moments:
    states = np.reshape([window.states[s] for s in basis.states], (-1, len(window.starts) - 1))
    rng, count = np.random.default_rng(0), len(window.label)
    sample = rng.choice(count, min(count, GRAM_ROWS), replace=False)
    later, earlier = window.with_earlier(np.sort(sample[:TURNOVER_ROWS]))
    rows = np.concatenate([np.sort(sample), later, earlier])
    z = np.stack([window.z(name)[rows] for name in basis.features])
    state = states[:, window.dates_of(rows)].astype(np.float32)

    def values(first: int, stop: int) -> np.ndarray:
        block = slice(first, min(first + _BLOCK_ROWS, stop))
        return basis.values(z[:, block], state[:, block])

    size, pairs = len(basis.terms), len(later)
    means, gram, turnover = np.zeros(size), np.zeros((size, size)), np.zeros((size, size))
    for first in range(0, len(sample), _BLOCK_ROWS):
        block = values(first, len(sample))
        means += block.sum(axis=1)
        gram += block @ block.T
    for first in range(len(sample), len(sample) + pairs, _BLOCK_ROWS):
        block = values(first, len(sample) + pairs) - values(first + pairs, len(rows))
        turnover += block @ block.T
    means /= len(sample)
    return Moments(
        _term_returns(window, basis, states),
        means,
        gram / len(sample) - np.outer(means, means),
        turnover / max(pairs, 1),
        float(window.by_date(window.label.astype(np.float64) ** 2).mean()),
    )


def _term_returns(window: Window, basis: Basis, states: np.ndarray) -> np.ndarray:
    """(dates, terms). A date's products come from one small matrix, and are never stored."""
    place = {name: at for at, name in enumerate(window.features)}
    linear = window.feature_returns[:, [place[name] for name in basis.features]]
    if basis.leading == 0:
        return linear
    leaders, curved = [window.z(name) for name in basis.features[: basis.leading]], []
    for first, stop in pairwise(window.starts.tolist()):
        z, label = np.array([leader[first:stop] for leader in leaders]), window.label[first:stop]
        curved.append(np.concatenate([cube(z) @ label, ((z * label) @ z.T)[basis.pairs]]))
    timed = [linear[:, : basis.leading] * state[:, None] for state in states]
    return np.hstack([linear, np.array(curved), *timed])
