"""The tables of holdout."""

from panelgrove.tables.table import Table

HOLDOUT_STATUS = (
    Table("holdout_status", preview=True),
    Table("holdout_openings", preview=True),
    Table("seal_advances"),
)
