"""Turns a study's stages into Dagster assets. A user's stage takes the same way as ours."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from panelgrove.assets.names import Names
from panelgrove.assets.steps import Step
from panelgrove.cache.digest import value_digest
from panelgrove.cache.graph import Graph
from panelgrove.cache.settings import settings_digest
from panelgrove.cache.stage import Stage
from panelgrove.study import Study


class Adapter:
    def __init__(
        self, study: Study, graph: Graph, names: Names, upstream: Mapping[str, dg.AssetKey]
    ) -> None:
        self.study, self.graph, self.names, self.upstream = study, graph, names, upstream
        self.folds = dg.StaticPartitionsDefinition([str(fold) for fold in study.fold_numbers()])
        # Dagster marks only the asset whose version moved, so each covers those above it.
        self.versions: dict[str, str] = {}
        for name, stage in graph.items():
            own = stage.code_digest(), settings_digest(study, stage.settings)
            self.versions[name] = value_digest([own, [self.versions[n] for n in graph.needs[name]]])

    def assets(self) -> list[dg.AssetsDefinition]:
        stages = self.graph.values()
        views = [self._views(stage) for stage in stages if view_names(stage)]
        return [*map(self._asset, stages), *views]

    def _asset(self, stage: Stage) -> dg.AssetsDefinition:
        names, partitions = self.names, self.folds if stage.per_fold else None
        needs = [*self.graph.needs[stage.name], *stage.after]
        if stage.name == "label" and self.study.label.path is None and "panel" in self.upstream:
            # The label is a column of the table that `panel` receives.
            needs.append("panel")
        source = self.upstream.get(stage.name)
        checks = [
            dg.AssetCheckSpec(
                check.name,
                asset=names.key(stage.name),
                description=check.description,
                blocking=check.blocking,
                partitions_def=partitions,
            )
            for check in stage.checks
        ]

        @dg.asset(
            key=names.key(stage.name),
            group_name=names.of(stage.group),
            description=stage.description,
            ins={} if source is None else {"supplied": dg.AssetIn(source)},
            deps=[names.key(need) for need in needs],
            check_specs=checks,
            partitions_def=partitions,
            backfill_policy=dg.BackfillPolicy.single_run(),
            code_version=self.versions[stage.name],
            io_manager_key=names.resource("store"),
            required_resource_keys={names.resource("study")},
            output_required=False,
        )
        def asset(context: dg.AssetExecutionContext, **given: Any) -> Iterator[Any]:
            yield from Step(context, names, stage.name).materialize(given)

        return asset

    def _views(self, stage: Stage) -> dg.AssetsDefinition:
        """A stage's other tables, each under a key of its own so that an asset can name it.

        Dagster orders a run through a view that the run leaves out, so no job needs to select one.
        """
        names = self.names
        outs = {
            table: dg.AssetOut(
                key=names.key(table),
                group_name=names.of("tables"),
                description=f"A table of {stage.name}, which is current whenever that asset is.",
                io_manager_key=names.resource("store"),
                is_required=False,
                is_virtual=True,
            )
            for table in view_names(stage)
        }

        @dg.multi_asset(
            name=names.of(f"{stage.name}_tables"),
            outs=outs,
            deps=[names.key(stage.name)],
            can_subset=True,
            backfill_policy=dg.BackfillPolicy.single_run(),
            required_resource_keys={names.resource("study")},
        )
        def views(context: dg.AssetExecutionContext) -> Iterator[Any]:
            yield from Step(context, names, stage.name).show_tables()

        return views


def view_names(stage: Stage) -> list[str]:
    return [table for table in stage.exports or () if table != stage.name]
