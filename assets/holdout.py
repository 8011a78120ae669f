"""The holdout job. It is made of ops, not assets, so no schedule or "materialize all" reaches it.

It runs the study's own stages once more in a scratch store, on a single fold whose validation
window is the holdout.
"""

from dataclasses import asdict, replace
from datetime import date, timedelta

import dagster as dg
import polars as pl

from panelgrove.assets.run import StudyRun
from panelgrove.assets.timeline import (
    GAP,
    ONE_TO_ONE,
    checked_timeline,
    write_ranked_blocks,
    write_returns,
)
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Runner
from panelgrove.cache.stage import Build, once
from panelgrove.errors import InputError
from panelgrove.resources.results import publish, record_event


class Opening(dg.Config):
    reason: str
    """Why the holdout is being opened. It goes into the record for good."""


@dg.op(required_resource_keys={"study"}, description="Record an opening, then score the holdout.")
def open_holdout(context: dg.OpExecutionContext, config: Opening) -> None:
    run: StudyRun = context.resources.study
    runner = run.runner
    if not config.reason.strip():
        raise InputError("Give the reason for opening the holdout. It goes into the record.")
    runner.require("model_scores")
    runner.require("triage_ledger")
    _require_scorable(runner)
    run.note_settings()
    number = runner.record.open(record_event(runner, "opened", config.reason))

    stamp = {"opening": number, **runner.identity()}
    tables = {
        name: table.with_columns(**{key: pl.lit(value) for key, value in stamp.items()})
        for name, table in _score(runner).items()
    }
    runner.history.add_opening(number, tables, runner.store.scratch())
    runner.build_all("report")
    publish(runner)


@dg.job(description="Opens the holdout. Each run of this job is recorded beside the study file.")
def holdout() -> None:
    open_holdout()


def _require_scorable(runner: Runner) -> None:
    """A holdout that cannot be scored is refused from the dates alone, and stays sealed."""
    from panelgrove.panel import holdout_fold
    from panelgrove.regimes.alignment import refuse_holes

    study = runner.study
    fold = holdout_fold(runner.require("folds").read("calendar"), study)
    if study.market is not None:
        days = runner.require("market").read("market", ["timestamp"]).to_series()
        refuse_holes(days, fold.fit_from, fold.score_to, study.regimes.max_stale_days)


def _score(runner: Runner) -> dict[str, pl.DataFrame]:
    from panelgrove.evaluation import score_features

    unsealed = {"labeled_panel": (_rows, ONE_TO_ONE), "folds": (_fold, GAP)}
    stages = dict(runner.stages)
    for name, (function, check) in unsealed.items():
        stages[name] = replace(stages[name], compute=once(function), checks=(check,))
    with Runner(runner.study, stages.values(), runner.store.scratch(), runner.record) as sealed:
        sealed.folds, sealed.sources = [0], runner.sources
        sealed.entries = {n: runner.require(n) for n, stage in stages.items() if not stage.needs}
        sealed.build_all("model_scores")
        first, last = sealed.require("folds").read("folds", ["val_start", "val_end"]).row(0)
        series = sealed.require("ic_timeseries").read_dates("ic_timeseries", first, last)
        scores = sealed.require("model_scores").read("model_scores")
    validation = runner.require("model_scores").read("model_scores", ["model", "ic_mean", "hac_t"])
    validation = validation.select("model", pl.exclude("model").name.prefix("validation_"))
    ledger = runner.require("triage_ledger").read("triage_ledger")
    return {
        "holdout_scores": scores.join(validation, on="model", how="left", maintain_order="left"),
        "holdout_features": score_features(series, ledger, runner.study),
    }


def _rows(build: Build, pool: Pool) -> None:
    timeline = checked_timeline(build)
    write_ranked_blocks(build, pool, timeline.rows)
    build.draft.write(calendar=timeline.calendar)
    write_returns(build.draft, timeline, before=date.max)


def _fold(build: Build, pool: Pool) -> None:
    from panelgrove.panel import checks, holdout_fold

    calendar = build.read("labeled_panel", "calendar")
    fold = replace(holdout_fold(calendar, build.study), fold=0)
    build.check(GAP, checks.fold_gap([fold], calendar, build.study))
    build.draft.write(
        folds=pl.DataFrame([asdict(fold)]),
        calendar=calendar,
        seal=pl.DataFrame({"seal": [fold.score_to + timedelta(days=1)]}),
    )
