"""Fitting any of a study's models on a prepared training window."""

from collections.abc import Callable

import polars as pl

from panelgrove.models.estimators import make_boost, make_forest, make_ridge, make_tree
from panelgrove.models.fitted_model import FittedModel
from panelgrove.models.foreign import fit_foreign
from panelgrove.models.frontier import fit_frontier
from panelgrove.models.preparation import PreparedFold
from panelgrove.models.single_tree import prune_tree
from panelgrove.study import Study
from panelgrove.study.models import ClassModel
from panelgrove.trees.serialization import Model

_UNPRUNED: dict[str, Callable[[Study], Model]] = {
    "ridge": make_ridge,
    "forest": make_forest,
    "boost": make_boost,
}


def fit_model(
    model: str | ClassModel, prepared: PreparedFold
) -> tuple[FittedModel, dict[str, pl.DataFrame]]:
    """The fitted model, and the tables of any choice that was made in fitting it.

    Args:
        model: A built-in model's name, or a class from the study's `models`.
        prepared: Only its training window is read.
    """
    study, fills = prepared.study, prepared.fills
    if not isinstance(model, str):
        return FittedModel(fit_foreign(model, prepared), fills), {}
    if model == "frontier":
        return FittedModel(fit_frontier(prepared, study.frontier), fills), {}
    if model == "tree":
        tree = make_tree(study).fit_matrix(prepared.training_matrix)
        return FittedModel(tree, fills), {"tree_pruning": prune_tree(tree, prepared)}
    return FittedModel(_UNPRUNED[model](study).fit_matrix(prepared.training_matrix), fills), {}
