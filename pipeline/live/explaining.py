"""One model's scores of some rows, with their ranks and their reasons."""

from typing import Any

import numpy as np
import polars as pl

from panelgrove.models import PanelModel
from panelgrove.panel.panel import Panel

INTERCEPT = "(intercept)"
REASONS = 3


def explained_scores(
    model: PanelModel, panel: Panel, keys: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`keys`, one for each of the panel's rows, with score, rank, rule and reasons; and with
    feature and contribution.

    The first of the `keys` is the date. Rank 1 is its highest score. The second table is empty for
    a model without contributions.
    """
    size = keys.height
    parts = model.explain(panel)
    by_input = {} if parts is None else parts.by_input
    scores = keys.with_columns(score=pl.Series(model.predict(panel)).fill_nan(None))
    scores = scores.with_columns(
        rank=pl.col("score").rank("min", descending=True).over(keys.columns[0]).cast(pl.Int64),
        rule=pl.Series(model.rules(panel) or [None] * size, dtype=pl.String),
        reasons=_reasons(by_input, size),
    )
    terms = {} if parts is None else {INTERCEPT: np.full(size, parts.intercept), **by_input}
    schema: dict[str, Any] = {**keys.schema, "feature": pl.String, "contribution": pl.Float64}
    rows = [keys.with_columns(feature=pl.lit(n), contribution=v) for n, v in terms.items()]
    return scores, pl.concat([pl.DataFrame(schema=schema), *rows], how="vertical_relaxed")


def _reasons(by_input: dict[str, np.ndarray], size: int) -> pl.Series:
    """Each row's largest contributions, in words."""
    if not by_input:
        return pl.Series([None] * size, dtype=pl.String)
    names, values = list(by_input), np.column_stack(list(by_input.values()))
    largest = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :REASONS]
    words = [
        ", ".join(f"{names[at]} {row[at]:+.2g}" for at in places if row[at])
        for row, places in zip(values.tolist(), largest.tolist(), strict=True)
    ]
    return pl.Series(words, dtype=pl.String)
