"""What can be asked of a fitted tree."""

from collections.abc import Sequence
from html import escape
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils import ClassifierTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from panelgrove.panel.frames import Frame, like
from panelgrove.trees.criteria import CriterionBase
from panelgrove.trees.data.columns import Columns, frame_columns
from panelgrove.trees.data.labeled_rows import LabeledRows, read_labeled_rows
from panelgrove.trees.estimator import TreeEstimator
from panelgrove.trees.inspection.node_scores import (
    NodeEvalResult,
    NodePredictions,
    score_nodes,
    scores_table,
)
from panelgrove.trees.inspection.reporter import NodeReporter
from panelgrove.trees.leaves.logit import check_two_class
from panelgrove.trees.metrics import BY_DATE, CLASSIFICATION
from panelgrove.trees.nodes import pruning
from panelgrove.trees.nodes.node import PanelTreeNode
from panelgrove.trees.nodes.routing import leaf_ids, predict_tree, route
from panelgrove.trees.parameters import check_choice, check_number

_SCORES = ("r2", "mse", *BY_DATE, *CLASSIFICATION)


class FittedTree(TreeEstimator):
    """The methods of `PanelTreeEngine` that read or prune a tree that has been grown."""

    predictor: Any
    criterion: CriterionBase | None
    root_: PanelTreeNode
    feature_names_: list[str]
    horizon_: int
    fitted_on_polars_: bool

    @property
    def root(self) -> PanelTreeNode:
        if not hasattr(self, "root_"):
            check_is_fitted(self, "root_")
        return self.root_

    @property
    def split_features(self) -> list[str]:
        """The variables that the tree splits on."""
        return [node.split_feature for node in self.root.walk() if node.split_feature is not None]

    @property
    def columns_read(self) -> list[str]:
        return [*self.split_features, *self.feature_names_]

    @property
    def classifies(self) -> bool:
        """Whether the nodes' models give probabilities."""
        return hasattr(self.root.predictor, "predict_proba")

    @property
    def _periods_per_year(self) -> float:
        return 1.0 if self.criterion is None else self.criterion.periods_per_year()

    def predict_columns(self, column: Columns, size: int) -> np.ndarray:
        return predict_tree(self.root, column, self.feature_names_, size)

    def predict(self, X: Frame) -> np.ndarray:
        """Each row's prediction by its leaf's model. A classifier predicts 0 or 1."""
        prediction = self._expected(X)
        return (prediction >= 0.5).astype(float) if self.classifies else prediction

    def require_classifier(self) -> None:
        if not self.classifies:
            raise AttributeError(
                "predict_proba is for classification, and this model is a regression. "
                "Call predict, or fit it with RidgeLogitClassifier as the predictor."
            )

    def predict_proba(self, X: Frame) -> np.ndarray:
        """The probability of class 1. A regression has none, and raises `AttributeError`."""
        self.require_classifier()
        return self._expected(X)

    def _has_classifier(self) -> bool:
        return hasattr(self.predictor, "predict_proba")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self._has_classifier():
            tags.estimator_type, tags.regressor_tags = "classifier", None
            tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags

    @property
    def classes_(self) -> np.ndarray:
        self.require_classifier()
        return np.array([0, 1])

    @available_if(_has_classifier)
    def decision_function(self, X: Frame) -> np.ndarray:
        """The probability of class 1 less a half, which scikit-learn's `roc_auc` scorer ranks."""
        return self.predict_proba(X) - 0.5

    def predict_leaves(self, X: Frame) -> np.ndarray:
        """The id of each row's leaf."""
        column = frame_columns(X, self.split_features)
        return leaf_ids(self.root, route(self.root, column, np.arange(len(X))))

    def predict_node_path(self, X: Frame) -> list[list[int]]:
        """The ids of the nodes from the root to each row's leaf."""
        paths: dict[int | None, list[int]] = {None: []}
        for node in self.root.walk():
            paths[node.node_id] = [*paths[node.parent_id], node.node_id]
        return [paths[leaf].copy() for leaf in self.predict_leaves(X).tolist()]

    def get_leaves(self) -> list[PanelTreeNode]:
        return self.root.leaves()

    def get_all_nodes(self) -> list[PanelTreeNode]:
        """Level by level, from the root."""
        return sorted(self.root.walk(), key=lambda node: node.depth)

    def get_leaf_samples(self) -> dict[int, np.ndarray]:
        """Positions of each leaf's rows in the X that was fitted."""
        samples = {leaf.node_id: leaf.get_samples() for leaf in self.get_leaves()}
        return {leaf: rows for leaf, rows in samples.items() if rows is not None}

    def get_node_report(self) -> Any:
        """One row for each node, as the kind of frame that was fitted."""
        return self.report(self.get_all_nodes())

    def plot(self, **options: Any) -> tuple[Any, Any]:
        """The tree as matplotlib's figure and axes. `options` are those of `plot_tree`."""
        return NodeReporter(self).plot_tree(**options)

    def _fitted_html(self) -> str:
        return f"<pre>{escape(NodeReporter(self).print_tree())}</pre>"

    def report(self, nodes: Sequence[PanelTreeNode]) -> Any:
        numbers = dict.fromkeys(("Split_Threshold", "Split_Score", "P_Value"), pl.Float64)
        kinds = numbers | {"Split_Feature": pl.String, "Parent_ID": pl.Int64}
        table = pl.DataFrame([node.to_dict() for node in nodes], schema_overrides=kinds)
        return table if self.fitted_on_polars_ else table.to_pandas()

    def rows_to_score(
        self, X: Frame, y: Any, metrics: Sequence[str], time_col: Any, weights: Any = None
    ) -> LabeledRows:
        labeled = read_labeled_rows(X, y, self.columns_read, weights, time_col)
        if set(metrics) & set(CLASSIFICATION):
            check_two_class(labeled.label)
        return labeled

    def evaluate(
        self,
        X: Frame,
        y: Any,
        time_col: Any = None,
        metrics: Sequence[str] = ("r2", "rank_ic"),
        weights: Any = None,
    ) -> NodeEvalResult:
        """Score each node's own model, and its subtree, on the rows of X that reach it.

        `rank_ic` and `sharpe` are left out when X has no dates. `sharpe` is annualised if the
        criterion is `MeanVarianceCriterion`, and is otherwise for one period.
        """
        for metric in metrics:
            check_choice("metric", metric, _SCORES)
        labeled = self.rows_to_score(X, y, metrics, time_col, weights)
        metrics = tuple(m for m in metrics if m not in BY_DATE or labeled.period is not None)
        predicted = NodePredictions.of(self.root, self.feature_names_, labeled)
        scores = score_nodes(predicted, metrics, periods_per_year=self._periods_per_year)
        table = scores_table(self.get_all_nodes(), scores, metrics)
        return NodeEvalResult(like(table, X), scores, self.predict_leaves(X), metrics)

    def prune(self, ccp_alpha: float) -> Self:
        """In place, collapse each subtree whose scores sum to at most `ccp_alpha` a split."""
        check_number("ccp_alpha", ccp_alpha, 0)
        pruning.prune(self.root, ccp_alpha)
        return self

    def cost_complexity_pruning_path(self) -> dict[str, np.ndarray]:
        """`ccp_alphas`, `n_leaves` and `total_scores`, from the whole tree to its root."""
        return pruning.pruning_path(self.root)

    def tune_ccp_alpha(
        self,
        X_val: Frame,
        y_val: Any,
        metric: str = "r2",
        time_col: Any = None,
        weights: Any = None,
    ) -> tuple[float, Any]:
        """The alpha whose pruned tree predicts these rows best, and the score of every alpha."""
        check_choice("metric", metric, _SCORES)
        labeled = self.rows_to_score(X_val, y_val, [metric], time_col, weights)
        alpha, curve = pruning.tune_alpha(
            self.root, self.feature_names_, labeled, metric, periods_per_year=self._periods_per_year
        )
        return alpha, like(curve, X_val)
