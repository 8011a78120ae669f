"""The stages of a study."""

from collections.abc import Iterable

from panelgrove.assets import development, evaluation, inputs, models, publishing, regimes
from panelgrove.cache.graph import Graph
from panelgrove.cache.stage import Stage
from panelgrove.study import Study


def study_graph(study: Study, extra: Iterable[Stage] = ()) -> Graph:
    market = [
        inputs.market,
        development.market_features,
        regimes.regime_probabilities,
        regimes.regime_designs,
        regimes.regime_effects,
    ]
    stages = [
        inputs.panel,
        inputs.label,
        development.labeled_panel,
        development.folds,
        evaluation.ic_timeseries,
        evaluation.triage_ledger,
        evaluation.fold_triage,
        evaluation.tradability,
        *(market if study.market else []),
        models.panel_trees,
        models.model_scores,
        publishing.ledger_changes,
        publishing.holdout_status,
    ]
    return Graph([*stages, publishing.report_of(stages), *extra], fold_source="folds")
