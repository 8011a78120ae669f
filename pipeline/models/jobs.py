"""A fold's independent pieces of work, and the tables that their results make together."""

from copy import copy
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import polars as pl

from panelgrove.models.definition import FittedModel
from panelgrove.models.estimators import make_boost, make_forest, make_ridge, make_tree
from panelgrove.models.fold_data import FoldData, FoldInputs
from panelgrove.models.single_tree import describe_tree, prune_tree
from panelgrove.models.tables import conform
from panelgrove.panel.fold import Fold
from panelgrove.study import Study
from panelgrove.trees import PanelForest
from panelgrove.trees.design import chunks
from panelgrove.trees.saving import Model

MODEL_ORDER = ("ridge", "tree", "forest", "boost")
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
        parts = chunks(study.trees.forest.n_estimators, TREES_PER_JOB)
        jobs += [Job(("forest",), (part.start, part.stop)) for part in parts]
    return jobs


def run_job(data: FoldData, job: Job, study: Study) -> JobResult:
    inputs = FoldInputs(data, study)
    design = inputs.design(inputs.training)
    keys = data.panel.rows.select("timestamp", "decision_time", "symbol", "label")
    result = JobResult(job, keys[inputs.rows(inputs.validation)].rechunk(), inputs.fills)
    if "ridge" in job.models:
        result.models["ridge"] = make_ridge(study).fit_design(design)
    if "tree" in job.models:
        result.models["tree"] = tree = make_tree(study).fit_design(design)
        result.tables["tree_pruning"] = prune_tree(tree, inputs)
        result.tables |= describe_tree(tree, inputs, design.sample)
    if "boost" in job.models:
        result.models["boost"] = make_boost(study).fit_design(design)
    if "forest" in job.models:
        result.models["forest"] = make_forest(study).fit_design(design, slice(*job.members))
    column = cache(inputs.columns(inputs.validation))
    for name, model in result.models.items():
        result.predictions[name] = model.expected(column, len(result.rows))
    return result


def fold_tables(results: list[JobResult], fold: Fold, study: Study) -> dict[str, pl.DataFrame]:
    """The five tables of one fold. Those of the tree are empty in a study without it."""
    results = sorted(results, key=lambda result: result.job.members)
    predictions, definitions = [], []
    for name in MODEL_ORDER:
        if parts := [result for result in results if name in result.models]:
            model, prediction = _put_together(name, parts)
            rows = parts[0].rows.with_columns(model=pl.lit(name), prediction=pl.Series(prediction))
            predictions.append(rows)
            definitions.append((name, FittedModel(model, parts[0].fills).to_json()))
    tables = {name: table for result in results for name, table in result.tables.items()}
    tables["predictions"] = pl.concat(predictions)
    tables["fitted_models"] = pl.DataFrame(definitions, ["model", "definition"], orient="row")
    names = ("predictions", "tree_nodes", "tree_mosaic", "tree_pruning", "fitted_models")
    number = pl.lit(fold.fold, pl.Int64)
    return {name: conform(name, tables.get(name)).with_columns(fold=number) for name in names}


def _put_together(name: str, parts: list[JobResult]) -> tuple[Model, np.ndarray]:
    forests = [model for part in parts if isinstance(model := part.models[name], PanelForest)]
    if not forests:
        return parts[0].models[name], parts[0].predictions[name]
    sizes = [len(forest.trees) for forest in forests]
    mean = np.average([part.predictions[name] for part in parts], axis=0, weights=sizes)
    return copy(forests[0]).join(forests[1:]), mean
