"""Which models predict."""

from typing import Any

import polars as pl

from panelgrove.report.findings.finding import Finding
from panelgrove.report.table_source import TableSource
from panelgrove.report.wording import (
    count,
    listed,
    number,
    p_value,
)

LEVEL = 0.05
"""The level at which a model is said to predict, or to beat ridge."""

_MODEL_NAMES = {"ridge": "ridge", "tree": "the tree", "forest": "the forest", "boost": "boosting"}


def about_models(tables: TableSource) -> Finding:
    scores = {row["model"]: row for row in tables.rows("model_scores")}
    sentences = [_model(row) for row in scores.values()]
    predicting = [name for name, row in scores.items() if _wins(row["ic_mean"], row["p_value"])]
    winners = [name for name in predicting if _beats_ridge(scores[name])]
    if "tree_nodes" in tables and "tree" in scores:
        sentences.append(_splits(tables["tree_nodes"]))
    if not predicting:
        sentences.insert(0, "No model predicts on validation periods beyond chance.")
        return Finding("Models", "No model predicts", "nothing", sentences)
    if winners:
        names = listed(_MODEL_NAMES[name] for name in winners).capitalize()
        headline = f"{names} beat{'s' * (len(winners) == 1)} ridge"
        return Finding("Models", headline, "found", sentences)
    headline = "Ridge is not beaten" if len(scores) > 1 else "Ridge predicts"
    return Finding("Models", headline, "nothing" if len(scores) > 1 else "found", sentences)


def _wins(size: float | None, p: float | None) -> bool:
    return size is not None and p is not None and size > 0 and p < LEVEL


def _beats_ridge(row: dict[str, Any]) -> bool:
    return _wins(row["ic_vs_ridge"], row["vs_ridge_p"])


def _model(row: dict[str, Any]) -> str:
    name = _MODEL_NAMES[row["model"]].capitalize()
    if row["ic_mean"] is None:
        return f"{name} could not be scored on any validation period."
    score = f"a validation IC of {number(row['ic_mean'])} ({p_value(row['p_value'])})"
    if row["model"] == "ridge" or row["ic_vs_ridge"] is None:
        return f"{name} has {score}."
    if row["ic_vs_ridge"] == 0:
        return f"{name} does not beat ridge: their ICs are the same."
    verdict = "beats" if _beats_ridge(row) else "does not beat"
    difference = f"a gap of {number(row['ic_vs_ridge'])} ({p_value(row['vs_ridge_p'])})"
    return f"{name} {verdict} ridge, with {score} and {difference}."


def _splits(nodes: pl.DataFrame) -> str:
    folds = count(nodes["fold"].n_unique(), "fold")
    used = (
        nodes.drop_nulls("split_feature").group_by("split_feature").agg(pl.col("fold").n_unique())
    )
    if used.is_empty():
        return f"The tree made no split in any of {folds}."
    rows = used.sort("fold", "split_feature", descending=[True, False]).rows()
    return f"The tree splits on {listed((f'{name} ({n} of {folds})' for name, n in rows), 3)}."
