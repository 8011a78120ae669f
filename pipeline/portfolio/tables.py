"""Several models' portfolios, as the tables that a study and `backtest` give."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from panelgrove.panel.keys import KEYS
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import large_firms
from panelgrove.portfolio.costs import CostModel, cost_kind, paper_costs
from panelgrove.portfolio.performance import adjusted_for_models, by_cost, by_year, overall
from panelgrove.portfolio.policies import Policy, policy_of
from panelgrove.portfolio.simulator import Sleeves, simulate
from panelgrove.study import Study

_WITHOUT_SMALL = ("annual_gross", "annual_net", "sharpe_gross", "sharpe_net", "t", "p_value")


def floats(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Float64)


SCHEMAS: dict[str, dict[str, Any]] = {
    "portfolio_scores": {
        "model": pl.String,
        **floats("annual_gross", "annual_net", "sharpe_gross", "sharpe_net"),
        **floats("t", "p_value", "p_holm", "annual_low", "annual_high", "confidence"),
        **floats("max_drawdown", "traded", "break_even_cost", "mean_cost"),
        **floats("annual_long", "annual_short"),
        **floats(*(f"{name}_ex_small" for name in _WITHOUT_SMALL)),
        **dict.fromkeys(("n_periods", "missing_labels", "never_returned"), pl.Int64),
        **floats("annual_delisting_effect"),
        **dict.fromkeys(("basis", "cost_model", "volume", "unavailable"), pl.String),
    },
    "portfolio_returns": {
        "model": pl.String,
        **dict.fromkeys(("timestamp", "earned"), pl.Date),
        **floats("gross", "traded", "net", "cost", "long", "short"),
        **dict.fromkeys(("n_long", "n_short", "missing_labels"), pl.Int64),
    },
    "portfolio_weights": {
        "model": pl.String,
        **dict.fromkeys(("timestamp", "decision_time"), pl.Date),
        "symbol": pl.String,
        "weight": pl.Float64,
    },
    "portfolio_years": {
        "model": pl.String,
        "year": pl.Int64,
        **floats("gross", "net", "traded"),
        "n_periods": pl.Int64,
    },
    "portfolio_costs": {"model": pl.String, **floats("cost_bps", "annual_net", "sharpe_net")},
}


def scores_by_model(panel: Panel, predictions: pl.DataFrame) -> dict[str, np.ndarray]:
    """Each model's prediction for each of the panel's rows, or NaN."""
    keys = panel.rows.select(KEYS)
    return {
        str(model): keys.join(own, on=KEYS, how="left", maintain_order="left")["prediction"]
        .cast(pl.Float64)
        .to_numpy()
        for (model,), own in predictions.select("model", *KEYS, "prediction")
        .partition_by("model", as_dict=True)
        .items()
    }


def model_portfolios(
    panel: Panel, predictions: pl.DataFrame, study: Study
) -> dict[str, pl.DataFrame]:
    """`portfolio_tables` of every model in `predictions`, by a study's sections."""
    rules, limits, columns = study.portfolio, study.triage, panel.rows.columns
    policy = policy_of(rules, limits.groups)
    costs = paper_costs(columns, rules.cost_bps, study.liquidity)
    scores = scores_by_model(panel, predictions)
    tables = portfolio_tables(panel, scores, policy, costs, limits.small_firms, limits.confidence)
    if study.has_volume and "volume" not in columns:
        tables["portfolio_scores"] = tables["portfolio_scores"].with_columns(
            volume=pl.lit("not_dollars")
        )
    return tables


def portfolio_tables(
    panel: Panel,
    scores: Mapping[str, np.ndarray],
    policy: Policy,
    costs: CostModel,
    small_firms: float,
    confidence: float,
) -> dict[str, pl.DataFrame]:
    """The tables of `SCHEMAS`.

    Args:
        panel: The rows that were scored.
        scores: For each model, a score for each row, or NaN.
        policy: What turns them into weights.
        costs: What trading costs.
        small_firms: The share of smallest firms that the `_ex_small` columns leave out.
        confidence: The level of the interval of the annual return.
    """
    found: dict[str, dict[str, Any]] = {}
    basis = "net" if panel.spec.has_firms else "gross"
    for model, own in scores.items():
        run = simulate(panel, own, policy, costs)
        summary = overall(run, basis, confidence)
        if panel.spec.has_size:
            large = large_firms(panel.rows["size"], panel.starts, small_firms)
            narrow = simulate(panel, np.where(large, own, np.nan), policy, costs)
            without = overall(narrow, basis, confidence)
            summary |= {f"{name}_ex_small": without[name] for name in _WITHOUT_SMALL}
        notes = [summary["unavailable"], *_limits(panel, run.sleeves)]
        summary["unavailable"] = " ".join(str(note) for note in notes if note) or None
        summary["cost_model"] = cost_kind(costs, panel.rows.columns)
        summary["volume"] = "known" if "volume" in panel.rows.columns else "unknown"
        found[model] = {
            "portfolio_scores": [summary],
            "portfolio_returns": run.returns,
            "portfolio_weights": run.positions.filter(pl.col("weight") != 0),
            "portfolio_years": by_year(run.returns),
            "portfolio_costs": by_cost(run, getattr(costs, "bps", 0)),
        }
    return stacked(found, SCHEMAS)


def stacked(
    by_model: Mapping[str, Mapping[str, Any]], schemas: Mapping[str, dict[str, Any]]
) -> dict[str, pl.DataFrame]:
    """Each model's frames or lists of records, as one table of each schema. The first holds its
    `overall` figures, which are adjusted for the number of models."""
    tables, first = {}, next(iter(schemas))
    summaries = adjusted_for_models([own[first][0] for own in by_model.values()])
    for name, schema in schemas.items():
        parts = [pl.DataFrame(schema=schema)]
        for (model, own), summary in zip(by_model.items(), summaries, strict=True):
            rows = [summary] if name == first else own[name]
            frame = pl.DataFrame(rows, schema) if isinstance(rows, list) else rows
            parts.append(frame.with_columns(model=pl.lit(model)).select(*schema))
        tables[name] = pl.concat(parts).fill_nan(None)
    return tables


def _limits(panel: Panel, sleeves: Sleeves) -> list[str]:
    limits = {
        "Turnover, costs and net returns follow firms through time, which needs `panel.entity`. "
        "The test and the drawdown are those of the gross return.": not panel.spec.has_firms,
        "The result without small firms needs `panel.size`.": not panel.spec.has_size,
        "This label gives no single-period returns, so each sleeve's return is booked when it "
        "ends. The Sharpe ratio and the drawdown are those of one sleeve.": sleeves.overlap > 1,
    }
    return [limit for limit, applies in limits.items() if applies]
