"""What has been tried: the study's own settings, and every trial on its data."""

from typing import Any

import polars as pl

from panelgrove.cache.build import Build
from panelgrove.cache.runner import Runner
from panelgrove.cache.settings import settings_in_force
from panelgrove.cache.sources import RESULT_KEYS
from panelgrove.cache.stage import Stage, stage
from panelgrove.records.finished import SETTINGS_FILE, flat_settings
from panelgrove.records.trials import TrialRecord, keep_trial, present_trial
from panelgrove.tables.trials import TRIALS

_TESTS = ("triage_ledger", "model_scores", "portfolio_scores", "fund_scores", "candidate_verdicts")


@stage(
    group="publishing",
    settings=RESULT_KEYS,
    state=lambda runner: flat_settings(settings_in_force(runner.study, include=set(RESULT_KEYS))),
    exports=(),
    pages=SETTINGS_FILE,
    audited=False,
)
def study_settings(build: Build) -> None:
    """study_settings.csv: every setting that can change a result, for `panelgrove compare`."""
    rows = pl.DataFrame(list(build.state.items()), ["setting", "value"], orient="row")
    build.draft.write_file(SETTINGS_FILE, rows.write_csv().encode())


def _search(runner: Runner) -> dict[str, Any]:
    present = present_trial(runner)
    assert present is not None
    return {"current": present, "trials": TrialRecord(runner.location).search(present)}


def trials(build: Build) -> dict[str, pl.DataFrame]:
    """Every trial on these data, and which of them earn once all are allowed for."""
    from panelgrove.records.search import search_tables

    build.show({"trials": len(build.state["trials"])})
    return search_tables(**build.state)


def trials_of(stages: list[Stage]) -> Stage:
    """The stage `trials`, which needs those of these stages that test something."""
    return stage(
        group="publishing",
        needs=[each.name for each in stages if each.name in _TESTS],
        state=_search,
        before=keep_trial,
        exports=TRIALS,
        audited=False,
    )(trials)
