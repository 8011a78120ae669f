"""The top and bottom groups of a panel with halts, where a position depends on earlier ones.

This is the fast path of `simulate` with `QuantileWeights`, as `legs` is where nothing is carried.
"""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl
from numba import njit

from panelgrove.evaluation.trading.legs import EX_SMALL, PER_WEIGHTING, WEIGHTINGS, large_ranks
from panelgrove.evaluation.trading.sorts import value_weights
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import read_only
from panelgrove.portfolio.costs import CostModel, Rates
from panelgrove.portfolio.halts import Halts, has_halts
from panelgrove.portfolio.positions import (
    drift,
    fill_legs,
    fill_orders,
    leg_edges,
    leg_sums,
    leg_trades,
    scale_legs,
)
from panelgrove.study.triage import TriageSettings

_CELLS = 2**25
"""The most ranks, or positions, that are held at once."""


class CarriedLegs:
    """Sorts of a whole panel's rows, traded through its `executions`."""

    def __init__(self, panel: Panel, rates: Rates | None = None) -> None:
        self.panel, spec = panel, panel.spec
        symbols, (self.firm,) = firm_codes(panel.rows["symbol"])
        self.firms, self.halts = len(symbols), Halts(panel.executions, symbols)
        spread, _, borrow = rates or np.zeros((3, len(panel)))
        self.rates = np.stack([spread, borrow * spec.horizon / spec.periods_per_year])

    def trade(
        self,
        ranks: np.ndarray,
        sizes: np.ndarray,
        groups: int,
        min_obs: int,
        buys_low: bool = False,
    ) -> np.ndarray:
        """(dates, `PER_WEIGHTING`, sorts), for the rows of `ranks`.

        A sort that `buys_low` is reported as top less bottom too, but its orders are the opposite.
        """
        panel, horizon = self.panel, self.panel.spec.horizon
        labels, latest = panel.rows["label"].to_numpy(), np.zeros((2, self.firms))
        books = np.zeros((horizon, len(ranks), 2, self.firms))
        found = np.empty((len(panel.dates), len(PER_WEIGHTING), len(ranks)))
        for date, period in enumerate(panel.calendar["period"]):
            rows, earned = slice(*panel.starts[date : date + 2]), np.full(self.firms, np.nan)
            firm = self.firm[rows]
            earned[firm], latest[:, firm] = labels[rows], self.rates[:, rows]
            market = np.array(self.halts.at(period, horizon, earned))
            sort = read_only(ranks[:, rows], np.float32), read_only(sizes[rows], np.float64), firm
            day = market, np.nan_to_num(earned), latest
            _trade(*sort, *day, groups, min_obs, buys_low, books[period % horizon], found[date])
        return found


def carried_legs(
    panel: Panel,
    features: Sequence[str],
    select: Callable[[Sequence[str]], Panel],
    ledger: pl.DataFrame,
    costs: CostModel,
    settings: TriageSettings,
) -> list[dict[str, np.ndarray]]:
    """The legs' `leg_statistics` when the top group is bought, and when the IC's favourite is.

    They differ only at price limits, and are empty without halts. `select` gives the panel with a
    few of the `features`, so that not all need be in memory.
    """
    if panel.executions is None or not has_halts(panel.executions):
        return [{}, {}]
    legs, limits = CarriedLegs(panel, costs.rates(panel.rows)), (settings.groups, settings.min_obs)
    width = max(1, min(16, _CELLS // max(len(panel), 2 * panel.spec.horizon * legs.firms)))
    sides = panel.executions.select(pl.col("^can_.*$"))
    locks = sides.width and (sides["can_buy"] != sides["can_sell"]).any()
    low = set(ledger.filter(pl.col("ic_mean") < 0)["feature"]) if locks else set()

    def some(first: int) -> dict[str, np.ndarray]:
        own, equal = select(features[first : first + width]), np.ones(len(panel))
        sorts, found = {WEIGHTINGS[0]: (own.ranks, equal)}, {}
        if panel.spec.has_size:
            sorts[WEIGHTINGS[1]] = own.ranks, value_weights(panel)
            sorts[EX_SMALL] = large_ranks(own, settings.small_firms), equal
        turned = [at for at, name in enumerate(own.features) if name in low]
        for suffix, (ranks, sizes) in sorts.items():
            found[suffix] = both = np.stack([legs.trade(ranks, sizes, *limits)] * 2)
            if turned:
                both[1][..., turned] = legs.trade(ranks[turned], sizes, *limits, buys_low=True)
        return found

    parts = thread_map(some, range(0, len(features), width))
    return [
        {
            name + suffix: np.hstack([part[suffix][way, :, place] for part in parts])
            for suffix in parts[0]
            for place, name in enumerate(PER_WEIGHTING)
        }
        for way in range(2)
    ]


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _trade(
    ranks: np.ndarray,
    sizes: np.ndarray,
    firm: np.ndarray,
    market: np.ndarray,
    earned: np.ndarray,
    rates: np.ndarray,
    groups: int,
    min_obs: int,
    buys_low: bool,
    books: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill one date's `found`, and move each sort's `books`: what it holds, and what earns."""
    aim, weights = np.empty(len(firm)), np.empty(len(earned))
    for sort in range(len(ranks)):
        held, exposed, side = books[sort, 0], books[sort, 1], int(buys_low)
        fill_legs(ranks[sort], leg_edges(ranks[sort], groups, min_obs), sizes, aim)
        scale_legs(aim)
        weights[:] = 0
        for row in range(len(firm)):
            weights[firm[row]] = aim[row]
        fill_orders(weights, held, market[side], market[1 - side])
        bought, sold = leg_trades(weights, held)
        paid = 0.0
        for at in range(len(weights)):
            paid += abs(weights[at] - held[at]) * rates[0, at]
            held[at], exposed[at] = weights[at], exposed[at] if market[2, at] else weights[at]
        (long, short), fees = leg_sums(exposed, earned), leg_sums(held, rates[1])
        for place, value in enumerate(
            (-short, long, sold / 2, bought / 2, -fees[1], fees[0], paid)
        ):
            found[place, sort] = value
        drift(held, earned)
        drift(exposed, earned)
