"""What each table of a study holds. The audit, the holdout, the report and the manual read it.

A module has a tuple of `Table`s for each stage of its subject, which that stage gives as `exports`.
Nothing here loads research code, and no stage's result depends on the words or the charts.
Research code must import only `table`, or a change of words would refit its models.
"""

from importlib import import_module

from panelgrove.tables.table import Table

__all__ = ["SUBJECTS", "Table", "built_in_tables"]

SUBJECTS = (
    "data",
    "evaluation",
    "portfolios",
    "fund",
    "candidates",
    "regimes",
    "models",
    "trials",
    "live",
    "holdout",
)
"""The modules of declarations, in the manual's order."""


def built_in_tables(*subjects: str) -> list[Table]:
    """The declarations of some subjects, or else of all.

    Example:
        >>> [table.name for table in built_in_tables("holdout")]
        ['holdout_status', 'holdout_openings', 'seal_advances']
    """
    modules = (import_module(f"{__name__}.{subject}") for subject in subjects or SUBJECTS)
    tuples = (held for module in modules for held in vars(module).values() if type(held) is tuple)
    return [table for held in tuples for table in held if isinstance(table, Table)]
