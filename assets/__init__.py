"""A study as Dagster assets, to serve alone or to merge with assets of your own."""

from panelgrove.assets.audit import audit_study
from panelgrove.assets.automation import fold_range
from panelgrove.assets.definitions import study_definitions
from panelgrove.cache.build import Build, Check
from panelgrove.cache.entry import Entry
from panelgrove.cache.runner import StaleError
from panelgrove.cache.stage import stage
from panelgrove.tables import Table

__all__ = [
    "Build",
    "Check",
    "Entry",
    "StaleError",
    "Table",
    "audit_study",
    "fold_range",
    "stage",
    "study_definitions",
]
