"""What all the folds say together: each model's IC, and the splits that keep coming back."""

import polars as pl

from panelgrove.evaluation.ic import rank_ic
from panelgrove.evaluation.inference import mean_test
from panelgrove.models.schemas import MODEL_ORDER, conform
from panelgrove.study import Study


def score_models(predictions: pl.DataFrame, study: Study) -> dict[str, pl.DataFrame]:
    """`model_ic` by date, and `model_scores` with mean tests of it and of its gap to ridge's."""
    horizon, min_obs = study.label.horizon, study.triage.min_obs
    series, scores = {}, []
    for model in MODEL_ORDER:
        rows = predictions.filter(pl.col("model") == model)
        if rows.is_empty():
            continue
        ics = rank_ic(rows, features="prediction", label="label", date="timestamp", min_obs=min_obs)
        series[model] = ics = ics.select("timestamp", "ic", model=pl.lit(model))
        own = mean_test(ics["ic"].to_numpy(), horizon=horizon)
        score = {"model": model, "ic_mean": own.mean, "hac_t": own.hac_t, "p_value": own.p_value}
        score["n_periods"] = own.n
        if model != "ridge" and "ridge" in series:
            pairs = ics.join(series["ridge"], on="timestamp", maintain_order="left")
            gap = mean_test((pairs["ic"] - pairs["ic_right"]).to_numpy(), horizon=horizon)
            score |= {"ic_vs_ridge": gap.mean, "vs_ridge_t": gap.hac_t, "vs_ridge_p": gap.p_value}
        scores.append(score)
    return {
        "model_scores": conform("model_scores", pl.DataFrame(scores) if scores else None),
        "model_ic": conform("model_ic", pl.concat(series.values()) if series else None),
    }


def recurring_splits(tree_nodes: pl.DataFrame) -> pl.DataFrame:
    """One row for each variable that some fold's tree splits on, the most frequent first."""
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
