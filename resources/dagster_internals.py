"""Every name of Dagster's that its documentation leaves out, and that a release may therefore move.

They read Dagster's state or adjust it in memory. None adds, changes or deletes a stored row.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import cast

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.definitions.data_version import (
    CODE_VERSION_TAG,
    DATA_VERSION_TAG,
    DEFAULT_DATA_VERSION,
    NULL_EVENT_POINTER,
    get_input_data_version_tag,
    get_input_event_pointer_tag,
)
from dagster._core.execution.backfill import BulkActionStatus
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.tags import BACKFILL_ID_TAG
from sqlalchemy import Connection, Engine, create_engine, event

SQLITE_BUSY_TIMEOUT_SECONDS = 30
CODE_LOCATION = {".dagster/repository": "__repository__@panelgrove.definitions"}
"""The UI lists a run under its job only if the run's tags name the code location."""
UNCAPTURED_OUTPUT = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
"""Dagster's capture of a run's output would take the terminal away from the progress line."""


def check_targets(
    instance: dg.DagsterInstance, key: dg.AssetKey, count: int
) -> dict[str | None, AssetCheckEvaluationTargetMaterializationData]:
    """An asset's latest materializations by partition, for checks to point at.

    The public `AssetCheckResult` cannot record a check per fold in a run of many folds.
    """
    return {
        record.partition_key: AssetCheckEvaluationTargetMaterializationData(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
        for record in instance.fetch_materializations(key, limit=count).records
    }


def provenance_tags(
    instance: dg.DagsterInstance, code_version: str, parents: Iterable[dg.AssetKey]
) -> dict[str, str]:
    """What Dagster notes on a step's own materialization, and later judges staleness by."""
    tags = {CODE_VERSION_TAG: code_version}
    for key in parents:
        version, pointer = DEFAULT_DATA_VERSION.value, NULL_EVENT_POINTER
        for record in instance.fetch_materializations(key, limit=1).records:
            assert record.asset_materialization is not None
            version = (record.asset_materialization.tags or {}).get(DATA_VERSION_TAG, version)
            pointer = str(record.storage_id)
        tags[get_input_data_version_tag(key)] = version
        tags[get_input_event_pointer_tag(key)] = pointer
    return tags


def forget_input_version(context: dg.AssetExecutionContext, key: dg.AssetKey) -> None:
    """A step notes its inputs' versions as it starts, and has since materialized this one."""
    context.get_step_execution_context().wipe_input_asset_version_info(key)


def run_holds(context: dg.AssetExecutionContext, key: dg.AssetKey) -> bool:
    """Whether the step's run materializes this asset."""
    steps = context.run.step_keys_to_execute
    in_job = key in context.job_def.asset_layer.executable_asset_keys
    return in_job and (steps is None or key.to_python_identifier() in steps)


def failed_steps(context: dg.AssetExecutionContext) -> set[str | None]:
    """The keys of the steps that have failed so far, in this run or in its backfill."""
    instance, runs = context.instance, [context.run]
    if backfill := context.run.tags.get(BACKFILL_ID_TAG):
        runs = list(instance.get_runs(dg.RunsFilter(tags={BACKFILL_ID_TAG: backfill})))
    kind = dg.DagsterEventType.STEP_FAILURE
    return {failure.step_key for run in runs for failure in instance.all_logs(run.run_id, kind)}


def backfill_selection(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    """All that the run's backfill was asked for, or nothing if the run is part of none."""
    name = context.run.tags.get(BACKFILL_ID_TAG)
    backfill = context.instance.get_backfill(name) if name else None
    return set(backfill.asset_selection or ()) if backfill else set()


def assets_in_backfills(context: dg.SensorEvaluationContext) -> set[dg.AssetKey]:
    """All that unfinished backfills were asked for."""
    try:
        backfills = context.instance.get_backfills(status=BulkActionStatus.REQUESTED)
    except dg.DagsterInvariantViolationError:
        # A sensor that is called directly may have no instance.
        return set()
    return {key for backfill in backfills for key in backfill.asset_selection or ()}


def readers_range(
    context: dg.InputContext, partitions: dg.PartitionsDefinition
) -> dg.PartitionKeyRange | None:
    """The partitions that the reading step covers, or None if it is not partitioned like this."""
    step = context.step_context
    return step.partition_key_range if step.entity_partitions_def == partitions else None


def default_to_every_fold(
    context: dg.InitResourceContext, fold_steps: Collection[str], every_fold: Mapping[str, str]
) -> None:
    """Give the tags of all folds to a run that holds a fold's step and names no partition.

    Dagster would fail such a run at that step, without saying what it lacks. Resources start before
    any step, and the steps read this same object's tags.
    """
    run, instance = context.run, context.instance
    if not (run and instance and run.execution_plan_snapshot_id):
        return
    if run.tags.keys() & {"dagster/partition", *every_fold}:
        return
    plan = instance.get_execution_plan_snapshot(run.execution_plan_snapshot_id)
    if any(step in fold_steps for step in plan.step_keys_to_execute):
        cast(dict[str, str], run.tags).update(every_fold)


def working_directory(run: dg.DagsterRun) -> str | None:
    """Where the code was loaded, for a run that a server launched."""
    origin = run.job_code_origin
    pointer = origin and origin.repository_origin.code_pointer
    return getattr(pointer, "working_directory", None)


@contextmanager
def kept_connections(instance: dg.DagsterInstance) -> Iterator[None]:
    """Keep a SQLite event log connected for the length of a command.

    Dagster opens the file, compiles its statement and waits for the disk anew for each event, and a
    study has hundreds. It has no setting for this.
    """
    storage = instance.event_log_storage
    with ExitStack() as engines:
        if type(storage) is SqliteEventLogStorage:
            _keep(storage, engines)
        yield


def _keep(storage: SqliteEventLogStorage, engines: ExitStack) -> None:
    connect_anew = storage._connect

    @cache
    def engine_of(shard: str) -> Engine:
        with connect_anew(shard):  # This creates the tables.
            url = storage.conn_string_for_shard(shard)
        engine = create_engine(url, connect_args={"timeout": SQLITE_BUSY_TIMEOUT_SECONDS})
        # A power cut may then lose the last events, but cannot damage the log.
        event.listen(engine, "connect", lambda made, _: made.execute("PRAGMA synchronous=NORMAL"))
        engines.callback(engine.dispose)
        return engine

    @contextmanager
    def connect(shard: str) -> Iterator[Connection]:
        engine = engine_of(shard)
        with storage._db_lock, engine.begin() as connection:
            yield connection

    vars(storage)["_connect"] = connect
    engines.callback(vars(storage).pop, "_connect")
