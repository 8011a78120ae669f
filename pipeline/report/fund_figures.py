"""What the fund's charts, findings and tables all derive from its tables."""

from statistics import NormalDist

import polars as pl

from panelgrove.best import LEVEL, Row
from panelgrove.report.table_source import TableSource

AT_RISK = pl.col("gross") - pl.col("benchmark").fill_null(0)
"""The return whose deviation is forecast."""
_FEWEST_PERIODS = 3


def periods_of(tables: TableSource, fund: Row) -> pl.DataFrame:
    """The rows of `fund_returns` in which this fund has a return."""
    return tables["fund_returns"].filter(model=fund["model"]).drop_nulls("gross").sort("timestamp")


def held_nothing(row: Row) -> bool:
    return row.get("leverage") == 0


def showed_no_skill(tables: TableSource, fund: Row) -> bool:
    """Whether its scores were never turned into expected returns."""
    return "fund_returns" in tables and periods_of(tables, fund)["assumed_ic"].max() == 0


def per_year(tables: TableSource, fund: Row) -> float:
    """The number of periods by which its means were annualised."""
    return round(fund["annual_gross"] / periods_of(tables, fund)["gross"].to_numpy().mean(), 6)


def risk_test(tables: TableSource, fund: Row) -> Row:
    """The range in which chance leaves `risk_ratio` if forecasts are right, and the outcome.

    It is empty for a fund that took no risk of its own, or took it in too few periods.
    """
    if not (fund["risk_ratio"] and fund["sharpe_gross"] and "fund_returns" in tables):
        return {}
    rows = periods_of(tables, fund)
    gross, periods = rows["gross"].to_numpy(), int((rows["forecast_volatility"] > 0).sum())
    # Returns that overlap count as fewer, by the factor that the Sharpe ratio allowed for.
    overlap = (
        per_year(tables, fund) * (gross.mean() / gross.std(ddof=1) / fund["sharpe_gross"]) ** 2
    )
    if periods / round(overlap) < _FEWEST_PERIODS or showed_no_skill(tables, fund):
        return {}
    # Wilson and Hilferty's quantiles of chi-squared, which spare the terminal an import of SciPy.
    variance, z = 2 / 9 / (periods / round(overlap) - 1), NormalDist().inv_cdf(1 - LEVEL / 2)
    low, high = ((1 - variance + side * z * variance**0.5) ** 1.5 for side in (-1, 1))
    ratio = fund["risk_ratio"]
    went = "too low" if ratio > high else "too high" if ratio < low else "within chance"
    return {"risk_low": low, "risk_high": high, "risk_periods": periods, "forecasts": went}
