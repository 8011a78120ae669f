"""A portfolio through time: staggered sleeves that are formed, held, and traded again."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.ranking import date_starts, rank_dates
from panelgrove.portfolio.positions import drift, leg_sums, leg_trades
from panelgrove.portfolio.rebalancing import rebalance_ranks
from panelgrove.study import Study

BASIS_POINT = 1e-4
_INPUTS = ("label", "size", "cost")
_AMOUNTS = ("long", "short", "traded", "cost")
_COUNTS = ("n_long", "n_short", "missing_labels")


@dataclass(frozen=True)
class Sleeves:
    """How a label's horizon is cut into sleeves, one of which is traded at each date."""

    step: int
    """The periods from one date to the next."""
    count: int
    marked: bool
    """Whether several sleeves are valued every period, from single-period returns."""
    per_year: float

    @classmethod
    def of(cls, periods: pl.Series, study: Study, *, has_returns: bool) -> Self:
        horizon = study.label.horizon
        step = int(np.gcd.reduce(np.diff(periods.unique().sort().to_numpy()), initial=horizon))
        marked = has_returns and step == 1 and horizon > 1
        return cls(step, horizon // step, marked, study.panel.periods_per_year / step)

    @property
    def overlap(self) -> int:
        """The number of dates that one row's return spans."""
        return 1 if self.marked else self.count


def period_returns(
    rows: pl.DataFrame, returns: pl.DataFrame | None, sleeves: Sleeves, study: Study
) -> pl.DataFrame:
    """A row for each date: what the portfolio of `score` earned, traded and paid.

    `rows` is sorted by period. It has timestamp, period, earned, firm (a number from 0), score and
    label, and size and cost if the study names them. `returns` has firm, period (in which it was
    earned) and value, sorted by period, and is read only if the sleeves are marked.
    """
    starts = date_starts(rows["period"].to_numpy())
    dates = rows.select("timestamp", "period", "earned")[starts[:-1]]
    firm = rows["firm"].to_numpy()
    firms = int(firm.max(initial=-1)) + 1
    known = {"rank": rank_dates([rows["score"]], starts)[0]}
    known |= {name: rows[name].to_numpy() for name in rows.columns if name in _INPUTS}
    held, legs = np.zeros((2, sleeves.count, firms))
    costs = _Costs(firms, study.portfolio.cost_bps)
    totals = np.zeros((dates.height, len(_AMOUNTS) + len(_COUNTS)))
    unlabelled = np.zeros(dates.height, dtype=bool)

    for date, period in enumerate(dates["period"]):
        at, turn = slice(starts[date], starts[date + 1]), period // sleeves.step % sleeves.count
        now = {name: _by_firm(firm[at], values[at], firms) for name, values in known.items()}
        decision = rebalance_ranks(
            now["rank"],
            held[turn],
            now.get("size"),
            legs[turn],
            study.portfolio,
            study.triage.groups,
        )
        traded = sum(leg_trades(decision.weights, held[turn]))
        paid = (np.abs(decision.trades) * costs.update(now.get("cost"))).sum() * BASIS_POINT
        held[turn], legs[turn] = decision.weights, decision.legs

        earning, earned = held[turn : turn + 1], now["label"]
        if sleeves.marked and returns is not None:
            first, stop = (returns["period"].search_sorted(period + k, "left") for k in (1, 2))
            following = returns[first:stop]
            earning = held
            earned = _by_firm(following["firm"].to_numpy(), following["value"].to_numpy(), firms)
        book, missing = earning.sum(axis=0), np.isnan(earned)
        earned[missing] = 0
        counts = (np.count_nonzero(c) for c in (book > 0, book < 0, missing & (book != 0)))
        totals[date] = (*leg_sums(book, earned), traded, paid, *counts)
        unlabelled[date] = missing.all()
        for sleeve in earning:
            drift(sleeve, earned)

    totals[:, : len(_AMOUNTS)] /= sleeves.count
    totals[unlabelled, :2] = np.nan
    if study.panel.entity is None:
        totals[:, 2:4] = np.nan
    table = dates.hstack(pl.DataFrame(totals, [*_AMOUNTS, *_COUNTS], orient="row").fill_nan(None))
    gross = pl.col("long") + pl.col("short")
    return table.select(
        "timestamp",
        "earned",
        gross.alias("gross"),
        "traded",
        (gross - pl.col("cost")).alias("net"),
        "cost",
        "long",
        "short",
        pl.col(_COUNTS).cast(pl.Int64),
    )


def _by_firm(firm: np.ndarray, values: np.ndarray, firms: int) -> np.ndarray:
    spread = np.full(firms, np.nan)
    spread[firm] = values
    return spread


class _Costs:
    """Each firm's latest cost. One that has had none pays the latest date's median."""

    def __init__(self, firms: int, default: float) -> None:
        self._latest, self._default = np.full(firms, np.nan), default

    def update(self, stated: np.ndarray | None) -> np.ndarray | float:
        if stated is None:
            return self._default
        given = ~np.isnan(stated)
        if given.any():
            if (lowest := stated[given].min()) < 0:
                raise InputError(
                    f"The column of costs holds {lowest:g}. Give one-way costs in basis points, "
                    "from 0, and leave an unknown one missing."
                )
            self._latest[given], self._default = stated[given], float(np.median(stated[given]))
        return np.where(np.isnan(self._latest), self._default, self._latest)
