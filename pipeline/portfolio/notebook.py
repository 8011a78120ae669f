"""The portfolios of one frame, without a study file."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from panelgrove.inputs.frames import Frame, distinct_names, like, to_polars
from panelgrove.inputs.notebook import development_rows, frame_study
from panelgrove.panel.columns import feature_column
from panelgrove.portfolio.earned import period_ends
from panelgrove.portfolio.tables import portfolio_tables
from panelgrove.study.data import Frequency
from panelgrove.study.portfolio import Weighting


@dataclass(frozen=True, repr=False)
class Backtest:
    """The tables of one backtest, each the kind of frame that went in.

    They are a study's `portfolio_` tables, and `model` holds the name of the column of scores.
    """

    scores: Any
    returns: Any
    years: Any
    costs: Any

    def __repr__(self) -> str:
        rows = to_polars(self.scores).fill_null(float("nan")).iter_rows(named=True)
        shown = (f"{r['model']}: {r['basis']} Sharpe {r['sharpe_' + r['basis']]:.2f}" for r in rows)
        return f"Backtest({', '.join(shown)})"


def backtest(
    frame: Frame,
    *,
    score: str | Sequence[str],
    label: str,
    date: str,
    entity: str | None = None,
    size: str | None = None,
    frequency: Frequency = "monthly",
    horizon: int = 1,
    next_return: str | None = None,
    weights: Weighting = "rank",
    cost_bps: float | str = 10,
    groups: int = 5,
    band: float = 0,
    speed: float = 1,
    small_firms: float = 0.2,
    confidence: float = 0.95,
    holdout_start: datetime.date | str | None = None,
) -> Backtest:
    """What a portfolio that is long the high scores and short the low ones earns after costs.

    Args:
        frame: A Polars or pandas panel with a row per firm and period, in any order.
        score: The column or columns of predictions. They are known at the row's date.
        label: The column of returns earned over the `horizon` periods after the row's date.
        date: The column of dates.
        entity: The column that names the firm. Without it there are no trades and no net returns.
        size: The column of market values, for value weights and the result without small firms.
        frequency: The length of a period: `daily`, `weekly`, `monthly` or `quarterly`.
        horizon: The number of periods that a label spans, and so the number of sleeves.
        next_return: The column of returns over the one period after the row's date. With it, the
            sleeves of a longer horizon are valued every period.
        weights: `rank`, or `equal` or `value` weights in the top and bottom groups.
        cost_bps: The one-way cost of a trade in basis points, or the column that holds it.
        groups: The number of groups that each date's firms form, for `equal` and `value`.
        band: A firm stays in its leg until it is this share of the firms beyond the leg's edge.
        speed: Each trade goes this share of the way from the holdings to the new weights.
        small_firms: The share of smallest firms that the `_ex_small` columns leave out.
        confidence: The level of the interval of the annual return.
        holdout_start: Rows whose label is not known before this day are left unread.
    """
    panel = {"date": date, "entity": entity, "size": size, "frequency": frequency}
    study = frame_study(
        "backtest",
        holdout_start,
        panel=panel,
        label={"column": label, "timing": "forward", "horizon": horizon},
        folds={"count": 1, "train": "expanding", "validation": 1},
        triage={"groups": groups, "small_firms": small_firms, "confidence": confidence},
        portfolio={"weights": weights, "cost_bps": cost_bps, "band": band, "speed": speed},
    )
    models = distinct_names([score] if isinstance(score, str) else score, "scores")
    roles = {"cost": study.portfolio.cost_column, "value": next_return}
    named = {role: name for role, name in roles.items() if name is not None}
    rows = development_rows(to_polars(frame), list({*models, *named.values()}), study)
    rows = rows.with_columns(
        known_time=period_ends(rows["timestamp"], frequency, horizon),
        **{role: rows[feature_column(name)] for role, name in named.items()},
    )
    returns = None
    if next_return is not None and entity is not None:
        ends = period_ends(rows["timestamp"], frequency, 1)
        returns = rows.select("symbol", pl.col("period") + 1, "value", timestamp=ends)
    scored = ((name, rows.with_columns(score=rows[feature_column(name)])) for name in models)
    tables = portfolio_tables(scored, returns, study)
    return Backtest(**{n.removeprefix("portfolio_"): like(t, frame) for n, t in tables.items()})
