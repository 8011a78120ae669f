"""The panel, the label and the market, built from daily prices."""

from panelgrove.cache.stage import Stage
from panelgrove.study import Study


def stages_for(study: Study) -> list[Stage]:
    return []
