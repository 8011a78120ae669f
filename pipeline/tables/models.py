"""The tables of models."""

from panelgrove.tables.table import Table

PREDICTION_FILES = (Table("prediction_accounting", timing="summary"),)
PANEL_TREES = (
    Table("tree_nodes", chart="tree"),
    Table("predictions", timing="point_in_time", holdout=True),
    Table("tree_mosaic"),
    Table("tree_pruning"),
    Table("fitted_models"),
    Table("model_coefficients"),
    Table("frontier_bets"),
    Table("forest_scores"),
    Table("forest_membership"),
)
MODEL_SCORES = (
    Table(
        "model_scores", holdout="holdout_scores", compared=("ic_mean", "t", "hac_t"), preview=True
    ),
    Table("model_ic", chart="cumulative_ic"),
    Table("recurring_splits"),
)
