"""A study as Dagster assets, to serve alone or to merge with assets of your own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from panelgrove.cache.build import Build, Check
from panelgrove.cache.entry import Entry
from panelgrove.cache.runner import StaleError
from panelgrove.cache.stage import stage
from panelgrove.tables import Table

if TYPE_CHECKING:
    from panelgrove.assets.audit import audit_study
    from panelgrove.assets.automation import fold_range
    from panelgrove.assets.definitions import study_definitions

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
_NEED_DAGSTER = {
    "audit_study": "audit",
    "fold_range": "automation",
    "study_definitions": "definitions",
}


def __getattr__(name: str) -> Any:
    """A worker loads the stages without Dagster."""
    if name not in _NEED_DAGSTER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_NEED_DAGSTER[name]}"), name)
