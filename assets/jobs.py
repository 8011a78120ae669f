"""Everything that Dagster needs to know about one study."""

import warnings
from pathlib import Path

import dagster as dg

from panelgrove.assets.automation import JOB, file_sensor, fold_range, study_schedule
from panelgrove.assets.factory import as_asset
from panelgrove.assets.graph import study_stages
from panelgrove.assets.holdout import holdout
from panelgrove.assets.run import study_resource
from panelgrove.resources.results import require_outside_data
from panelgrove.study import load_study


def study_definitions(study_file: Path, folder: Path) -> dg.Definitions:
    study = load_study(study_file)
    require_outside_data(folder, study)
    folds = dg.StaticPartitionsDefinition([str(fold) for fold in range(study.folds.count)])
    with warnings.catch_warnings():
        # Checks per partition and single-run backfills are new in Dagster, whose version is pinned.
        warnings.simplefilter("ignore", dg.PreviewWarning)
        warnings.simplefilter("ignore", dg.BetaWarning)
        assets = [as_asset(stage, folds) for stage in study_stages(study)]
    job = dg.define_asset_job(
        JOB,
        description="The whole study, every fold in one run. It never opens the holdout.",
        run_tags=fold_range(0, study.folds.count - 1),
    )
    return dg.Definitions(
        assets=assets,
        jobs=[job, holdout],
        schedules=[study_schedule(study)] if study.schedule.cron else [],
        sensors=[file_sensor(study, study_file, folder)],
        resources={"study": study_resource(study_file, folder), "io_manager": dg.mem_io_manager},
        # A process per step costs seconds, so stages spread their own work over the compute pool.
        executor=dg.in_process_executor,
    )
