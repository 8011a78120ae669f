"""Everything that Dagster needs to know about one study."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from panelgrove.assets.adapter import Adapter
from panelgrove.assets.audit import audit_job
from panelgrove.assets.automation import file_sensor, fold_range, study_schedule
from panelgrove.assets.graph import study_graph
from panelgrove.assets.holdout import holdout_job
from panelgrove.assets.names import Names
from panelgrove.cache.location import Location
from panelgrove.cache.stage import Stage
from panelgrove.resources.compute import pool_resource
from panelgrove.resources.io_manager import store_io_manager
from panelgrove.resources.study import study_resource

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
    """
    names, graph_of = Names.under(key_prefix), partial(study_graph, extra=tuple(extra))
    given = {"panel": panel, "label": label, "market": market}
    upstream = {section: _key(asset) for section, asset in given.items() if asset is not None}
    out = Path(study).parent.joinpath("results", *names.prefix) if out is None else out
    location = Location.of(study, out, upstream)
    settings = location.load()
    adapter = Adapter(settings, graph_of(settings), names, upstream)
    with warnings.catch_warnings():
        # Views, checks per partition and single-run backfills are new in Dagster, which is pinned.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        assets = adapter.assets()
    study_key, pool_key = names.resource("study"), names.resource("pool")
    fold_steps = {asset.op.name for asset in assets if asset.partitions_def is not None}
    every_fold = fold_range(0, settings.folds.count - 1)
    return dg.Definitions(
        assets=assets,
        jobs=[_study_job(adapter, upstream), holdout_job(names), audit_job(names)],
        schedules=[study_schedule(settings, names)] if settings.schedule.cron else [],
        sensors=[file_sensor(settings, location, names)],
        resources={
            pool_key: pool_resource(location),
            study_key: study_resource(location, graph_of, pool_key, fold_steps, every_fold),
            names.resource("store"): store_io_manager(study_key),
        },
    )


def _key(asset: Any) -> dg.AssetKey:
    if isinstance(asset, str):
        return dg.AssetKey.from_user_string(asset)
    return asset.key if hasattr(asset, "key") else dg.AssetKey.from_coercible(asset)


def _study_job(adapter: Adapter, upstream: Mapping[str, dg.AssetKey]) -> Any:
    """It reads the data again too, unless the assets that do so have partitions of their own."""
    selection: dg.AssetSelection = dg.AssetSelection.assets(*map(adapter.names.key, adapter.graph))
    if upstream:
        sources = dg.AssetSelection.assets(*upstream.values()).upstream().materializable()
        selection |= sources & dg.AssetSelection.from_string('partitions:"none"')
    return dg.define_asset_job(
        adapter.names.of("study"),
        selection,
        description="The whole study, every fold in one run. Unattended, it opens no holdout.",
        run_tags=fold_range(0, adapter.study.folds.count - 1),
        # A process per step costs seconds, so stages spread their own work over the compute pool.
        executor_def=dg.in_process_executor,
    )
