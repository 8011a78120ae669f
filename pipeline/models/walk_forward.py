"""A fold's independent pieces of work, and the tables that their results make together."""

from copy import copy
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl

from panelgrove.models.estimators import make_boost, make_forest, make_ridge, make_tree
from panelgrove.models.fitted_model import FittedModel
from panelgrove.models.preparation import FoldData, PreparedFold
from panelgrove.models.schemas import MODEL_ORDER, conform
from panelgrove.models.single_tree import describe_tree, prune_tree
from panelgrove.panel.fold import Fold
from panelgrove.study import Study
from panelgrove.trees import PanelForest
from panelgrove.trees.data.regression_matrix import chunks
from panelgrove.trees.serialization import Model

TREES_PER_JOB = 25


@dataclass(frozen=True)
class Job:
    """The models to fit, and for the forest which of its members."""

    models: tuple[str, ...]
    members: tuple[int, int] = (0, 0)


@dataclass
class JobResult:
    """`rows` are the keys and labels of the validation rows, which `predictions` follow."""

    job: Job
    rows: pl.DataFrame
    fills: dict[str, float]
    models: dict[str, Model] = field(default_factory=dict)
    predictions: dict[str, np.ndarray] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)


def plan_jobs(study: Study) -> list[Job]:
    """`ridge` is always fitted, since every other model is measured against it."""
    jobs = [Job(("ridge", "tree") if "tree" in study.models else ("ridge",))]
    if "boost" in study.models:
        jobs.append(Job(("boost",)))
    if "forest" in study.models:
        pieces = chunks(study.trees.forest.n_estimators, TREES_PER_JOB)
        jobs += [Job(("forest",), (piece.start, piece.stop)) for piece in pieces]
    return jobs


def run_job(data: FoldData, job: Job, study: Study) -> JobResult:
    prepared = PreparedFold(data, study)
    matrix = prepared.regression_matrix(prepared.training)
    keys = data.panel.rows.select("timestamp", "decision_time", "symbol", "label")
    result = JobResult(job, keys[prepared.rows(prepared.validation)].rechunk(), prepared.fills)
    if "ridge" in job.models:
        result.models["ridge"] = make_ridge(study).fit_matrix(matrix)
    if "tree" in job.models:
        result.models["tree"] = tree = make_tree(study).fit_matrix(matrix)
        result.tables["tree_pruning"] = prune_tree(tree, prepared)
        result.tables |= describe_tree(tree, prepared, matrix.labeled)
    if "boost" in job.models:
        result.models["boost"] = make_boost(study).fit_matrix(matrix)
    if "forest" in job.models:
        result.models["forest"] = make_forest(study).fit_matrix(matrix, slice(*job.members))
    column = cache(prepared.columns(prepared.validation))
    for name, model in result.models.items():
        result.predictions[name] = model.predict_columns(column, len(result.rows))
    return result


def fold_tables(results: list[JobResult], fold: Fold, study: Study) -> dict[str, pl.DataFrame]:
    """The five tables of one fold. Those of the tree are empty in a study without it."""
    results = sorted(results, key=lambda result: result.job.members)
    predictions, definitions = [], []
    for name in MODEL_ORDER:
        if pieces := [result for result in results if name in result.models]:
            model, prediction = _merge_jobs(name, pieces)
            rows = pieces[0].rows.with_columns(model=pl.lit(name), prediction=pl.Series(prediction))
            predictions.append(rows)
            definitions.append((name, FittedModel(model, pieces[0].fills).to_json()))
    tables = {name: table for result in results for name, table in result.tables.items()}
    tables["predictions"] = pl.concat(predictions)
    tables["fitted_models"] = pl.DataFrame(definitions, ["model", "definition"], orient="row")
    names = ("predictions", "tree_nodes", "tree_mosaic", "tree_pruning", "fitted_models")
    number = pl.lit(fold.fold, pl.Int64)
    return {name: conform(name, tables.get(name)).with_columns(fold=number) for name in names}


def _merge_jobs(name: str, pieces: list[JobResult]) -> tuple[Model, np.ndarray]:
    forests = [model for piece in pieces if isinstance(model := piece.models[name], PanelForest)]
    if not forests:
        return pieces[0].models[name], pieces[0].predictions[name]
    sizes = [len(forest.trees) for forest in forests]
    mean = np.average([piece.predictions[name] for piece in pieces], axis=0, weights=sizes)
    return copy(forests[0]).join(forests[1:]), mean
