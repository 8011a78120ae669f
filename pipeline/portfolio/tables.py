"""Every model's portfolio, as the tables that a study and `backtest` give."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from panelgrove.numerics.holm import holm
from panelgrove.panel.ranking import date_starts
from panelgrove.portfolio.performance import by_cost, by_year, overall
from panelgrove.portfolio.sleeves import Sleeves, period_returns
from panelgrove.portfolio.small_firms import large_firms
from panelgrove.study import Study

_WITHOUT_SMALL = ("annual_gross", "annual_net", "sharpe_gross", "sharpe_net", "t", "p_value")


def _floats(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Float64)


SCHEMAS: dict[str, dict[str, Any]] = {
    "portfolio_scores": {
        "model": pl.String,
        **_floats("annual_gross", "annual_net", "sharpe_gross", "sharpe_net"),
        **_floats("t", "p_value", "p_holm", "annual_low", "annual_high", "confidence"),
        **_floats("max_drawdown", "traded", "break_even_cost", "mean_cost"),
        **_floats("annual_long", "annual_short"),
        **_floats(*(f"{name}_ex_small" for name in _WITHOUT_SMALL)),
        **dict.fromkeys(("n_periods", "missing_labels"), pl.Int64),
        **dict.fromkeys(("basis", "unavailable"), pl.String),
    },
    "portfolio_returns": {
        "model": pl.String,
        **dict.fromkeys(("timestamp", "earned"), pl.Date),
        **_floats("gross", "traded", "net", "cost", "long", "short"),
        **dict.fromkeys(("n_long", "n_short", "missing_labels"), pl.Int64),
    },
    "portfolio_years": {
        "model": pl.String,
        "year": pl.Int64,
        **_floats("gross", "net", "traded"),
        "n_periods": pl.Int64,
    },
    "portfolio_costs": {"model": pl.String, **_floats("cost_bps", "annual_net", "sharpe_net")},
}


def portfolio_tables(
    models: Iterable[tuple[str, pl.DataFrame]], returns: pl.DataFrame | None, study: Study
) -> dict[str, pl.DataFrame]:
    """`portfolio_scores`, `portfolio_returns`, `portfolio_years` and `portfolio_costs`.

    Args:
        models: Each model's name and rows: timestamp, symbol, period, known_time (of the label),
            score and label, and size and cost if the study names them.
        returns: Single-period returns (symbol, period, timestamp, value), by the period in which
            they were earned, or None. They are read only if the label spans several periods.
        study: The study whose `portfolio`, `panel`, `label` and `triage` sections apply.
    """
    found: dict[str, list[dict[str, Any]]] = {name: [] for name in SCHEMAS}
    for model, rows in models:
        for name, records in _one_model(rows, returns, study).items():
            found[name] += [{"model": model, **record} for record in records]
    tables = {name: pl.DataFrame(found[name], SCHEMAS[name]).fill_nan(None) for name in SCHEMAS}
    scores = tables["portfolio_scores"]
    adjusted = pl.Series(holm(scores["p_value"].to_numpy()), nan_to_null=True)
    return tables | {"portfolio_scores": scores.with_columns(p_holm=adjusted)}


def _one_model(
    rows: pl.DataFrame, returns: pl.DataFrame | None, study: Study
) -> dict[str, list[dict[str, Any]]]:
    scored = pl.col("period").filter(pl.col("score").is_not_nan())
    rows = rows.filter(pl.col("period").is_between(scored.min(), scored.max()))
    sleeves = Sleeves.of(rows["period"], study, has_returns=returns is not None)
    rows, returns = _numbered(rows, returns if sleeves.marked else None, study)
    series = period_returns(rows, returns, sleeves, study)
    scores = overall(series, sleeves, study)
    if study.panel.size is not None:
        starts = date_starts(rows["period"].to_numpy())
        large = pl.Series(large_firms(rows["size"], starts, study.triage.small_firms))
        rows = rows.with_columns(pl.when(large).then("score"))
        without = overall(period_returns(rows, returns, sleeves, study), sleeves, study)
        scores |= {f"{name}_ex_small": without[name] for name in _WITHOUT_SMALL}
    notes = [scores["unavailable"], *_limits(sleeves, study)]
    scores["unavailable"] = " ".join(str(note) for note in notes if note) or None
    return {
        "portfolio_scores": [scores],
        "portfolio_returns": series.to_dicts(),
        "portfolio_years": by_year(series),
        "portfolio_costs": by_cost(series, sleeves, study),
    }


def _numbered(
    rows: pl.DataFrame, returns: pl.DataFrame | None, study: Study
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Both frames in order of period, with a number for each firm, and the rows' `earned`."""
    if study.panel.entity is None:
        rows = rows.sort("period", "score", "label")
        return rows.with_columns(
            firm=pl.int_range(pl.len()).over("period"), earned="known_time"
        ), None
    firms = pl.Enum(rows["symbol"].unique().sort())
    firm = pl.col("symbol").cast(firms, strict=False).to_physical().cast(pl.Int64).alias("firm")
    rows = rows.with_columns(firm, earned="known_time")
    if returns is not None:
        ends = returns.select(pl.col("period") - 1, end="timestamp").unique("period")
        rows = rows.join(ends, on="period", how="left").with_columns(
            earned=pl.coalesce("end", "earned")
        )
        returns = returns.select(firm, "period", "value").drop_nulls().sort("period")
    return rows.sort("period"), returns


def _limits(sleeves: Sleeves, study: Study) -> list[str]:
    limits = {
        "Turnover, costs and net returns follow firms through time, which needs `panel.entity`. "
        "The test and the drawdown are those of the gross return.": study.panel.entity is None,
        "The result without small firms needs `panel.size`.": study.panel.size is None,
        "This label gives no single-period returns, so each sleeve's return is booked when it "
        "ends. The Sharpe ratio and the drawdown are those of one sleeve.": sleeves.overlap > 1,
    }
    return [limit for limit, applies in limits.items() if applies]
