"""Sending rows down a tree, and predicting them with the models of the nodes that they reach."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from panelgrove.panel.ranking import read_only
from panelgrove.trees.data.columns import Columns, stack_columns
from panelgrove.trees.leaves.base import is_built_in, predict_response
from panelgrove.trees.nodes.node import PanelTreeNode

Routes = dict[int, np.ndarray]
"""The rows that reach each node, by its id."""


def route(root: PanelTreeNode, column: Columns, rows: np.ndarray) -> Routes:
    routes = {root.node_id: rows}
    for node in root.walk():
        if node.left and node.right and node.split_feature is not None:
            here = routes[node.node_id]
            left = column(node.split_feature).take(here) < node.split_threshold
            routes[node.left.node_id] = here.compress(left)
            routes[node.right.node_id] = here.compress(~left)
    return routes


def leaf_ids(root: PanelTreeNode, routes: Routes) -> np.ndarray:
    ids = np.empty(len(routes[root.node_id]), dtype=np.int64)
    for leaf in root.leaves():
        ids[routes[leaf.node_id]] = leaf.node_id
    return ids


def predict_nodes(
    nodes: Sequence[PanelTreeNode], routes: Routes, column: Columns, regressors: Sequence[str]
) -> np.ndarray:
    """Each row's expected label by the model of its node. `nodes` hold every row once."""
    return predict_layers([nodes], routes, column, regressors)[0]


def predict_layers(
    layers: Sequence[Sequence[PanelTreeNode]],
    routes: Routes,
    column: Columns,
    regressors: Sequence[str],
) -> list[np.ndarray]:
    """`predict_nodes` for each of `layers`, with each column built only once."""
    size, model = sum(len(routes[node.node_id]) for node in layers[0]), layers[0][0].predictor
    predictions = np.empty((len(layers), size))
    if not is_built_in(model):
        x = stack_columns(column, regressors)
        for prediction, nodes in zip(predictions, layers, strict=True):
            for node in nodes:
                if len(rows := routes[node.node_id]):
                    prediction[rows] = predict_response(node.predictor, x[rows])
        return list(predictions)
    places, coefficients = np.empty(predictions.shape, dtype=np.uint32), list[np.ndarray]()
    for place, nodes in zip(places, layers, strict=True):
        for node in nodes:
            place[routes[node.node_id]] = len(coefficients)
            coefficients.append(node.predictor.coefficients)
    intercepts, *slopes = np.column_stack(coefficients)
    predictions = intercepts.take(places)
    for name, slope in zip(regressors, slopes, strict=True):
        values = read_only(column(name), np.float64)
        for prediction, place in zip(predictions, places, strict=True):
            _add_term(prediction, values, place, slope)
    return [model.response(prediction) for prediction in predictions]


def predict_tree(
    root: PanelTreeNode, column: Columns, regressors: Sequence[str], size: int
) -> np.ndarray:
    return predict_nodes(root.leaves(), route(root, column, np.arange(size)), column, regressors)


@njit(cache=True, nogil=True)
def _add_term(
    prediction: np.ndarray, values: np.ndarray, place: np.ndarray, slope: np.ndarray
) -> None:
    for row in range(len(prediction)):
        prediction[row] += slope[place[row]] * values[row]
