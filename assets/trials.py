"""All that has been tried on the study's data."""

from typing import Any

import polars as pl

from panelgrove.cache.build import Build
from panelgrove.cache.runner import Runner
from panelgrove.cache.stage import Stage, stage
from panelgrove.records.trials import TrialRecord, keep_trial, present_trial
from panelgrove.tables.trials import TRIALS

_TESTS = ("triage_ledger", "model_scores", "portfolio_scores", "fund_scores", "candidate_verdicts")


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
    return stage(
        group="publishing",
        needs=[each.name for each in stages if each.name in _TESTS],
        state=_search,
        before=keep_trial,
        exports=TRIALS,
        audited=False,
    )(trials)
