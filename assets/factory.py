"""Turns a stage into a Dagster asset, with a partition per fold where it has folds."""

import logging
import time
from collections.abc import Iterator
from typing import Any

import dagster as dg

from panelgrove.assets.fold_checks import check_events
from panelgrove.assets.metadata import describe, main_chart
from panelgrove.assets.run import StudyRun
from panelgrove.cache.runner import Outcome, Runner
from panelgrove.cache.stage import Stage
from panelgrove.report.wording import count

log = logging.getLogger(__name__)


def as_asset(stage: Stage, folds: dg.StaticPartitionsDefinition) -> dg.AssetsDefinition:
    partitions = folds if stage.per_fold else None
    checks = [
        dg.AssetCheckSpec(
            check.name,
            asset=stage.name,
            description=check.description,
            blocking=True,
            partitions_def=partitions,
        )
        for check in stage.checks
    ]

    @dg.asset(
        name=stage.name,
        group_name=stage.group,
        description=stage.description,
        deps=stage.needs,
        check_specs=checks,
        partitions_def=partitions,
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={"study"},
        output_required=False,
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[Any]:
        yield from _materialize(context, stage, context.resources.study)

    return asset


def _materialize(context: dg.AssetExecutionContext, stage: Stage, run: StudyRun) -> Iterator[Any]:
    runner, start = run.runner, time.perf_counter()
    folds = [int(key) for key in context.partition_keys] if stage.per_fold else None
    if not stage.per_fold and _waits_for_folds(runner, stage, run):
        context.log.warning(f"{stage.name} needs every fold, so it waits for the others.")
        log.info("%-22s waits for the other folds", stage.name)
        run.done(runner.downstream(stage.name))
        return
    if "labeled_panel" in runner.upstream(*stage.needs):
        run.note_settings()

    result = runner.build(stage.name, folds)
    if result.error is not None:
        yield from check_events(context, result.outcomes, materialized=False)
        raise result.error
    for outcome in result.outcomes:
        context.add_asset_metadata(describe(stage, outcome), partition_key=outcome.partition)
    chart = main_chart(runner, stage, folds)
    log.info("%-22s %s", stage.name, _progress(result.outcomes, time.perf_counter() - start))
    run.done([stage.name])
    yield dg.MaterializeResult(metadata=chart)
    yield from check_events(context, result.outcomes, materialized=True)


def _waits_for_folds(runner: Runner, stage: Stage, run: StudyRun) -> bool:
    """Whether this run built some folds of an input, and the rest are not current."""
    return any(
        runner.current(need, fold) is None
        for need in stage.needs
        if runner.stages[need].per_fold and need in run.steps
        for fold in runner.folds
    )


def _progress(outcomes: list[Outcome], seconds: float) -> str:
    computed = sum(outcome.computed for outcome in outcomes)
    checks = sum(len(outcome.checks) for outcome in outcomes)
    if not computed:
        return "unchanged"
    folds = "" if outcomes[0].fold is None else f", {computed} of {len(outcomes)} folds"
    passed = f", {count(checks, 'check')} passed" if checks else ""
    return f"computed in {seconds:.1f} s{folds}{passed}"
