"""A study as Dagster definitions. A user's stage becomes an asset in the same way as ours."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from panelgrove.assets.audit import audit_job
from panelgrove.assets.automation import file_sensor, fold_range, study_schedule
from panelgrove.assets.graph import study_graph
from panelgrove.assets.holdout import holdout_job
from panelgrove.assets.metadata import code_versions, view_names
from panelgrove.assets.names import Names
from panelgrove.assets.steps import INPUTS, REPORT, Step
from panelgrove.cache.graph import Graph
from panelgrove.cache.location import Location
from panelgrove.cache.stage import Stage
from panelgrove.cache.workers import workers_help
from panelgrove.resources.io_manager import store_io_manager
from panelgrove.resources.study import pool_resource, study_resource
from panelgrove.study import Study

Upstream = dg.AssetKey | dg.AssetsDefinition | dg.AssetSpec | str | Sequence[str] | None


def study_definitions(
    study: str | Path,
    out: str | Path | None = None,
    key_prefix: str | Sequence[str] | None = None,
    extra: Iterable[Stage] = (),
    *,
    panel: Upstream = None,
    label: Upstream = None,
    market: Upstream = None,
    workers: bool = False,
) -> dg.Definitions:
    """A study's assets, jobs, schedule and sensor, to serve as they are or to merge with yours.

    It sets no executor and no default IO manager, so those of your project stand.

    Args:
        study: The study file.
        out: The results folder. Default: `results/` beside the study, and under that the prefix.
        key_prefix: Goes before each asset's key, and before the names of the groups, jobs, schedule
            and sensor, so that one project can hold several studies.
        extra: Stages of your own, made with `stage`.
        panel: An upstream asset, or its key, whose frame takes the place of `panel.path`.
        label: The same, for `label.path`.
        market: The same, for `market.path`.
        workers: Compute the built-in stages in two further processes, side by side where they are
            independent. It suits the in-process executor, and is ignored outside Linux and with
            upstream assets.

    Example:
        >>> ours = study_definitions("study.yaml", key_prefix="us")  # doctest: +SKIP
        >>> ours.resolve_job_def("us_study").execute_in_process()  # doctest: +SKIP
    """
    names, graph_of = Names.under(key_prefix), partial(study_graph, extra=tuple(extra))
    given = {"panel": panel, "label": label, "market": market}
    upstream = {section: _key(asset) for section, asset in given.items() if asset is not None}
    out = Path(study).parent.joinpath("results", *names.prefix) if out is None else out
    location = Location.of(study, out, upstream)
    settings = location.load()
    maker = StudyAssets(settings, graph_of(settings), names, upstream)
    with warnings.catch_warnings():
        # Views, checks per partition and single-run backfills are new in Dagster, which is pinned.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        assets = maker.assets()
    study_key, pool_key = names.resource("study"), names.resource("pool")
    fold_steps = {asset.op.name for asset in assets if asset.partitions_def is not None}
    every_fold = fold_range(0, settings.folds.count - 1)
    workers = workers and workers_help() and not upstream
    return dg.Definitions(
        assets=assets,
        jobs=[_study_job(maker, upstream), holdout_job(names), audit_job(names)],
        schedules=[study_schedule(settings, names)] if settings.schedule.cron else [],
        sensors=[file_sensor(settings, location, names)],
        resources={
            pool_key: pool_resource(location),
            study_key: study_resource(
                location, graph_of, pool_key, fold_steps, every_fold, workers
            ),
            names.resource("store"): store_io_manager(study_key),
        },
    )


def _key(asset: Any) -> dg.AssetKey:
    if isinstance(asset, str):
        return dg.AssetKey.from_user_string(asset)
    return asset.key if hasattr(asset, "key") else dg.AssetKey.from_coercible(asset)


def _study_job(maker: "StudyAssets", upstream: Mapping[str, dg.AssetKey]) -> Any:
    """It reads the data again too, unless the assets that do so have partitions of their own."""
    selection: dg.AssetSelection = dg.AssetSelection.assets(*map(maker.names.key, maker.graph))
    if upstream:
        sources = dg.AssetSelection.assets(*upstream.values()).upstream().materializable()
        selection |= sources & dg.AssetSelection.from_string('partitions:"none"')
    return dg.define_asset_job(
        maker.names.of("study"),
        selection,
        description="The whole study, every fold in one run. Unattended, it opens no holdout.",
        # A process per step costs seconds, so stages spread their own work over the compute pool.
        executor_def=dg.in_process_executor,
    )


class StudyAssets:
    """Makes an asset of each of a study's stages, and a view of each further table."""

    def __init__(
        self, study: Study, graph: Graph, names: Names, upstream: Mapping[str, dg.AssetKey]
    ) -> None:
        self.study, self.graph, self.names, self.upstream = study, graph, names, upstream
        self.folds = dg.StaticPartitionsDefinition([str(fold) for fold in study.fold_numbers()])
        self.versions = code_versions(study, graph, {n: s.code_digest() for n, s in graph.items()})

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
            op_tags={"dagster/priority": _priority(stage)},
        )
        def asset(context: dg.AssetExecutionContext, **given: Any) -> Iterator[Any]:
            step = Step(context, names, stage.name)
            for event in step.materialize(given):
                yield event
                if step.run.ahead is not None:
                    step.run.ahead.advance()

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
                description=f"{stage.table(table).description} It is a table of {stage.name}, and "
                "current whenever that asset is.".lstrip(),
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


def _priority(stage: Stage) -> int:
    """The data arrive before any step judges what is current, and the report knows how all went.

    The models take longest, so the other steps are logged while workers fit them.
    """
    return -2 if stage.name == REPORT else {INPUTS: 1, "models": -1}.get(stage.group, 0)
