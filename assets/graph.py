"""The stages of a study."""

from collections.abc import Iterable

from panelgrove.assets import (
    candidates,
    development,
    evaluation,
    inputs,
    joins,
    live,
    models,
    portfolios,
    prices,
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
        *candidates.stages_for(study),
        publishing.ledger_changes,
    ]
    # Other sources of data bring stages of their own, which may take the place of one above.
    sourced = [*stages, *prices.stages_for(study), *joins.stages_for(study)]
    stages = list({stage.name: stage for stage in sourced}.values())
    stages.append(publishing.holdout_status_of([*evaluation.HOLDOUT_STAGES, *stages]))
    stages.append(publishing.report_of(stages))
    given = list(extra)
    scoring = [*live.stages_for(study), *(each for each in given if _is_live(each))]
    if scoring:
        stages += [*scoring, publishing.live_report_of(scoring)]
    return Graph([*stages, *(each for each in given if each not in scoring)], fold_source="folds")


def _is_live(stage: Stage) -> bool:
    return isinstance(stage, Stage) and stage.built_in and stage.group == "live"
