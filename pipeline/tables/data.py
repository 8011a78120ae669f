"""The tables of data."""

from panelgrove.tables.table import Table

LABELED_PANEL = (
    Table(
        "row_accounting",
        unsealed=lambda rows: rows.filter(rows["reason"].str.starts_with("development")),
    ),
    Table("firms_per_period", timing="summary"),
    Table("firm_exits", timing="summary"),
)
JOIN_ACCOUNTING = (Table("join_accounting"),)
FOLDS = (Table("folds", chart="fold_timeline"),)
SIGNALS = (Table("signals", timing="point_in_time"),)
