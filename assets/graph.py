"""The stages of a study, in an order in which they can be built."""

from dataclasses import replace

from panelgrove.assets import evaluation, models, publishing, regimes, sources, timeline
from panelgrove.cache.stage import Stage
from panelgrove.study import Study


def study_stages(study: Study) -> list[Stage]:
    market = [
        sources.MARKET,
        regimes.MARKET_FEATURES,
        regimes.REGIME_PROBABILITIES,
        regimes.REGIME_DESIGNS,
        regimes.REGIME_EFFECTS,
    ]
    stages = [
        sources.PANEL,
        sources.LABEL,
        timeline.LABELED_PANEL,
        timeline.FOLDS,
        evaluation.IC_TIMESERIES,
        evaluation.TRIAGE_LEDGER,
        evaluation.FOLD_TRIAGE,
        evaluation.TRADABILITY,
        *(market if study.market else []),
        models.PANEL_TREES,
        models.MODEL_SCORES,
        publishing.LEDGER_CHANGES,
        publishing.HOLDOUT_STATUS,
    ]
    present = {stage.name for stage in stages}
    stages = [replace(s, needs=tuple(n for n in s.needs if n in present)) for s in stages]
    return [*stages, publishing.report_stage(stages)]
