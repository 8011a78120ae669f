"""Records a check per fold in a run of many folds, and a check that never ran as skipped.

Dagster's public `AssetCheckResult` can do neither. This is the one module that imports its private
classes.
"""

import logging
import uuid
from collections.abc import Container
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationPlanned,
    AssetCheckEvaluationTargetMaterializationData,
)

from panelgrove.cache.runner import Outcome


def check_events(
    context: dg.AssetExecutionContext, outcomes: list[Outcome], materialized: bool
) -> list[dg.AssetCheckEvaluation | dg.Output[None]]:
    """An event for each check that ran, tied to the materialization that it vouches for."""
    targets = {}
    if materialized and any(outcome.checks for outcome in outcomes):
        latest = context.instance.fetch_materializations(context.asset_key, limit=len(outcomes))
        targets = {
            record.partition_key: AssetCheckEvaluationTargetMaterializationData(
                storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
            )
            for record in latest.records
        }
    evaluations = [
        dg.AssetCheckEvaluation(
            context.asset_key,
            name,
            passed=problem is None,
            description=problem,
            blocking=True,
            partition=outcome.partition,
            target_materialization_data=targets.get(outcome.partition),
        )
        for outcome in outcomes
        for name, problem in outcome.checks.items()
    ]
    # Downstream steps wait on an output per check.
    outputs = context.assets_def.check_specs_by_output_name if materialized else {}
    return [*evaluations, *(dg.Output(None, name) for name in outputs)]


def skip_checks(
    instance: dg.DagsterInstance, run_id: str, assets: Container[dg.AssetKey] | None = None
) -> None:
    """Mark the checks that a failing run planned and will never reach, of these assets or of all.

    Dagster shows such a check as failed, and one that no run is working on as skipped. So each is
    planned once more, under the id of no run.
    """

    def logged(kind: dg.DagsterEventType) -> list[Any]:
        events = instance.all_logs(run_id, of_type=kind)
        return [event.get_dagster_event().event_specific_data for event in events]

    nowhere = str(uuid.uuid4())
    ran: dict[dg.AssetCheckKey, set[str]] = {}
    for evaluation in logged(dg.DagsterEventType.ASSET_CHECK_EVALUATION):
        ran.setdefault(evaluation.asset_check_key, set()).add(evaluation.partition)
    for plan in logged(dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED):
        key, folds = plan.asset_check_key, plan.partitions_subset
        if folds is not None:
            left = set(folds.get_partition_keys()) - ran.get(key, set())
            folds = folds.empty_subset().with_partition_keys(left)
        if (assets is None or key.asset_key in assets) and (key not in ran or folds):
            again = AssetCheckEvaluationPlanned(
                asset_key=key.asset_key, check_name=key.name, partitions_subset=folds
            )
            kind = dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED.value
            event = dg.DagsterEvent(kind, job_name="", event_specific_data=again)
            instance.report_dagster_event(event, run_id=nowhere, log_level=logging.DEBUG)
