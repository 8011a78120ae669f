"""The tables of evaluation."""

from panelgrove.tables.table import Table

IC_TIMESERIES = (Table("ic_timeseries", chart="ic_series"),)
TRIAGE_LEDGER = (
    Table("triage_ledger", chart="ranked_features"),
    Table("coverage_profile"),
    Table("feature_windows"),
    Table("feature_history"),
    Table("feature_shapes"),
    Table("search_accounting"),
    Table("correlated_pairs"),
    Table("feature_correlations"),
    Table("family_strength"),
    Table("funnel"),
)
FOLD_TRIAGE = (Table("fold_triage", chart="fold_selection"),)
FEATURE_SCORES = (Table("feature_scores", holdout="holdout_features"),)
LEDGER_CHANGES = (Table("ledger_changes"),)
