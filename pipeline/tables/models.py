"""The tables about the models: their predictions, their scores and what they learned."""

from panelgrove.tables.table import FOLD, MEAN_TEST, MODEL, PERIODS, ROW_KEYS, Table

_TERM = {
    "term": "The term's name",
    "feature, other": "Its feature, which an intercept lacks, and the second one of a product",
}

PREDICTION_FILES = (
    Table(
        "prediction_accounting",
        "What became of the rows of each file of predictions.",
        {
            **MODEL,
            "reason": "`used`, `no_value`, `not_in_panel` or `after_development`",
            "rows": "How many rows",
        },
        timing="summary",
    ),
)

PANEL_TREES = (
    Table(
        "tree_nodes",
        "Each node of each fold's tree.",
        {
            **FOLD,
            "node_id, parent_id, depth, is_leaf": "Its place in the tree",
            "rule": "The conditions that lead to it",
            "split_feature, split_threshold": "Its split",
            "split_is_rank": "Whether that threshold is a rank within the date",
            "split_score, p_value": "The split's score, and its test against noise",
            "n_samples, val_samples, val_periods": "Its training rows, and its validation rows "
            "and periods",
            "missing_share": "The share of its rows that lack a feature of its rule",
            "train_r2, train_ic, train_auc": "The fit of its own model. Only two classes have an "
            "AUC",
            "val_r2, val_ic, val_auc": "The same in validation",
            "val_subtree_r2, val_subtree_ic, val_subtree_auc": "The same for its leaves' models",
        },
        timing="training",
        chart="tree",
    ),
    Table(
        "predictions",
        "Each model's prediction for every validation row.",
        {
            **FOLD,
            **MODEL,
            **ROW_KEYS,
            "prediction": "The model's prediction",
            "label": "The label that followed",
        },
        timing="point_in_time",
        holdout=True,
    ),
    Table(
        "tree_mosaic",
        "How well each leaf predicts on each date. A score needs `triage.min_obs` rows.",
        {
            **FOLD,
            "node_id": "The leaf",
            "timestamp, window": "The panel date, and `train` or `validation`",
            "n_obs": "The leaf's rows on that date",
            "r2, rank_ic": "The scores of a regression",
            "mean_label": "The mean of the label as it was fitted",
            "precision, f1, auc, logloss": "The scores of two classes",
        },
        timing="realised",
        chart="mosaic",
    ),
    Table(
        "tree_pruning",
        "The pruning path of each fold's tree, or of the trial tree when it is tuned.",
        {
            **FOLD,
            "ccp_alpha, n_leaves": "The penalty, and the leaves that it keeps",
            "total_score, tuning_score": "The score in training, and on the periods of tuning",
            "chosen": "Whether this step was taken",
        },
        timing="training",
        chart="pruning",
    ),
    Table(
        "fitted_models",
        "Each built-in model of each fold.",
        {**FOLD, **MODEL, "definition": "The model as JSON"},
        timing="training",
    ),
    Table(
        "model_coefficients",
        "The coefficients of `ridge`, of each leaf of `tree`, and of `frontier`.",
        {
            **FOLD,
            **MODEL,
            "node_id": "The leaf",
            **_TERM,
            "coefficient": "The slope on a rank. The frontier model's ranks are standardised, and "
            "the others' run from 0 to 1",
        },
        timing="training",
    ),
    Table(
        "frontier_bets",
        "What the frontier model bets on.",
        {
            **FOLD,
            **_TERM,
            "weight, share": "The term's weight, and its share of the predictions' variance",
        },
        timing="training",
        chart="frontier_bets",
    ),
    Table(
        "forest_scores",
        "The out-of-bag score of each fold's forest, in a study that has one.",
        {
            **FOLD,
            "n_trees": "Its trees",
            "metric, oob_score": "The measure and its value. Log-loss is negated",
        },
        timing="training",
    ),
    Table(
        "forest_membership",
        "Which validation rows the forest finds predictable.",
        {
            **FOLD,
            **ROW_KEYS,
            "membership": "The share of trees that put the row in a high-predictability leaf",
        },
        timing="point_in_time",
    ),
)

MODEL_SCORES = (
    Table(
        "model_scores",
        "Each model's IC over the validation windows.",
        {
            **MODEL,
            "ic_mean": "The mean IC",
            **MEAN_TEST,
            "hac_t": "Newey-West's t",
            "ic_net_of_history, net_of_history_p": "The IC net of how each firm did in the "
            "training window, and its test",
            "p_holm": "`p_value`, or for a positive IC the larger of the two p-values, after "
            "Holm's adjustment for the number of models",
            "reason": "Why there is no p-value",
            **PERIODS,
            "coverage": "The share of rows with a prediction",
            "baseline, ic_vs_baseline": "The study's baseline, and the gap to its IC",
            "vs_baseline_t, vs_baseline_p, vs_baseline_p_holm, vs_baseline_reason": "The paired "
            "test of that gap",
            "ic_vs_ridge, vs_ridge_t, vs_ridge_p": "The gap to `ridge`, and its test",
            "stopped": "Whether its IC is too large to be a forecast. It then has no figures, no "
            "portfolio and no fund",
        },
        timing="summary",
        holdout="holdout_scores",
        compared=("ic_mean", "t", "hac_t"),
        preview=True,
    ),
    Table(
        "model_ic",
        "Each model's IC on each validation date.",
        {**MODEL, "timestamp": "The panel date", "ic": "Spearman's correlation with the label"},
        timing="realised",
        chart="cumulative_ic",
    ),
    Table(
        "recurring_splits",
        "The variables that the folds' trees split on. Training windows overlap, so folds are not "
        "independent votes.",
        {
            "split_feature": "The variable",
            "n_folds, share_of_folds": "The folds that split on it",
            "n_splits, n_at_root, min_depth": "Its splits, those at the root, and the least depth",
            "median_threshold, median_p_value": "The medians over those splits",
        },
        timing="summary",
    ),
)
