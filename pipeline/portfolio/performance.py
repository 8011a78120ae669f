"""What a portfolio's returns come to: overall, in each year, and at other costs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from panelgrove.numerics.arithmetic import compounded
from panelgrove.numerics.inference import holm, mean_test
from panelgrove.portfolio.costs import BASIS_POINT
from panelgrove.study.label import DELISTING_RETURN

if TYPE_CHECKING:
    from panelgrove.portfolio.simulator import Simulation, Sleeves

COST_GRID = (0, 5, 10, 15, 25, 50, 75, 100)
"""The one-way costs, in basis points, at which every portfolio is scored again."""


def sharpe_ratio(returns: np.ndarray, per_year: float) -> float:
    """The mean over the sample deviation of the returns that exist, annualised."""
    present = returns[~np.isnan(returns)]
    if len(present) < 2 or np.ptp(present) == 0:
        return math.nan
    return float(present.mean() / present.std(ddof=1) * math.sqrt(per_year))


def max_drawdown(returns: np.ndarray) -> float:
    """The largest share of its peak that the compounded value lost."""
    value = np.append(1, compounded(returns))
    return float((1 - value / np.maximum.accumulate(value)).max())


def overall(run: "Simulation", basis: str, confidence: float) -> dict[str, object]:
    """A simulation's figures, with a test of the return that `basis` names: `net` or `gross`."""
    series, sleeves, per_year = run.returns.drop_nulls("gross"), run.sleeves, run.sleeves.per_year
    tested = series[basis].to_numpy()
    test = mean_test(tested, horizon=sleeves.overlap)
    amounts = ("gross", "net", "long", "short", "traded", "cost")
    mean = {name: _mean(series[name].to_numpy()) for name in amounts}
    traded = mean["traded"] or math.nan
    at_stake = (DELISTING_RETURN * run.stranded).sum()
    # An overlapping row holds one sleeve's whole return, so each sleeve has a path of its own.
    paths = (tested[first :: sleeves.overlap] * sleeves.overlap for first in range(sleeves.overlap))
    return {
        **{f"annual_{name}": mean[name] * per_year for name in ("gross", "net", "long", "short")},
        **{
            f"sharpe_{name}": _sharpe(series[name].to_numpy(), sleeves) for name in ("gross", "net")
        },
        "basis": basis,
        "t": test.t,
        "p_value": test.p_value,
        "annual_test": replace(test, mean=test.mean * per_year, se=test.se * per_year),
        "confidence": confidence,
        "max_drawdown": max(map(max_drawdown, paths)) if len(tested) else math.nan,
        "traded": mean["traded"],
        "break_even_cost": mean["gross"] / traded,
        "mean_cost": mean["cost"] / traded,
        "n_periods": series.height,
        "missing_labels": series["missing_labels"].sum(),
        "never_returned": len(run.stranded),
        "annual_delisting_effect": at_stake * per_year / (len(tested) or math.nan),
        "unavailable": test.reason and f"The return is not tested: {test.reason}.",
    }


def adjusted_for_models(summaries: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Several models' `overall` figures, with `p_holm` and intervals that hold for all at once.

    They are Bonferroni's. Holm's later steps reject more, and such an interval then ends at zero.
    """
    adjusted = holm(np.array([summary["p_value"] for summary in summaries]))
    rows = []
    for summary, p_holm in zip(map(dict, summaries), adjusted.tolist(), strict=True):
        test, level = summary.pop("annual_test"), 1 - summary["confidence"]
        low, high = test.interval(1 - level / len(summaries))
        if p_holm < level:
            low, high = (max(low, 0.0), high) if test.mean > 0 else (low, min(high, 0.0))
        rows.append(summary | {"p_holm": p_holm, "annual_low": low, "annual_high": high})
    return rows


def by_year(series: pl.DataFrame) -> list[dict[str, object]]:
    """Compounded returns and the total traded, by the year in which they were earned."""
    years = series.drop_nulls("gross").group_by(pl.col("earned").dt.year(), maintain_order=True)
    return [
        {
            "year": year,
            **{
                name: None if rows[name].has_nulls() else compounded(rows[name].to_numpy())[-1] - 1
                for name in ("gross", "net")
            },
            "traded": rows["traded"].to_numpy().sum(),
            "n_periods": rows.height,
        }
        for (year,), rows in years
    ]


def by_cost(run: "Simulation", own_bps: float) -> list[dict[str, object]]:
    """The same trades at other flat costs. There are no rows where trades are unknown."""
    sleeves = run.sleeves
    gross, traded = run.returns.select("gross", "traded").drop_nulls().to_numpy().T
    costs = sorted({*COST_GRID, own_bps}) if len(gross) else []
    nets = {cost: gross - cost * BASIS_POINT * traded for cost in costs}
    return [
        {
            "cost_bps": float(cost),
            "annual_net": _mean(net) * sleeves.per_year,
            "sharpe_net": _sharpe(net, sleeves),
        }
        for cost, net in nets.items()
    ]


def _sharpe(returns: np.ndarray, sleeves: "Sleeves") -> float:
    return sharpe_ratio(returns, sleeves.per_year / sleeves.overlap)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan
