"""The fund's policy: expected returns, risk, costs and limits in, and weights out."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from panelgrove.errors import InputError
from panelgrove.fund.solver import Problem, solve
from panelgrove.portfolio.policies import Snapshot, ranks_of
from panelgrove.portfolio.skill import standard_scores
from panelgrove.study.fund import NEUTRAL, FundSettings
from panelgrove.study.section import refusal

if TYPE_CHECKING:
    from panelgrove.fund.backtesting import FundBacktest
    from panelgrove.panel.panel import Panel
    from panelgrove.portfolio.costs import CostModel


class Decision(NamedTuple):
    weights: np.ndarray
    broken: list[str]
    """The limits that gave way, because what was held could not be traded fast enough."""


class Fund(FundSettings):
    """A book of real size, which trades only as far as expected returns pay for risk and costs.

    Each period it maximises expected return, less a charge for variance and the cost of trading
    from what it holds. A firm's expected return is its standard score, times its specific risk,
    times the IC that the scores have shown so far. So scores without a record are not traded.

    The arguments are the keys of a study's `fund` section, such as `capital`, `style`,
    `max_position`, `max_turnover` and `bounds`. The panel needs its `volume`.

    Example:
        >>> import panelgrove as pg
        >>> fund = pg.Fund(capital=1e9, style="long_only", bounds={"beta": 0.05, "size": 0.2})
    """

    def __init__(self, capital: float | None = None, **settings: Any) -> None:
        try:
            super().__init__(capital=capital, **settings)
        except ValidationError as error:
            raise refusal("Bad arguments to Fund", error) from error

    def weights(self, snapshot: Snapshot) -> np.ndarray:
        """Each firm's new weight, as a share of capital."""
        return self.decide(snapshot).weights

    def backtest(
        self, panel: "Panel", scores: dict[str, np.ndarray], costs: "CostModel | None", level: float
    ) -> "FundBacktest":
        """What `panelgrove.backtest` gives for this policy."""
        from panelgrove.fund.backtesting import FundBacktest

        return FundBacktest.of(self, panel, scores, costs, level)

    def decide(self, snapshot: Snapshot, strict: bool = True) -> Decision:
        """The weights. With `strict`, limits that no holdings could meet are refused."""
        ideal, names = self.problem(snapshot)
        solution = solve(self.within_reach(ideal, snapshot))
        if strict and solution.broken.any() and (alone := solve(ideal)).broken.any():
            together = sorted({names[at] for at in np.flatnonzero(alone.conflicting)})
            raise InputError(
                f"On {snapshot.timestamp} these limits of the fund cannot all hold: "
                f"{'; '.join(together)}; and positions within max_position and max_position_days. "
                "Widen one of them."
            )
        broken = sorted({names[at] for at in np.flatnonzero(solution.broken)})
        return Decision(solution.weights, broken)

    def problem(self, snapshot: Snapshot) -> tuple[Problem, list[str]]:
        """The period's problem with no limit on trading, and the name of each of its limits."""
        risk, volume = snapshot.risk(), snapshot.exposure("volume")
        listed, benchmark = ~np.isnan(volume), self.benchmark_weights(snapshot)
        liquid = self._of_capital(self.max_position_days, volume)
        room = np.where(listed, np.fmin(self.max_position, liquid), 0)
        lowest = np.maximum(benchmark - room, 0) if self.style == "long_only" else -room
        names, exposures, limits = zip(*self._limits(snapshot, risk.beta), strict=True)
        matrix = np.column_stack(exposures)
        problem = Problem(
            snapshot.skill() * np.sqrt(risk.specific) * standard_scores(snapshot.scores),
            risk.loadings * self.risk_aversion**0.5,
            risk.specific * self.risk_aversion,
            benchmark,
            snapshot.held,
            snapshot.rates.spread,
            snapshot.rates.impact,
            snapshot.rates.borrow * snapshot.years,
            lowest,
            benchmark + room,
            matrix,
            np.array(limits) + (benchmark @ matrix)[:, None],
            self.max_leverage or np.inf,
        )
        totals = f"max_leverage {self.max_leverage}", f"max_turnover {self.max_turnover}"
        return problem, [*names, *totals]

    def within_reach(self, problem: Problem, snapshot: Snapshot) -> Problem:
        """The problem within what can be traded today. A firm that has left is sold whole."""
        held, volume = snapshot.held, snapshot.exposure("volume")
        reach = np.where(np.isnan(volume), np.inf, self._of_capital(self.max_participation, volume))
        low, high = (
            held - np.where(snapshot.can_sell, reach, 0),
            held + np.where(snapshot.can_buy, reach, 0),
        )
        investing = self.style == "long_only" and not held.any()
        return replace(
            problem,
            lowest=problem.lowest.clip(low, high),
            highest=problem.highest.clip(low, high),
            turnover=np.inf if investing else self.max_turnover or np.inf,
        )

    def _of_capital(self, days: float | None, volume: np.ndarray) -> np.ndarray:
        """A limit in days of volume, as a share of capital."""
        return (days or np.inf) * volume / self.capital_at()

    def benchmark_weights(self, snapshot: Snapshot) -> np.ndarray:
        """Each firm's weight in the benchmark, which is zero for a market-neutral fund."""
        if self.style != "long_only":
            return np.zeros(len(snapshot.held))
        weights = np.fmax(snapshot.exposure("benchmark" if self.benchmark else "size"), 0)
        if not weights.sum() > 0:
            raise InputError(
                f"No firm has a weight in the benchmark on {snapshot.timestamp}. Fill the column "
                f"'{self.benchmark or 'size'}', or name another as fund.benchmark."
            )
        return weights / weights.sum()

    def _limits(
        self, snapshot: Snapshot, beta: np.ndarray
    ) -> list[tuple[str, np.ndarray, tuple[float, float]]]:
        """Each limit's name, the firms' exposures, and its range around the benchmark's."""
        money = "being fully invested" if self.style == "long_only" else "as much short as long"
        limits = [(money, np.ones(len(beta)), (0.0, 0.0))]
        for name, given in (NEUTRAL | self.bounds).items():
            if given is None:
                continue
            low, high = (
                end if b is None else b for b, end in zip(given, (-np.inf, np.inf), strict=True)
            )
            if name == "beta":
                columns = [beta]
            elif name == "sectors":
                sector = snapshot.exposure("group")
                columns = [1.0 * (sector == each) for each in np.unique(sector[~np.isnan(sector)])]
            else:
                columns = [standard_scores(ranks_of(snapshot.exposure(name)))]
            limits += [(f"{name} from {low:g} to {high:g}", c, (low, high)) for c in columns]
        return limits
