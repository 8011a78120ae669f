"""What a portfolio's returns come to: overall, in each year, and at other costs."""

import math

import numpy as np
import polars as pl

from panelgrove.numerics.inference import mean_test
from panelgrove.portfolio.measures import compounded, max_drawdown, sharpe_ratio
from panelgrove.portfolio.sleeves import BASIS_POINT, Sleeves
from panelgrove.study import Study

COST_GRID = (0, 5, 10, 15, 25, 50, 75, 100)
"""The one-way costs, in basis points, at which every portfolio is scored again."""


def overall(series: pl.DataFrame, sleeves: Sleeves, study: Study) -> dict[str, object]:
    """The scores of `period_returns`. Where trades are unknown, the gross return is tested."""
    series, per_year = series.drop_nulls("gross"), sleeves.per_year
    basis = "gross" if study.panel.entity is None else "net"
    tested = series[basis].to_numpy()
    test = mean_test(tested, horizon=sleeves.overlap)
    low, high = test.interval(study.triage.confidence)
    amounts = ("gross", "net", "long", "short", "traded", "cost")
    mean = {name: _mean(series[name].to_numpy()) for name in amounts}
    traded = mean["traded"] or math.nan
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
        "annual_low": low * per_year,
        "annual_high": high * per_year,
        "confidence": study.triage.confidence,
        "max_drawdown": max(map(max_drawdown, paths)) if len(tested) else math.nan,
        "traded": mean["traded"],
        "break_even_cost": mean["gross"] / traded,
        "mean_cost": mean["cost"] / traded,
        "n_periods": series.height,
        "missing_labels": series["missing_labels"].sum(),
        "unavailable": test.reason and f"The return is not tested: {test.reason}.",
    }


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


def by_cost(series: pl.DataFrame, sleeves: Sleeves, study: Study) -> list[dict[str, object]]:
    """The same trades at other flat costs. There are no rows where trades are unknown."""
    gross, traded = series.select("gross", "traded").drop_nulls().to_numpy().T
    costs = sorted({*COST_GRID, study.portfolio.cost_bps}) if len(gross) else []
    nets = {cost: gross - cost * BASIS_POINT * traded for cost in costs}
    return [
        {
            "cost_bps": float(cost),
            "annual_net": _mean(net) * sleeves.per_year,
            "sharpe_net": _sharpe(net, sleeves),
        }
        for cost, net in nets.items()
    ]


def _sharpe(returns: np.ndarray, sleeves: Sleeves) -> float:
    return sharpe_ratio(returns, sleeves.per_year / sleeves.overlap)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan
