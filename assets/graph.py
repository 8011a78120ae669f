"""The stages of a study."""

from collections.abc import Iterable

from panelgrove.assets import (
    development,
    evaluation,
    inputs,
    models,
    portfolios,
    publishing,
    regimes,
)
from panelgrove.cache.graph import Graph
from panelgrove.cache.stage import Stage
from panelgrove.study import Study


def study_graph(study: Study, extra: Iterable[Stage] = ()) -> Graph:
    market = [inputs.market, development.market_features, *regimes.STAGES]
    stages = [
        inputs.panel,
        inputs.label,
        development.labeled_panel,
        development.folds,
        *evaluation.STAGES,
        *(market if study.market else []),
        *models.STAGES,
        *portfolios.STAGES,
        publishing.ledger_changes,
        publishing.holdout_status,
    ]
    return Graph([*stages, publishing.report_of(stages), *extra], fold_source="folds")
