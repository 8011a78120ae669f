"""Records a check per fold, in a run that covers many folds.

Dagster's public `AssetCheckResult` loses the partition in such a run. This adapter is the one place
that imports the private class which keeps it.
"""

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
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
