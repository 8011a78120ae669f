"""Further feature files, and the universe."""

from panelgrove.cache.stage import Stage
from panelgrove.study import Study


def stages_for(study: Study) -> list[Stage]:
    return []
