"""The tables that say what the folds' models have learnt."""

import polars as pl

from panelgrove.models.fitted_model import FittedModel
from panelgrove.models.frontier import FrontierModel
from panelgrove.models.preparation import PreparedFold
from panelgrove.models.schemas import conform
from panelgrove.models.single_tree import describe_tree
from panelgrove.trees import PanelForest, PanelTreeEngine


def describe(name: str, fitted: FittedModel, prepared: PreparedFold) -> dict[str, pl.DataFrame]:
    model, tables = fitted.model, {}
    if (definition := fitted.to_json()) is not None:
        tables["fitted_models"] = pl.DataFrame({"definition": [definition]})
    if isinstance(model, PanelTreeEngine):
        tables["model_coefficients"] = _leaf_coefficients(model)
        if name == "tree":
            tables |= describe_tree(model, prepared)
    elif isinstance(model, FrontierModel):
        tables["frontier_bets"] = bets = model.bets()
        tables["model_coefficients"] = bets.select("term", "feature", "other", coefficient="weight")
    elif isinstance(model, PanelForest):
        tables |= _describe_forest(model, prepared)
    return tables


def _leaf_coefficients(tree: PanelTreeEngine) -> pl.DataFrame:
    features = [None, *tree.feature_names_]
    rows = [
        (leaf.node_id, feature, coefficient)
        for leaf in tree.get_leaves()
        for feature, coefficient in zip(features, leaf.predictor.coefficients.tolist(), strict=True)
    ]
    schema = {"node_id": pl.Int64, "feature": pl.String, "coefficient": pl.Float64}
    table = pl.DataFrame(rows, schema, orient="row")
    return table.with_columns(term=pl.col("feature").fill_null("intercept"))


def _describe_forest(forest: PanelForest, prepared: PreparedFold) -> dict[str, pl.DataFrame]:
    settings, column = prepared.study.trees, prepared.columns(prepared.validation)
    metric = settings.class_metric if settings.criterion == "classification" else "r2"
    score = {"n_trees": len(forest.trees), "metric": metric, "oob_score": forest.oob_score_}
    # A forest with no split reads no column, and one is still needed to count the rows.
    names = {name for tree in forest.trees for name in tree.split_features} or prepared.features[:1]
    membership = forest.regime_membership(pl.DataFrame({name: column(name) for name in names}))
    return {
        "forest_scores": pl.DataFrame([score]),
        "forest_membership": prepared.validation_rows.with_columns(membership=membership),
    }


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
