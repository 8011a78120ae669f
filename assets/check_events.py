"""Records a check per fold in a run of many folds, and none for a check that never ran.

Dagster's public `AssetCheckResult` can do neither. This is the one module that imports its private
classes.
"""

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.storage.event_log import SqlEventLogStorage
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable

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
    blocking = {spec.name: spec.blocking for spec in context.assets_def.check_specs}
    evaluations = [
        dg.AssetCheckEvaluation(
            context.asset_key,
            name,
            passed=problem is None,
            description=problem,
            blocking=blocking[name],
            severity=dg.AssetCheckSeverity.ERROR if blocking[name] else dg.AssetCheckSeverity.WARN,
            partition=outcome.partition,
            target_materialization_data=targets.get(outcome.partition),
        )
        for outcome in outcomes
        for name, problem in outcome.checks.items()
    ]
    # Downstream steps wait on an output per check.
    outputs = context.assets_def.check_specs_by_output_name if materialized else {}
    return [*evaluations, *(dg.Output(None, name) for name in outputs)]


def unplan_checks(context: dg.AssetExecutionContext) -> None:
    """Take back the plans for checks that this failing run has not reached.

    Dagster would show them as failed. Without the plan, each shows its last real result, and one
    that the run still reaches is recorded as usual.
    """
    storage, table = context.instance.event_log_storage, AssetCheckExecutionsTable
    planned = table.c.run_id == context.run.run_id, table.c.execution_status == "PLANNED"
    if isinstance(storage, SqlEventLogStorage):
        with storage.index_connection() as connection:
            connection.execute(table.delete().where(*planned))
