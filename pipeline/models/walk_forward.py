"""A fold's independent pieces of work, and the tables that their results make together."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import polars as pl

from panelgrove.models.describing import describe
from panelgrove.models.fitting import fit_model
from panelgrove.models.preparation import FoldData, PreparedFold
from panelgrove.models.schemas import FOLD_TABLES, FOREST_TABLES, conform
from panelgrove.panel.fold import Fold
from panelgrove.study import Study
from panelgrove.study.models import BUILT_IN, ClassModel, FileModel, model_names

_QUICK = ("ridge", "tree", "frontier")
"""These take less time than reading the fold's rows again would."""

JobResult = dict[str, dict[str, pl.DataFrame]]
"""Each model's tables. No fitted object leaves the process that fitted it."""


@dataclass(frozen=True)
class Job:
    """The models that are fitted on one reading of a fold's rows."""

    models: tuple[str | ClassModel | FileModel, ...]


def plan_jobs(study: Study) -> list[Job]:
    built_in = [name for name in model_names(study.models) if name in BUILT_IN]
    files = [model for model in study.models if isinstance(model, FileModel)]
    classes = [model for model in study.models if isinstance(model, ClassModel)]
    quick = Job((*(name for name in built_in if name in _QUICK), *files))
    ensembles = [Job((name,)) for name in built_in if name not in _QUICK]
    return [quick, *ensembles, *(Job((model,)) for model in classes)]


def run_job(data: FoldData, job: Job, study: Study) -> JobResult:
    prepared, result = PreparedFold(data, study), JobResult()
    rows, column = prepared.validation_rows, cache(prepared.columns(prepared.validation))
    for model in job.models:
        name = model if isinstance(model, str) else model.name
        if isinstance(model, FileModel):
            result[name] = {"predictions": _given(rows, data.given, name)}
            continue
        fitted, tables = fit_model(model, prepared)
        tables["predictions"] = rows.with_columns(
            prediction=fitted.predict_columns(column, len(rows))
        )
        result[name] = tables | describe(name, fitted, prepared)
    return result


def _given(rows: pl.DataFrame, given: pl.DataFrame | None, name: str) -> pl.DataFrame:
    assert given is not None
    own = given.filter(model=name).drop("model")
    return rows.join(own, on=["timestamp", "symbol"], how="left", maintain_order="left")


def fold_tables(results: Iterable[JobResult], fold: Fold, study: Study) -> dict[str, pl.DataFrame]:
    """One fold's tables. Those of the tree or of `frontier` are empty in a study without it."""
    by_model = {name: tables for result in results for name, tables in result.items()}

    def table(name: str) -> pl.DataFrame:
        parts = [
            conform(name, by_model[model][name].with_columns(fold=fold.fold, model=pl.lit(model)))
            for model in model_names(study.models)
            if name in by_model[model]
        ]
        return pl.concat(parts) if parts else conform(name, None)

    names = [name for name in FOLD_TABLES if "forest" in by_model or name not in FOREST_TABLES]
    return {name: table(name) for name in names}
