"""Which terms the frontier model may bet on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelgrove.models.frontier.terms import cube
from panelgrove.models.frontier.window import Window
from panelgrove.numerics.arithmetic import ratio

MAX_FEATURES = 200
"""One fit weighs at most this many features, so that time is linear in the panel's width."""
_MAX_STATES = 3
_ANCHORS = 5


@dataclass(frozen=True)
class Basis:
    """The terms, in order: features, cubes, products of two features, products with a state.

    Only the first `leading` of `features` have cubes and products. `candidates` counts the
    features that these were chosen from.
    """

    features: list[str]
    leading: int
    states: list[str]
    candidates: int

    @cached_property
    def pairs(self) -> tuple[np.ndarray, ...]:
        return np.triu_indices(self.leading)

    @cached_property
    def products(self) -> slice:
        first = len(self.features) + self.leading
        return slice(first, first + len(self.pairs[0]))

    @cached_property
    def terms(self) -> list[tuple[str, str | None, bool]]:
        """Each term's feature, its other input, and whether it is a cube."""
        leaders = self.features[: self.leading]
        return [
            *((name, None, False) for name in self.features),
            *((name, name, True) for name in leaders),
            *((leaders[i], leaders[j], False) for i, j in zip(*self.pairs, strict=True)),
            *((name, state, False) for state in self.states for name in leaders),
        ]

    def prior(self, product_scale: float, relevance: np.ndarray | None = None) -> np.ndarray:
        """The variance of each term's weight before the data, given each feature's own."""
        own = np.ones(len(self.features)) if relevance is None else relevance
        leaders, (i, j), count = own[: self.leading], self.pairs, len(self.states)
        rest = [leaders, leaders[i] * leaders[j], np.tile(leaders, count) / max(count, 1)]
        return np.concatenate([own, product_scale**2 * np.concatenate(rest)])

    def values(self, z: np.ndarray, states: np.ndarray) -> np.ndarray:
        """(terms, rows), from the features and the states of those rows."""
        leaders, at = z[: self.leading], self.products.start
        values = np.empty((len(self.terms), z.shape[1]), dtype=z.dtype)
        values[: len(z)], values[len(z) : at] = z, cube(leaders)
        factors = [(leaders[i], leaders[i:]) for i in range(self.leading)]
        for factor, others in (*factors, *((state, leaders) for state in states)):
            np.multiply(factor, others, out=values[at : at + len(others)])
            at += len(others)
        return values


def squared_t(returns: np.ndarray) -> np.ndarray:
    """The squared t of each column's mean, as if dates were independent. It serves to rank."""
    return len(returns) * ratio(returns.mean(axis=0) ** 2, returns.var(axis=0), 0.0)


def strongest(evidence: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-evidence, kind="stable")[:count])


def choose_basis(window: Window, leading: int, subsets: list[np.ndarray]) -> Basis:
    """The basis, with every feature that a fit on any of the `subsets` of dates would keep."""
    returns, names = window.feature_returns, window.features
    leaders = _leaders(window, leading)
    kept = [strongest(squared_t(returns[dates]), MAX_FEATURES) for dates in subsets]
    others = np.setdiff1d(np.concatenate(kept), leaders)
    states = list(window.states) if len(leaders) else []
    moves = returns[:, leaders] - returns[:, leaders].mean(axis=0)
    timing = np.array([squared_t(moves * window.states[s][:, None]).sum() for s in states])
    return Basis(
        [names[at] for at in (*leaders, *others)],
        len(leaders),
        [states[at] for at in strongest(timing, _MAX_STATES)],
        len(names),
    )


def _leaders(window: Window, count: int) -> np.ndarray:
    """The features that predict, or that say where the best few predict, as size often does."""
    returns, names = window.feature_returns, window.features
    if count == 0 or len(names) <= count:
        return np.arange(min(count, len(names)))
    evidence, anchor = squared_t(returns), np.zeros_like(window.label)
    for at in strongest(evidence, _ANCHORS):
        anchor += float(returns[:, at].mean()) * window.z(names[at])
    anchor *= window.label
    modifies = np.stack([window.by_date(window.z(name) * anchor) for name in names], axis=1)
    return strongest(evidence + squared_t(modifies), count)
