"""Policies: from one period's scores, and what is held, to new weights."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, NoReturn, Protocol

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from panelgrove.errors import InputError
from panelgrove.panel.frames import as_floats
from panelgrove.panel.ranking import rank_dates, read_only
from panelgrove.portfolio.costs import Rates
from panelgrove.portfolio.positions import fill_legs, leg_edges, scale_legs
from panelgrove.study.portfolio import PortfolioSettings

if TYPE_CHECKING:
    from panelgrove.portfolio.risk import Risk


def _no_history() -> NoReturn:
    raise InputError("This policy needs a panel's history. Run it with `backtest`.")


@dataclass(frozen=True)
class Snapshot:
    """All that a policy knows at one decision. Each array has an element for each firm.

    The firms are those of the panel on that date, and then any that are held but have left it.
    """

    timestamp: date
    symbols: pl.Series
    scores: np.ndarray
    """Higher means a higher expected return. A firm without a prediction has NaN."""
    held: np.ndarray
    """The last weights after their drift, as shares of capital."""
    legs: np.ndarray
    """The last decision's `Rebalance.legs`."""
    rates: Rates
    """What trading costs."""
    exposure: Callable[[str], np.ndarray]
    """Gives `size`, `volume`, `group` (a number for each sector), or a feature's rank in 0 to 1."""
    can_buy: np.ndarray
    can_sell: np.ndarray
    """Whether an order on that side would be filled. The simulator drops one that would not."""
    years: float = 0
    """How long the new weights will be held."""
    risk: Callable[[], "Risk"] = _no_history
    """Gives the forecast covariance of the firms' returns."""
    skill: Callable[[], float] = _no_history
    """Gives the IC that these scores have shown so far, shrunk by how unsure it is."""

    @property
    def ranks(self) -> np.ndarray:
        """The scores' average ranks, from 1."""
        return ranks_of(self.scores)


@dataclass(frozen=True)
class Rebalance:
    """One period's decision. Each array has an element for each firm."""

    weights: np.ndarray
    """Shares of capital, negative for a short position."""
    trades: np.ndarray
    """The weights less what was held."""
    legs: np.ndarray
    """1 where the scores ask for a long position, -1 for a short one, and otherwise 0."""


class Policy(Protocol):
    """A rule that turns scores into weights. Any class with this one method is a policy.

    Example:
        >>> class TopTen:
        ...     def weights(self, snapshot):
        ...         return (snapshot.ranks > np.nanmax(snapshot.ranks) - 10) / 10
    """

    def weights(self, snapshot: Snapshot) -> "ArrayLike | Rebalance":
        """Each firm's new weight, as a share of capital."""


@dataclass(frozen=True)
class RankWeights:
    """Hold every firm in proportion to its centred rank, one unit long and one short.

    Args:
        speed: Each trade goes this share of the way from the holdings to the new weights, and each
            leg is then scaled back to one unit. A firm with no score is closed at once.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> result = pg.backtest(panel, score="momentum", policy=pg.RankWeights(speed=0.5))
    """

    speed: float = 1

    def __post_init__(self) -> None:
        if not 0 < self.speed <= 1:
            raise InputError(f"speed is {self.speed}. Give a share above 0, up to 1.")

    def weights(self, snapshot: Snapshot) -> Rebalance:
        ranks, held = snapshot.ranks, snapshot.held
        scored = np.flatnonzero(~np.isnan(ranks))
        aim = self._aim(ranks[scored], snapshot, scored)
        weights, legs = np.zeros((2, len(ranks)))
        if scale_legs(aim):
            legs[scored] = np.sign(aim)
            if self.speed < 1:
                aim = held[scored] + self.speed * (aim - held[scored])
                scale_legs(aim)
            weights[scored] = aim
        return Rebalance(weights, weights - held, legs)

    def _aim(self, ranks: np.ndarray, snapshot: Snapshot, scored: np.ndarray) -> np.ndarray:
        return ranks.astype(np.float64) - (len(ranks) + 1) / 2


@dataclass(frozen=True)
class QuantileWeights(RankWeights):
    """Hold the top group of firms long and the bottom group short. Ties stay in one group.

    Args:
        speed: As for `RankWeights`.
        groups: The number of groups that each date's firms form.
        by_size: Weigh a leg's firms by market value. A firm without one is not bought.
        band: A firm stays in its leg until it is this share of the firms beyond the leg's edge.

    Example:
        >>> deciles = QuantileWeights(groups=10, by_size=True)
    """

    groups: int = 5
    by_size: bool = False
    band: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.groups < 2:
            raise InputError(f"groups is {self.groups}. A top and a bottom need at least 2.")
        if not 0 <= self.band <= 0.5:
            raise InputError(f"band is {self.band}. Give a share of the firms from 0 to 0.5.")

    def _aim(self, ranks: np.ndarray, snapshot: Snapshot, scored: np.ndarray) -> np.ndarray:
        ranks, aim = read_only(ranks, np.float32), np.empty(len(ranks))
        low, high = edges = leg_edges(ranks, self.groups, 2)
        fill_legs(ranks, edges, read_only(np.ones(len(ranks)), np.float64), aim)
        if self.band:
            was, width, rank = snapshot.legs[scored], self.band * len(ranks), ranks.astype(float)
            stays = np.where(was > 0, rank >= high - width, rank < low + width)
            aim = np.where(aim == 0, was * stays, aim)
        return aim * np.fmax(snapshot.exposure("size")[scored], 0) if self.by_size else aim


def policy_of(settings: PortfolioSettings, groups: int) -> Policy:
    """The policy that a study's `portfolio` section describes."""
    if settings.policy is not None:
        return settings.policy.build()  # type: ignore[no-any-return, unused-ignore]
    if settings.weights == "rank":
        return RankWeights(settings.speed)
    return QuantileWeights(settings.speed, groups, settings.weights == "value", settings.band)


def decide(policy: Policy, snapshot: Snapshot) -> Rebalance:
    """The policy's decision, checked."""
    decision = policy.weights(snapshot)
    if isinstance(decision, Rebalance):
        return decision
    name = type(policy).__name__
    weights = as_floats(decision, f"What the policy {name} returned")
    if weights.shape != snapshot.held.shape or not np.isfinite(weights).all():
        raise InputError(
            f"The policy {name} did not give a finite weight for each of the "
            f"{len(snapshot.held):,} firms of {snapshot.timestamp}. Give 0 to a firm that it does "
            "not hold, such as one whose score is NaN."
        )
    return Rebalance(weights, weights - snapshot.held, np.sign(weights))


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

    Example:
        >>> rebalance([0.3, -0.1, 0.1], held=[0.5, 0.0, -1.0]).trades.tolist()
        [0.5, -1.0, 1.0]
    """
    settings = settings or PortfolioSettings()
    if settings.weights == "value" and sizes is None:
        raise InputError("Value weights need each firm's size. Give sizes.")
    score = _per_firm(scores, np.size(scores), "scores")
    before, size, sides = (
        np.zeros(len(score)) if given is None else np.nan_to_num(_per_firm(given, len(score), name))
        for name, given in {"held": held, "sizes": sizes, "legs": legs}.items()
    )
    was, firms = np.sign(before if legs is None else sides), pl.int_range(len(score), eager=True)
    free, known = Rates(*np.zeros((3, len(score)))), {"size": size}
    snapshot = Snapshot(
        date.min,
        firms.cast(pl.String),
        score,
        before,
        was,
        free,
        known.__getitem__,
        *np.ones((2, len(score)), dtype=bool),
    )
    return decide(policy_of(settings, groups), snapshot)


def ranks_of(scores: np.ndarray) -> np.ndarray:
    """One date's average ranks, from 1."""
    return rank_dates([scores], np.array([0, len(scores)] if len(scores) else [0]))[0]


def _per_firm(values: ArrayLike, firms: int, name: str) -> np.ndarray:
    array = as_floats(values, name)
    if array.shape != (firms,) or np.isinf(array).any():
        raise InputError(f"Give {name} as one finite number, or NaN, for each firm.")
    return array
