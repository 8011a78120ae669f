"""What the folds come to: each model's IC against the baseline's, and the splits that recur."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from panelgrove.evaluation.ic import ic_test, rank_ic
from panelgrove.models.schemas import conform
from panelgrove.numerics.inference import MeanTest, holm
from panelgrove.panel.spec import PanelSpec


def score_models(
    predictions: pl.DataFrame, spec: PanelSpec, baseline: str, min_obs: int
) -> dict[str, pl.DataFrame]:
    """`model_ic` by date, and `model_scores` with tests of it and of its gap to the baseline's.

    Args:
        predictions: That table, for all the folds.
        spec: That of the panel that was predicted.
        baseline: The model that the others are tested against.
        min_obs: The firms that a date needs to be scored.
    """
    parts = predictions.partition_by("model", maintain_order=True)
    by_model = {rows["model"][0]: rows for rows in parts}
    series = [
        rank_ic(
            rows, features="prediction", label="label", date="timestamp", min_obs=min_obs
        ).with_columns(model=pl.lit(model))
        for model, rows in by_model.items()
    ]
    test = partial(_test, spec, min_obs)
    records = [_score(model, by_model, baseline, test) for model in by_model]
    scores = conform("model_scores", pl.DataFrame(records) if records else None)
    rivals, gaps = (scores["model"] != baseline).to_numpy(), np.full(scores.height, np.nan)
    gaps[rivals] = holm(scores["vs_baseline_p"].to_numpy()[rivals])
    scores = scores.with_columns(p_holm=holm(scores["p_value"].to_numpy()), vs_baseline_p_holm=gaps)
    return {
        "model_scores": scores.fill_nan(None),
        "model_ic": conform("model_ic", pl.concat(series) if series else None),
    }


def _score(
    model: str, by_model: dict[str, pl.DataFrame], baseline: str, test: Callable[..., MeanTest]
) -> dict[str, Any]:
    rows = by_model[model]
    own = test(rows)
    score = {"model": model, "ic_mean": own.mean, "t": own.t, "hac_t": own.hac_t}
    score |= {"p_value": own.p_value, "reason": own.reason, "n_periods": own.n}
    score |= {"coverage": rows["prediction"].count() / rows.height, "baseline": baseline}
    rivals = {baseline, "ridge"}.intersection(by_model) - {model}
    gaps = {rival: test(rows, by_model[rival]) for rival in rivals}
    for role, rival in (("baseline", baseline), ("ridge", "ridge")):
        if (gap := gaps.get(rival)) is not None:
            score |= {f"ic_vs_{role}": gap.mean, f"vs_{role}_t": gap.t, f"vs_{role}_p": gap.p_value}
    return score | {"vs_baseline_reason": gaps[baseline].reason if baseline in gaps else None}


def _test(
    spec: PanelSpec, min_obs: int, rows: pl.DataFrame, rival: pl.DataFrame | None = None
) -> MeanTest:
    """The test of a model's IC, or of its gap to a rival's on the rows that both predict."""
    if rival is not None:
        theirs = rival.select("timestamp", "symbol", rival="prediction")
        rows = rows.join(theirs, on=["timestamp", "symbol"], maintain_order="left")
    keys = "prediction", "label", "timestamp", spec.entity
    return ic_test(rows, *keys, spec.horizon, min_obs, against=None if rival is None else "rival")


def recurring_splits(tree_nodes: pl.DataFrame) -> pl.DataFrame:
    """One row for each variable that some fold's tree splits on, the most frequent first.

    Args:
        tree_nodes: That table, for all the folds.
    """
    splits = (
        tree_nodes.drop_nulls("split_feature")
        .group_by("split_feature")
        .agg(
            n_folds=pl.col("fold").n_unique(),
            n_splits=pl.len(),
            n_at_root=(pl.col("depth") == 0).sum(),
            min_depth=pl.col("depth").min(),
            median_threshold=pl.col("split_threshold").median(),
            median_p_value=pl.col("p_value").median(),
        )
        .with_columns(share_of_folds=pl.col("n_folds") / tree_nodes["fold"].n_unique())
        .sort("n_folds", "n_at_root", "split_feature", descending=[True, True, False])
    )
    return conform("recurring_splits", splits)
