"""The stages of a study: the built-in ones that its settings call for, and the user's own."""

from collections.abc import Iterable
from dataclasses import replace

from panelgrove.assets import (
    candidates,
    development,
    evaluation,
    factors,
    fund,
    inputs,
    joins,
    live,
    models,
    portfolios,
    prices,
    publishing,
    regimes,
    trials,
)
from panelgrove.cache.graph import Graph, require_stage
from panelgrove.cache.stage import Stage
from panelgrove.errors import InputError
from panelgrove.study import Study
from panelgrove.tables import built_in_tables


def study_graph(study: Study, extra: Iterable[Stage] = ()) -> Graph:
    """The study's stages, with those of its `stages` modules and any `extra` ones."""
    given = list(dict.fromkeys(map(require_stage, extra)))
    scoring = [*live.stages_for(study), *(s for s in given if s.built_in and s.group == "live")]
    loaded = [each for each in _own_stages(study) if each not in given]
    own = [*loaded, *(each for each in given if each not in scoring)]
    live_names = {table.name for table in built_in_tables("live")} | {"live_panel"}
    own_live = _reading(own, live_names - _names(own))
    after_pages = _reading(own, {"report", "live_report"})
    reported = [each for each in own if each not in (*own_live, *after_pages)]

    stages = _research_stages(study)
    stages.append(search := trials.trials_of(stages))
    status = publishing.holdout_status_of([*evaluation.HOLDOUT_STAGES, *stages, *reported])
    _refuse_in_holdout([*own_live, *after_pages, *_reading(reported, _names([status, search]))])
    stages += [status, publishing.report_of([*stages, status, *reported])]
    if scoring:
        shown = [each for each in own_live if each not in after_pages]
        stages += [*scoring, publishing.live_report_of([*scoring, *shown])]
        own = [replace(s, keep_published=True) if s in own_live else s for s in own]
    else:
        # They wait for `panelgrove score`, which adds the live stages.
        own = [each for each in own if each in given or each not in own_live]
    return Graph([*stages, *own], fold_source="folds")


def _research_stages(study: Study) -> list[Stage]:
    market = [inputs.market, development.market_features, *regimes.STAGES]
    stages = [
        inputs.panel,
        inputs.label,
        development.labeled_panel,
        development.folds,
        *evaluation.STAGES,
        *(market if study.market else []),
        *models.stages_for(study),
        *portfolios.STAGES,
        *fund.stages_for(study),
        *factors.stages_for(study),
        *candidates.stages_for(study),
        publishing.ledger_changes,
    ]
    # Other sources of data bring stages of their own, which may take the place of one above.
    sourced = [*stages, *prices.stages_for(study), *joins.stages_for(study), trials.study_settings]
    return list({stage.name: stage for stage in sourced}.values())


def _own_stages(study: Study) -> list[Stage]:
    stages = []
    for name, module in study.stage_modules().items():
        found = [s for s in vars(module).values() if isinstance(s, Stage) and not s.built_in]
        if not found:
            raise InputError(
                f"stages: {name} has no stage. Decorate a function there with @stage, from "
                "panelgrove.assets."
            )
        stages += found
    return list(dict.fromkeys(stages))


def _names(stages: Iterable[Stage]) -> set[str]:
    return {name for each in stages for name in (each.name, *(each.exports or ()))}


def _reading(stages: list[Stage], names: set[str]) -> list[Stage]:
    """Those that read one of the named tables or stages, directly or through one another."""
    found = [each for each in stages if names.intersection((*each.parameters, *each.needs))]
    return found if _names(found) <= names else _reading(stages, names | _names(found))


def _refuse_in_holdout(stages: list[Stage]) -> None:
    for table in (table for each in stages for table in each.tables if table.holdout):
        raise InputError(
            f"The table '{table.name}' is made from live scores, trials, a page or the holdout's "
            "own tables, so the holdout cannot score it. Remove its `holdout`."
        )
