"""One model's scores of some rows, with their ranks and their reasons."""

from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from panelgrove.models import PanelModel
from panelgrove.panel.panel import Panel

INTERCEPT = "(intercept)"
REASONS = 3
_LAG_CORRELATION, _LAG_DATES = 0.5, 12
"""A feature repeats the last label if their ranks correlate beyond this, over so many dates."""


def explained_scores(
    model: PanelModel, panel: Panel, keys: pl.DataFrame, withheld: Collection[str] = ()
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """`keys`, one for each of the panel's rows, with score, rank, rule and reasons; and with
    feature and contribution.

    The first of the `keys` is the date. Rank 1 is its highest score. The second table is empty for
    a model without contributions. No reason or rule names a feature that is `withheld`.
    """
    size = keys.height
    parts = model.explain(panel)
    by_input = {} if parts is None else parts.by_input
    scores = keys.with_columns(score=pl.Series(model.predict(panel)).fill_nan(None))
    rule = pl.Series(model.rules(panel) or [None] * size, dtype=pl.String)
    scores = scores.with_columns(
        rank=pl.col("score").rank("min", descending=True).over(keys.columns[0]).cast(pl.Int64),
        rule=pl.when(~pl.lit(rule).str.contains_any([*withheld])).then(rule) if withheld else rule,
        reasons=_reasons({n: v for n, v in by_input.items() if n not in withheld}, panel),
    )
    terms = {} if parts is None else {INTERCEPT: np.full(size, parts.intercept), **by_input}
    schema: dict[str, Any] = {**keys.schema, "feature": pl.String, "contribution": pl.Float64}
    rows = [keys.with_columns(feature=pl.lit(n), contribution=v) for n, v in terms.items()]
    return scores, pl.concat([pl.DataFrame(schema=schema), *rows], how="vertical_relaxed")


def _reasons(by_input: dict[str, np.ndarray], panel: Panel) -> pl.Series:
    """Each row's largest contributions, such as "low accruals adds 0.02"."""
    if not by_input:
        return pl.Series([None] * len(panel), dtype=pl.String)
    values = np.column_stack(list(by_input.values()))
    largest = np.argsort(-np.abs(values), axis=1, kind="stable")[:, :REASONS]
    names = np.column_stack([_described(name, panel) for name in by_input])
    chosen = (np.take_along_axis(each, largest, axis=1).tolist() for each in (names, values))
    words = [
        ", ".join(
            f"{name} {'adds' if part > 0 else 'takes'} {abs(part):.2g}"
            for name, part in zip(*row, strict=True)
            if part
        )
        for row in zip(*chosen, strict=True)
    ]
    return pl.Series(words, dtype=pl.String)


def _described(name: str, panel: Panel) -> np.ndarray:
    """The input's name for each row, after the third of the date's firms that the row is in."""
    if name not in panel.features or name in panel.fills:
        return np.full(len(panel), name, dtype=object)
    third = np.digitize(panel.column(name), [1 / 3, 2 / 3])
    third[np.isnan(panel.ranks[panel.features.index(name)])] = 3
    levels = ("low", "middling", "high", "missing")
    return np.array([f"{level} {name}" for level in levels], dtype=object)[third]


def lagged_label_features(panel: Panel) -> list[str]:
    """The features that repeat the label of the date before, as last month's return does."""
    labelled = panel.between(last=panel.rows.drop_nulls("label")["timestamp"][-1])
    panel = labelled.window(max(0, len(labelled.dates) - _LAG_DATES - 1), len(labelled.dates))
    before = panel.rows.select("symbol", "label", pl.col("period") + 1)
    rows = panel.rows.select("symbol", "period").join(
        before, on=["symbol", "period"], how="left", maintain_order="left"
    )
    ranks = pl.DataFrame(panel.ranks.T, [*panel.features], nan_to_null=True)
    label = pl.lit(pl.Series(panel.rank(rows["label"]), nan_to_null=True))
    found = ranks.select(
        pl.corr(label, pl.nth(at)).abs().alias(n) for at, n in enumerate(ranks.columns)
    )
    return [
        name
        for name, size in found.fill_nan(None).row(0, named=True).items()
        if (size or 0) > _LAG_CORRELATION
    ]
