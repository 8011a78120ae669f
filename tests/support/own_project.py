"""A study merged with a user's own definitions, in a module that another process can import."""

from pathlib import Path

import dagster as dg
import polars as pl
from support.studies import Project

from panelgrove.assets import study_definitions


def merged(project, *assets, jobs=(), executor=None, **options):
    own = dg.FilesystemIOManager(base_dir=str(project.study_file.with_name("own")))
    return dg.Definitions.merge(
        study_definitions(project.study_file, project.folder, **options),
        dg.Definitions(assets, jobs=jobs, resources={"io_manager": own}, executor=executor),
    )


def job_in_processes(study_file, folder):
    project = Project(Path(study_file), Path(folder))

    @dg.asset
    def flaky(fold_triage: pl.DataFrame):
        assert project.study_file.with_name("mended").exists()
        assert fold_triage["fold"].n_unique() == project.study.folds.count

    job = dg.define_asset_job("part", ["fold_triage", "flaky"])
    defs = merged(project, flaky, jobs=[job], executor=dg.multiprocess_executor)
    return defs.resolve_job_def("part")
