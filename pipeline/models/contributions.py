"""How much of a tree model's prediction each input gives."""

import numpy as np

from panelgrove.models.base import Contributions
from panelgrove.panel.ranking import NEUTRAL
from panelgrove.trees import PanelTreeEngine
from panelgrove.trees.data.columns import Columns
from panelgrove.trees.nodes.node import PanelTreeNode
from panelgrove.trees.nodes.routing import route
from panelgrove.trees.serialization import Model


def tree_contributions(
    model: Model, column: Columns, n_rows: int, fills: dict[str, float]
) -> Contributions:
    """Each input's contribution, measured from a neutral firm, whose every input is missing.

    The intercept is the root's prediction for that firm. A split variable gets the change in that
    prediction from node to child, and a regressor its slope times its distance from neutral.
    """
    single = isinstance(model, PanelTreeEngine)
    trees, weight = ([model], 1.0) if single else (model.trees, model.tree_weight())
    parts = {name: np.zeros(n_rows) for name in sorted(set(model.columns_read))}
    intercept = sum(_add_tree(parts, tree, column, n_rows, fills) for tree in trees)
    return Contributions(weight * intercept, {name: weight * part for name, part in parts.items()})


def _add_tree(
    parts: dict[str, np.ndarray],
    tree: PanelTreeEngine,
    column: Columns,
    n_rows: int,
    fills: dict[str, float],
) -> float:
    regressors, routes = tree.feature_names_, route(tree.root, column, np.arange(n_rows))
    neutral = np.array([fills.get(name, NEUTRAL) for name in regressors])

    def predict_neutral(node: PanelTreeNode, away: np.ndarray | float = 0.0) -> np.ndarray:
        """The node's prediction for the neutral firm, with `away` added to its linear score."""
        predictor = node.predictor
        return predictor.response(predictor.intercept_ + predictor.coef_ @ neutral + away)

    for node in tree.root.walk():
        if node.split_feature is not None:
            for child in node.children:
                change = predict_neutral(child) - predict_neutral(node)
                parts[node.split_feature][routes[child.node_id]] += change
            continue
        rows = routes[node.node_id]
        terms = np.stack([column(name)[rows] for name in regressors]) - neutral[:, None]
        terms *= node.predictor.coef_[:, None]
        if hasattr(node.predictor, "predict_proba"):
            # Terms add up in log-odds, so the change in probability is shared in proportion.
            away = terms.sum(axis=0)
            change = predict_neutral(node, away) - predict_neutral(node)
            terms *= change / np.where(away == 0, 1, away)
        for name, term in zip(regressors, terms, strict=True):
            parts[name][rows] += term
    return float(predict_neutral(tree.root))
