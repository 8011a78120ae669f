"""The store as a Dagster IO manager, so that any asset can take a table as an argument."""

from typing import Any

import dagster as dg

from panelgrove.cache.calling import load
from panelgrove.cache.graph import SEALED
from panelgrove.errors import InputError
from panelgrove.resources.dagster_internals import readers_range
from panelgrove.resources.study import StudyRun


class StoreIOManager(dg.IOManager):
    """It hands out current tables only. One that is stale, or failed a check, raises."""

    def __init__(self, run: StudyRun) -> None:
        self.run = run

    def load_input(self, context: dg.InputContext) -> Any:
        name, graph = context.asset_key.path[-1], self.run.runner.graph
        if name not in graph.makers:
            raise InputError(f"The study no longer has '{name}'. Reload the definitions.")
        maker = graph[graph.makers[name]]
        if maker.sealed:
            raise InputError(f"An asset takes '{name}'. {SEALED}")
        entry = self.run.read(maker.name, self._folds(context) if maker.per_fold else None)
        return load(entry, maker, name, context.dagster_type.typing_type)

    def _folds(self, context: dg.InputContext) -> list[int] | None:
        """An asset that is partitioned by fold gets its own folds, and any other gets all."""
        if context.has_asset_partitions:
            return sorted(map(int, context.asset_partition_keys)) or None
        # A view has no partitions for Dagster to map, so those of its reader decide.
        folds = dg.StaticPartitionsDefinition(list(map(str, self.run.runner.folds)))
        covered = readers_range(context, folds)
        return None if covered is None else list(range(int(covered.start), int(covered.end) + 1))

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        raise InputError(
            f"The study's store keeps only the results of stages, and {context.step_key} is none. "
            "Give it another IO manager, or make it a @stage."
        )


def store_io_manager(study_key: str) -> dg.IOManagerDefinition:
    @dg.io_manager(description="The study's current tables.", required_resource_keys={study_key})
    def store(context: dg.InitResourceContext) -> StoreIOManager:
        return StoreIOManager(getattr(context.resources, study_key))

    return store
