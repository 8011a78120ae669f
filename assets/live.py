"""The newest period's scores, and the watch on them."""

from panelgrove.cache.stage import Stage
from panelgrove.study import Study


def stages_for(study: Study) -> list[Stage]:
    return []
