"""Alphas, and whether a signal adds anything."""

from panelgrove.cache.stage import Stage
from panelgrove.study import Study


def stages_for(study: Study) -> list[Stage]:
    return []
