"""One model's scores of some rows, with their ranks and their reasons."""

from typing import Any

import numpy as np
import polars as pl

from panelgrove.models import FittedModel
from panelgrove.trees import PanelTreeEngine
from panelgrove.trees.data.columns import Columns
from panelgrove.trees.nodes.routing import route

INTERCEPT = "(intercept)"
REASONS = 3


def explained_scores(
    fitted: FittedModel, column: Columns, keys: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`keys` with score, rank, rule and reasons; and with feature and contribution.

    The first of the `keys` is the date. Rank 1 is its highest score. The second table is empty for
    a model without contributions.
    """
    size = keys.height
    parts = fitted.contributions(column, size)
    by_input = {} if parts is None else parts.by_input
    scores = keys.with_columns(score=pl.Series(fitted.predict_columns(column, size)).fill_nan(None))
    scores = scores.with_columns(
        rank=pl.col("score").rank("min", descending=True).over(keys.columns[0]).cast(pl.Int64),
        rule=_rules(fitted, column, size),
        reasons=_reasons(by_input, size),
    )
    terms = {} if parts is None else {INTERCEPT: np.full(size, parts.intercept), **by_input}
    schema: dict[str, Any] = {**keys.schema, "feature": pl.String, "contribution": pl.Float64}
    rows = [keys.with_columns(feature=pl.lit(n), contribution=v) for n, v in terms.items()]
    return scores, pl.concat([pl.DataFrame(schema=schema), *rows], how="vertical_relaxed")


def _rules(fitted: FittedModel, column: Columns, size: int) -> pl.Series:
    """The rule of each row's leaf, for a model that is one tree."""
    rules = np.full(size, None)
    if isinstance(fitted.model, PanelTreeEngine):
        root = fitted.model.root
        routes = route(root, column, np.arange(size))
        for leaf in root.leaves():
            rule = "all firms" if leaf is root else leaf.rule.removeprefix(f"{root.rule} & ")
            rules[routes[leaf.node_id]] = rule
    return pl.Series(rules.tolist(), dtype=pl.String)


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
