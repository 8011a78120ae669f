"""Paired tests of two studies' models, on the dates that both have."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from panelgrove.evaluation.ic import ic_gap_test
from panelgrove.numerics.inference import MeanTest, holm, mean_test
from panelgrove.panel.keys import KEYS

SERIES = {
    "fund": ("fund_returns", "active"),
    "ic": ("model_ic", "ic"),
    "net": ("portfolio_returns", "net"),
}
"""Each measure, and the table and column that hold it by model and date."""
SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("measure", "first_model", "second_model"), pl.String),
    "n_periods": pl.Int64,
    **dict.fromkeys(("first", "second", "difference", "t", "p_value", "p_holm"), pl.Float64),
    **dict.fromkeys(("basis", "reason"), pl.String),
}

Tables = Mapping[str, pl.DataFrame]


def paired_tests(
    first: Tables, second: Tables, pairs: list[tuple[str, str]], horizon: int, firms: bool
) -> pl.DataFrame:
    """A row of `SCHEMA` for each pair of models, and each measure that both studies have.

    Args:
        first: A study's `predictions` and tables of `SERIES`, or some of them.
        second: The other's. Differences are the second less the first.
        pairs: A model of the first study, and the one of the second to test it against.
        horizon: The periods that a label spans.
        firms: Whether `symbol` follows a firm through time.
    """
    records = []
    for measure, (table, column) in SERIES.items():
        for one, other in pairs if table in first and table in second else ():
            sides = [
                tables[table].filter(model=model).select("timestamp", pl.col(column).alias(side))
                for side, tables, model in (("first", first, one), ("second", second, other))
            ]
            both = sides[0].join(sides[1], on="timestamp").drop_nulls().sort("timestamp")
            gaps, basis = both["second"] - both["first"], "dates"
            test = mean_test(gaps.to_numpy(), horizon=horizon)
            if both.is_empty() or not (gaps != 0).any():
                reason = "they are the same" if len(both) else "no date has both"
                test = MeanTest(len(both), test.mean, reason=reason)
            elif measure == "ic" and firms and "predictions" in first and "predictions" in second:
                scored = pl.col("timestamp").is_in(both["timestamp"].implode())
                left = first["predictions"].filter(scored, model=one)
                right = second["predictions"].filter(scored, model=other)
                test, basis = ic_change(left, right, horizon), "firms"
            records.append(
                {"measure": measure, "first_model": one, "second_model": other}
                | both.select(pl.col("first", "second").mean()).row(0, named=True)
                | {"n_periods": test.n, "difference": test.mean, "t": test.t}
                | {"p_value": test.p_value, "basis": basis, "reason": test.reason}
            )
    tests = pl.DataFrame(records, SCHEMA)
    p_values = tests["p_value"].to_numpy()
    adjusted, tested = np.full(len(tests), np.nan), ~np.isnan(p_values)
    adjusted[tested] = holm(p_values[tested])
    return tests.with_columns(p_holm=adjusted).fill_nan(None)


def ic_change(first: pl.DataFrame, second: pl.DataFrame, horizon: int) -> MeanTest:
    """The test of the second predictions' IC less the first's, each on its own firms and labels.

    A firm that is in both has a share of each IC, so the firm term cancels as far as they agree.
    """
    left, right = (rows.select(*KEYS, "prediction", "label") for rows in (first, second))
    rows = left.join(right, on=KEYS, how="full", coalesce=True)
    sides = [("prediction_right", "label_right"), ("prediction", "label")]
    return ic_gap_test(rows, sides, "timestamp", "symbol", horizon, 3, same_rows=False)
