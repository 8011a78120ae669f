"""What each table of a study holds. The audit, the holdout, the report and the manual read it.

A module has a tuple of `Table`s for each stage of its subject, which that stage gives as `exports`.
Nothing here loads research code, and no stage's result depends on these words.
"""

from panelgrove.tables.table import Table

__all__ = ["Table"]
