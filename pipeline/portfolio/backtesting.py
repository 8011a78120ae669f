"""What any scores would have earned, without a study file."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.frames import (
    Frame,
    date_column,
    distinct_names,
    key_column,
    like,
    numeric_column,
    refuse_infinite,
    row_values,
    to_polars,
)
from panelgrove.panel.keys import KEYS, counted
from panelgrove.panel.panel import Panel
from panelgrove.panel.periods import period_end
from panelgrove.portfolio.costs import CostModel, paper_costs
from panelgrove.portfolio.policies import Policy, policy_of
from panelgrove.portfolio.tables import portfolio_tables, scores_by_model
from panelgrove.study.portfolio import PortfolioSettings, Weighting
from panelgrove.study.triage import TriageSettings

if TYPE_CHECKING:
    from panelgrove import Chart

_SUMMARY = ("model", "annual_gross", "annual_net", "sharpe_net", "t", "max_drawdown", "traded")


@dataclass(frozen=True, repr=False)
class Backtest:
    """The tables of one backtest. They are a study's `portfolio_` tables.

    Each is the kind of frame that went in, and Polars for a `Panel`.
    """

    scores: Any
    returns: Any
    weights: Any
    years: Any
    costs: Any

    def plot(self, name: str = "net_value") -> "Chart":
        """A chart of the report, by default each portfolio's value after costs."""
        from panelgrove import chart

        return chart(name, {f"portfolio_{key}": table for key, table in vars(self).items()})

    def __repr__(self) -> str:
        rows = to_polars(self.scores).fill_null(float("nan")).iter_rows(named=True)
        shown = (f"{r['model']}: {r['basis']} Sharpe {r['sharpe_' + r['basis']]:.2f}" for r in rows)
        return f"Backtest({', '.join(shown)})"

    def _repr_html_(self) -> str:
        table = to_polars(self.scores).select(_SUMMARY).to_pandas().round(3)
        return f"<p>{escape(repr(self))}</p>{table.to_html(index=False, na_rep='')}"


def backtest(
    frame: "Panel | Frame",
    *,
    score: "str | Sequence[str] | Frame | np.ndarray",
    policy: Policy | None = None,
    costs: CostModel | None = None,
    weights: Weighting = "rank",
    cost_bps: float | str | None = None,
    groups: int = 5,
    band: float = 0,
    speed: float = 1,
    small_firms: float = 0.2,
    confidence: float = 0.95,
    **columns: Any,
) -> Backtest:
    """What a portfolio that follows the scores would have earned, after costs.

    Args:
        frame: A `Panel`, or a Polars or pandas frame that `columns` describe.
        score: What is known at each row's date, where higher means a higher return: one or more
            columns' names, what `walk_forward` or `predict` returned, or a study's `predictions`.
        policy: What turns scores into weights. By default, the one that `weights`, `groups`,
            `band` and `speed` describe.
        costs: A cost model. By default, `cost_bps` or the panel's `cost` column; or else
            `MarketCosts()` if the panel has volumes or spreads, and 10 basis points if not.
        weights: `rank`, or `equal` or `value` weights in the top and bottom groups.
        cost_bps: The one-way cost of a trade in basis points, or the column that holds it.
        groups: The number of groups that each date's firms form, for `equal` and `value`.
        band: A firm stays in its leg until it is this share of the firms beyond the leg's edge.
        speed: Each trade goes this share of the way from the holdings to the new weights.
        small_firms: The share of smallest firms that the `_ex_small` columns leave out.
        confidence: The level of the interval of the annual return.
        columns: For a frame, the arguments of `Panel`, such as `date`, `label` and `entity`.
            Its `frequency` is monthly unless one is given.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> result = pg.backtest(panel, score="momentum", cost_bps=15)
        >>> result.returns.height
        24
    """
    panel = Panel.of(frame, columns, features=(), frequency="monthly")
    rules = PortfolioSettings.of(weights=weights, cost_bps=cost_bps, band=band, speed=speed)
    limits = TriageSettings.of(groups=groups, small_firms=small_firms, confidence=confidence)
    rules.check_columns(panel.spec.has_size, panel.spec.has_firms)
    if policy is not None and (weights, band, speed) != ("rank", 0, 1):
        raise InputError(
            "weights, band and speed describe a policy. Give them or policy, not both."
        )
    if rules.cost_column is not None:
        panel = panel.replace(rows=panel.rows.with_columns(cost=panel.values(rules.cost_column)))
    if own := getattr(policy, "backtest", None):
        return own(panel, _scores(panel, score), costs, limits.confidence)
    tables = portfolio_tables(
        panel,
        _scores(panel, score),
        policy or policy_of(rules, groups),
        costs or paper_costs(panel.rows.columns, rules.cost_bps),
        limits.small_firms,
        limits.confidence,
    )
    return Backtest(**{n.removeprefix("portfolio_"): like(t, frame) for n, t in tables.items()})


def _scores(panel: Panel, score: Any) -> dict[str, np.ndarray]:
    """Each model's name and its score for each of the panel's rows."""
    if isinstance(score, np.ndarray | pl.Series):
        return {"prediction": row_values(score, panel.rows, "score", "the panel")}
    if not hasattr(score, "columns"):
        names = distinct_names([score] if isinstance(score, str) else score, "scores")
        return {name: panel.values(name) for name in names}
    given, owner = to_polars(score, "score"), "score"
    predictions = pl.DataFrame(
        {
            "timestamp": period_end(date_column(given, "timestamp", owner), panel.spec.frequency),
            "symbol": key_column(given, "symbol", owner).cast(pl.String),
            "prediction": numeric_column(given, "prediction", owner),
        }
    ).with_columns(model=given["model"] if "model" in given else pl.lit("prediction"))
    refuse_infinite(predictions["prediction"], "score")
    if (repeated := predictions.select("model", *KEYS).is_duplicated()).any():
        raise InputError(
            f"score repeats {counted(predictions.filter(repeated))}. Keep one of each."
        )
    if predictions.join(panel.rows, on=KEYS, how="semi").is_empty():
        raise InputError("score has no date and firm of the panel. Check its timestamp and symbol.")
    return scores_by_model(panel, predictions)
