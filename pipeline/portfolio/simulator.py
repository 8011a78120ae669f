"""The simulator: one rule for drift, costs, halts and missing returns, whatever the policy.

An order that cannot be filled is dropped, and the position is carried. A position whose return is
missing earns nothing, as cash would, until its firm trades again. A firm that has left the panel is
traded at its latest rates.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import single_threaded_blas
from panelgrove.panel.histories import firm_codes
from panelgrove.panel.liquidity import liquidity
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import unit_ranks
from panelgrove.panel.spec import PanelSpec
from panelgrove.portfolio.costs import CostModel, Rates
from panelgrove.portfolio.halts import Execution, Halts
from panelgrove.portfolio.policies import Policy, Snapshot, decide
from panelgrove.portfolio.positions import drift, fill_orders, leg_sums
from panelgrove.portfolio.risk import Forecasts, RiskModel
from panelgrove.portfolio.skill import score_record, skill

_AMOUNTS = ("long", "short", "traded", "spread", "impact", "borrow", "leverage")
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
    def of(cls, periods: pl.Series, spec: PanelSpec, *, has_returns: bool) -> Self:
        horizon = spec.horizon
        step = int(np.gcd.reduce(np.diff(periods.unique().sort().to_numpy()), initial=horizon))
        marked = has_returns and step == 1 and horizon > 1
        return cls(step, horizon // step, marked, spec.periods_per_year / step)

    @property
    def overlap(self) -> int:
        """The number of dates that one row's return spans."""
        return 1 if self.marked else self.count


@dataclass(frozen=True)
class Simulation:
    """What a policy held, traded, paid and earned."""

    returns: pl.DataFrame
    """A row per date: timestamp, earned, gross, net and cost, and what lies behind them."""
    sleeves: Sleeves
    dates: pl.DataFrame
    """timestamp and decision_time: the day by which each date's weights could be known."""
    stranded: np.ndarray
    """The last weight in each firm whose returns stopped while it was held, and never resumed."""
    _symbols: pl.Series
    _positions: list[tuple[np.ndarray, ...]]

    @cached_property
    def positions(self) -> pl.DataFrame:
        """timestamp, decision_time, symbol, weight, trade and leg of each firm that was held or
        traded. The weights times the firms' returns add up to the date's gross return."""
        empty = (np.zeros(0, np.int64), *np.zeros((3, 0)))
        firm, weight, trade, leg = map(np.concatenate, zip(empty, *self._positions, strict=True))
        sizes = [len(position[0]) for position in self._positions]
        return self.dates[np.repeat(np.arange(len(sizes)), sizes)].with_columns(
            symbol=self._symbols.gather(firm), weight=weight, trade=trade, leg=leg.astype(np.int8)
        )


def simulate(
    panel: Panel,
    scores: np.ndarray,
    policy: Policy,
    costs: CostModel,
    start: pl.DataFrame | None = None,
    risk: Forecasts | None = None,
    record: pl.DataFrame | None = None,
) -> Simulation:
    """Trade through the panel's dates, from the first that has a score to the last.

    Args:
        panel: The rows, with the returns that they went on to earn.
        scores: One for each row, or NaN.
        policy: What turns them into weights.
        costs: What gives the rows their rates.
        start: symbol, weight and leg of what is held before the first date. By default, nothing.
        risk: For a policy that asks for it. By default, a `RiskModel` of this panel.
        record: For a policy that asks for its skill. By default, the scores' `score_record`.
    """
    scored = np.searchsorted(panel.starts, np.flatnonzero(~np.isnan(scores)), "right") - 1
    dates = range(scored[0], scored[-1] + 1) if len(scored) else range(0)
    calendar = panel.calendar[dates.start : dates.stop]
    sleeves = Sleeves.of(calendar["period"], panel.spec, has_returns=panel.returns is not None)
    fitted = cache(lambda: risk or RiskModel().forecasts(panel))
    past = cache(lambda: score_record(panel, scores, fitted()) if record is None else record)
    book = _Book(panel, costs.rates(panel.rows), sleeves, start, fitted, past)
    totals = np.zeros((len(dates), len(_AMOUNTS) + len(_COUNTS)))
    with single_threaded_blas():
        for row, date in zip(totals, dates, strict=True):
            row[:] = book.step(date, scores, policy)
    totals[:, : len(_AMOUNTS)] /= sleeves.count
    if not panel.spec.has_firms:
        totals[:, 2:6] = np.nan
    table = pl.DataFrame(totals, [*_AMOUNTS, *_COUNTS], orient="row").fill_nan(None)
    gross = pl.col("long") + pl.col("short")
    cost = pl.col("spread") + pl.col("impact") + pl.col("borrow")
    returns = _earned(calendar, panel.returns if sleeves.marked else None).hstack(table)
    returns = returns.with_columns(
        pl.col(_COUNTS).cast(pl.Int64), gross=gross, cost=cost, net=gross - cost
    )
    # A weight depends on which orders were filled, and may on the return that has just ended.
    drifted, filled = returns["earned"].shift(sleeves.overlap), "^(decision|execution)_time$"
    stranded = book.stranded.mean(axis=0) * panel.spec.has_firms
    times = calendar.select("timestamp", decision_time=pl.max_horizontal(filled, drifted))
    return Simulation(
        returns, sleeves, times, stranded[stranded != 0], book.symbols, book.positions
    )


def _earned(calendar: pl.DataFrame, returns: pl.DataFrame | None) -> pl.DataFrame:
    """The last day of each date's return: of its label, or of the next single period."""
    if returns is None:
        return calendar.select("timestamp", earned="known_time")
    ends = returns.select(pl.col("period") - 1, end="timestamp").unique("period")
    dated = calendar.join(ends, on="period", how="left", maintain_order="left")
    return dated.select("timestamp", earned=pl.coalesce("end", "known_time"))


class _Book:
    """Each sleeve's holdings, as arrays over all the panel's firms."""

    def __init__(
        self,
        panel: Panel,
        rates: Rates,
        sleeves: Sleeves,
        start: pl.DataFrame | None,
        risk: Callable[[], Forecasts],
        record: Callable[[], pl.DataFrame],
    ) -> None:
        # A sleeve's trade is a share of its own part of the capital.
        self.rates = rates._replace(impact=rates.impact / sleeves.count**0.5)
        self.panel, self.sleeves, self.risk, self.record = panel, sleeves, risk, record
        others = [] if start is None else [start["symbol"]]
        self.symbols, (firm, *started) = firm_codes(panel.rows["symbol"], *others)
        # NumPy would widen narrower indices at every use.
        self.firm = firm.astype(np.intp)
        self.calendar = panel.calendar.select("period", "timestamp", "decision_time").rows()
        self.label = panel.rows["label"].to_numpy()
        books = np.zeros((4, sleeves.count, len(self.symbols)))
        # `exposed` is what earns, which is what is `held` unless a firm is suspended.
        self.held, self.exposed, self.legs, self.stranded = books
        self.halts = Halts(panel.executions, self.symbols)
        self.latest = Rates(*np.zeros((3, len(self.symbols))))
        self.positions: list[tuple[np.ndarray, ...]] = []
        self.exposure = cache(partial(_exposure, panel))
        if start is not None:
            self.held[:, started[0]], self.legs[:, started[0]] = start["weight"], start["leg"]
        if sleeves.marked and panel.returns is not None:
            code = pl.col("symbol").cast(pl.Enum(self.symbols), strict=False).to_physical()
            self.returns = panel.returns.select(code, "period", "value").drop_nulls().sort("period")

    def step(self, date: int, scores: np.ndarray, policy: Policy) -> tuple[float, ...]:
        """Trade one sleeve, and let the book earn. Returns the `_AMOUNTS` and `_COUNTS`."""
        panel, sleeves = self.panel, self.sleeves
        rows, period = slice(*panel.starts[date : date + 2]), self.calendar[date][0]
        turn = period // sleeves.step % sleeves.count
        if not panel.spec.has_firms:
            self.held[turn] = self.legs[turn] = 0
        earned = self._returns(rows, period)
        market = self.halts.at(period, 1 if sleeves.marked else panel.spec.horizon, earned)
        unlabelled = np.isnan(earned if sleeves.marked else self.label[rows]).all()
        firms, snapshot = self._snapshot(date, rows, turn, scores, market)
        decision = decide(policy, snapshot)
        weights = decision.weights.astype(np.float64)
        fill_orders(weights, self.held[turn][firms], market.can_buy[firms], market.can_sell[firms])
        trades = np.where(weights == decision.weights, decision.trades, 0)
        self.legs[turn] = 0
        self.held[turn][firms], self.legs[turn][firms] = weights, decision.legs
        np.copyto(self.exposed[turn], self.held[turn], where=~market.suspended)
        size, rates = np.abs(trades), snapshot.rates
        borrow = rates.borrow @ np.maximum(-weights, 0) * snapshot.years
        paid = size @ rates.spread, (size * np.sqrt(size)) @ rates.impact, borrow

        earning = slice(None) if sleeves.marked else slice(turn, turn + 1)
        held, exposed, stranded = self.held[earning], self.exposed[earning], self.stranded[earning]
        book, missing = held.sum(axis=0), np.isnan(earned)
        self._record(book, firms, trades, turn)
        if not unlabelled:
            np.copyto(stranded, held, where=stranded == 0)
            self.stranded *= missing
        earned[missing] = 0
        legs = (np.nan, np.nan) if unlabelled else leg_sums(exposed.sum(axis=0), earned)
        counts = (int(np.count_nonzero(c)) for c in (book > 0, book < 0, missing & (book != 0)))
        for sleeve in (*held, *exposed):
            drift(sleeve, earned)
        return (*legs, size.sum(), *paid, np.abs(book).sum(), *counts)

    def _returns(self, rows: slice, period: int) -> np.ndarray:
        """Each firm's label, or its next single-period return where sleeves are valued by those."""
        earned = np.full(len(self.symbols), np.nan)
        if self.sleeves.marked:
            first, stop = (self.returns["period"].search_sorted(period + k, "left") for k in (1, 2))
            following = self.returns[first:stop]
            earned[following["symbol"].to_numpy()] = following["value"].to_numpy()
        else:
            earned[self.firm[rows]] = self.label[rows]
        return earned

    def _snapshot(
        self, date: int, rows: slice, turn: int, scores: np.ndarray, market: Execution
    ) -> tuple[np.ndarray, Snapshot]:
        listed, departed = self.firm[rows], self.held[turn] != 0
        departed[listed] = False
        firms = np.concatenate([listed, np.flatnonzero(departed)])
        for latest, rate in zip(self.latest, self.rates, strict=True):
            latest[listed] = rate[rows]
        unknown = np.full(len(firms) - len(listed), np.nan)
        (_, day, decided), spec = self.calendar[date], self.panel.spec
        return firms, Snapshot(
            timestamp=day,
            symbols=self.symbols[firms],
            scores=np.concatenate([scores[rows], unknown]),
            held=self.held[turn].take(firms),
            legs=self.legs[turn].take(firms),
            rates=self.latest.take(firms),
            exposure=lambda name: np.concatenate([self.exposure(name)[rows], unknown]),
            can_buy=market.can_buy[firms],
            can_sell=market.can_sell[firms],
            years=spec.horizon / spec.periods_per_year,
            risk=cache(lambda: self.risk()(day).padded(len(firms))),
            skill=cache(lambda: skill(self.record(), decided, spec.horizon)),
        )

    def _record(self, book: np.ndarray, firms: np.ndarray, trades: np.ndarray, turn: int) -> None:
        traded = np.zeros(len(book))
        traded[firms] = trades
        kept, count = np.flatnonzero((book != 0) | (traded != 0)), self.sleeves.count
        self.positions.append(
            (kept, book[kept] / count, traded[kept] / count, self.legs[turn][kept])
        )


def _exposure(panel: Panel, name: str) -> np.ndarray:
    """What a policy may know of each row. The label is no feature, so it cannot be asked for."""
    if name == "volume":
        return liquidity(panel.rows)[0]
    if name in ("size", "group", "benchmark") and name in panel.rows.columns:
        known = panel.rows[name]
        return (known.rank("dense") if name == "group" else known).cast(pl.Float64).to_numpy()
    if name == "group":
        return np.full(len(panel), np.nan)
    if name == "size" and name not in panel.features:
        raise InputError(
            "The policy needs each firm's market value. Name its column as the panel's `size`."
        )
    values = panel.values(name)
    if np.array_equal(values, panel.rows["label"].to_numpy(), equal_nan=True):
        raise InputError(f"The policy asked for '{name}', which is the label. Use a feature.")
    return np.where(np.isnan(values), np.nan, unit_ranks(panel.rank(values), panel.starts))
