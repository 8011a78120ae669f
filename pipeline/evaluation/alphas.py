"""Alphas and loadings of features' spreads and of models' portfolios."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.evaluation.arrays import FeatureGrid
from panelgrove.evaluation.factor_windows import factors_earned
from panelgrove.evaluation.regression import Fits, regress
from panelgrove.inputs.factors import market_factor
from panelgrove.panel.spec import PanelSpec
from panelgrove.portfolio.simulator import Sleeves
from panelgrove.study import Study

_ALPHAS = {
    **dict.fromkeys(("alpha", "t", "p_value", "annual_alpha", "r_squared"), pl.Float64),
    "n_periods": pl.Int64,
}
_LOADINGS = {"factor": pl.String, **dict.fromkeys(("loading", "t", "p_value"), pl.Float64)}

Keys = tuple[str, str, str]


def factor_models(
    factors: pl.DataFrame, earned: pl.Series, span: int, study: Study
) -> Iterator[tuple[str, list[str], np.ndarray]]:
    """`market` if there is one, and then `all`: each with its factors' names and returns."""
    assert study.factors is not None
    names = factors.drop("timestamp").columns
    returns = factors_earned(factors, earned, span, study.panel.frequency)
    if (market := market_factor(names, study.factors.market)) is not None:
        yield "market", [market], returns[:, [names.index(market)]]
    yield "all", names, returns


def feature_alphas(
    spreads: pl.DataFrame, tradability: pl.DataFrame, factors: pl.DataFrame, study: Study
) -> dict[str, pl.DataFrame]:
    """`factor_alphas` and `factor_loadings`, from `spread_timeseries`."""
    grid, horizon = FeatureGrid.of(spreads), study.label.horizon
    earned = spreads.select("timestamp", "earned").unique().sort("timestamp")["earned"]
    weightings = {"equal": "spread"} | ({"value": "spread_vw"} if study.panel.size else {})
    tables, summary = _Tables(("feature", "factors", "weights")), tradability.sort("feature")
    for model, names, x in factor_models(factors, earned, horizon, study):
        if model == "all" and np.isnan(x).any(axis=1).all():
            raise InputError(
                f"The factors cover none of the periods from {earned[0]} to {earned[-1]}, in which "
                "the labels were earned. Check factors.path, and that every factor has values then."
            )
        for weights, column in weightings.items():
            fits = regress(grid[column], x, horizon, summary[f"{column}_firm_se"].to_numpy())
            keys = [(feature, model, weights) for feature in grid.features]
            tables.add(keys, names, fits, study.panel.periods_per_year / horizon)
    return tables.frames("factor")


def portfolio_alphas(
    returns: pl.DataFrame,
    calendar: pl.DataFrame,
    factors: pl.DataFrame,
    study: Study,
    *,
    has_returns: bool,
) -> dict[str, pl.DataFrame]:
    """`portfolio_alphas` and `portfolio_loadings`, from `portfolio_returns`.

    `has_returns` says whether the study has single-period returns, by which sleeves are valued.
    """
    tables = _Tables(("model", "factors", "basis"))
    bases = ["gross"] if study.panel.entity is None else ["gross", "net"]
    for (name,), rows in returns.sort("timestamp").group_by("model", maintain_order=True):
        periods = calendar.join(rows, on="timestamp", how="semi")["period"]
        sleeves = Sleeves.of(periods, PanelSpec.of(study), has_returns=has_returns)
        span, y = 1 if sleeves.marked else study.label.horizon, rows.select(bases).to_numpy()
        for model, names, x in factor_models(factors, rows["earned"], span, study):
            # A row that books one sleeve's whole return holds that share of the capital.
            fits = regress(y, x / sleeves.overlap, sleeves.overlap, np.zeros(len(bases)))
            tables.add([(name, model, basis) for basis in bases], names, fits, sleeves.per_year)
    return tables.frames("portfolio")


class _Tables:
    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self.alphas: list[tuple[Any, ...]] = []
        self.loadings: list[tuple[Any, ...]] = []

    def add(self, keys: list[Keys], factors: list[str], fits: Fits, per_year: float) -> None:
        tested = np.stack([fits.estimate, fits.t, fits.p_value], axis=2).tolist()
        for at, (key, (alpha, *loadings)) in enumerate(zip(keys, tested, strict=True)):
            fit = alpha[0] * per_year, fits.r_squared[at], fits.periods[at]
            self.alphas.append((*key, *alpha, *fit))
            self.loadings += [(*key, f, *one) for f, one in zip(factors, loadings, strict=True)]

    def frames(self, prefix: str) -> dict[str, pl.DataFrame]:
        def frame(rows: list[tuple[Any, ...]], schema: dict[str, Any]) -> pl.DataFrame:
            table = pl.DataFrame(rows, dict.fromkeys(self.keys, pl.String) | schema, orient="row")
            return table.fill_nan(None).sort(self.keys[0], maintain_order=True)

        return {
            f"{prefix}_alphas": frame(self.alphas, _ALPHAS),
            f"{prefix}_loadings": frame(self.loadings, _LOADINGS),
        }
