"""The tables of live."""

from panelgrove.tables.table import Table

SCORES = (
    Table("scores"),
    Table("score_contributions"),
    Table("score_trades"),
    Table("live_models"),
    Table("live_triage"),
    Table("live_features"),
    Table("live_regime"),
)
SCORE_HISTORY = (
    Table("score_history"),
    Table("live_record"),
    Table("live_ranges", preview=True),
    Table("live_checks", preview=True),
)
