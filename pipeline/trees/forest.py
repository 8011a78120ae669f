"""A forest of panel trees, each grown on a bootstrap of blocks of dates."""

from typing import Any, Self

import numpy as np
import psutil

from panelgrove.errors import InputError
from panelgrove.numerics.machine import memory
from panelgrove.numerics.parallel import single_threaded_blas, thread_map
from panelgrove.panel.frames import Frame
from panelgrove.study.trees import DEFAULTS
from panelgrove.trees.data.columns import frame_columns, require_dates
from panelgrove.trees.data.overlap import draw_dates, overlapping
from panelgrove.trees.data.regression_matrix import RegressionMatrix, chunks
from panelgrove.trees.ensemble import TREES_AT_ONCE, Ensemble, seeded_tree
from panelgrove.trees.leaves.logit import RidgeLogitClassifier, check_two_class
from panelgrove.trees.metrics import CLASSIFICATION, higher_is_better, summarise
from panelgrove.trees.nodes.routing import leaf_ids, route
from panelgrove.trees.parameters import check_choice, thread_count
from panelgrove.trees.search.max_t import estimate_horizon
from panelgrove.trees.search.node_fitter import predict_rows
from panelgrove.trees.tree import PanelTreeEngine

_REGIME_METRICS = ("train_r2", "auto", "oof_r2", "rank_ic", *CLASSIFICATION)
_KEPT_ROWS = 50_000
"""The leaves of the fitted rows are kept while their co-association matrix might fit in memory."""


class PanelForest(Ensemble):
    """Bagged panel trees, with a random subset of split variables at each node.

    Parameters
    ----------
    n_estimators
        How many trees.
    max_features
        How many split variables a node draws: a count, a share, "sqrt" or "log2". None is all.
    block_size
        The dates in a block of the bootstrap. Keep it well above `horizon`, or few dates are out of
        bag.
    base_params
        Parameters of `PanelTreeEngine` for every tree, which win over the forest's own. The trees
        grow unguarded unless it has a `significance`.
    n_jobs
        How many trees grow at once; -1 is one for every core. No result depends on it.
    random_state
        Seeds every random draw.
    verbose
        Each tree's `verbose`.
    regime_metric
        What ranks a tree's leaves for `regime_membership`. "train_r2" and "auto" are R², or the
        criterion's classification metric if it has one. "oof_r2" is R² out of bag. The others are
        "rank_ic", "precision", "f1", "auc" and "logloss".
    regime_aggregation
        The rows that `regime_metric` is measured on: "train" for the tree's own, "oof" for those
        out of bag.
    horizon
        How many periods a label spans. A date is out of bag if it is at least so far from every
        date drawn. None reads it from the residuals.

    Attributes
    ----------
    trees_
        The fitted trees.
    oob_score_
        The score of each date by the trees that saw neither it nor an overlapping label: R², or the
        criterion's classification metric with log-loss negated. None without such dates.
    horizon_
        The horizon that was given or read.

    Examples
    --------
    >>> forest = PanelForest(n_estimators=5, random_state=0, horizon=1).fit(X, y)
    >>> membership = forest.regime_membership(X)
    """

    def __init__(
        self,
        n_estimators: int = DEFAULTS.forest.n_estimators,
        max_features: str | float | None = DEFAULTS.forest.max_features,
        block_size: int = DEFAULTS.forest.block_size,
        base_params: dict[str, Any] | None = None,
        n_jobs: int = -1,
        random_state: int | None = None,
        verbose: int = 0,
        regime_metric: str = "train_r2",
        regime_aggregation: str = "train",
        horizon: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.block_size = block_size
        self.base_params = base_params
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.regime_metric = regime_metric
        self.regime_aggregation = regime_aggregation
        self.horizon = horizon

    def _note_frame(self, X: Frame) -> None:
        super()._note_frame(X)
        self.fitted_leaves_ = self.predict_leaves(X) if len(X) <= _KEPT_ROWS else None

    def fit_matrix(self, matrix: RegressionMatrix) -> Self:
        check_choice("regime_metric", self.regime_metric, _REGIME_METRICS)
        check_choice("regime_aggregation", self.regime_aggregation, ("train", "oof"))
        if self.regime_metric in CLASSIFICATION:
            check_two_class(matrix.labeled.label)
        period = require_dates(matrix.labeled.period, "A forest")
        params = self._tree_params(max_features=self.max_features, horizon=self.horizon)
        criterion = params.get("criterion")
        if criterion is not None and criterion.metric_key() in CLASSIFICATION:
            params.setdefault("predictor", RidgeLogitClassifier)
        with single_threaded_blas():
            self.horizon_ = params["horizon"] = params["horizon"] or estimate_horizon(matrix)
        template = PanelTreeEngine(**params)
        metric = template.fitter(matrix).criterion.metric_key()
        threshold_rule = template.threshold_rule(matrix)
        metric = metric if metric in CLASSIFICATION else "r2"
        size = len(period)

        def grow(rng: np.random.Generator) -> tuple[Any, ...]:
            drawn = draw_dates(period[-1] + 1, self.block_size, rng)
            rows = np.repeat(np.arange(size), drawn[period])
            # Blocks of dates that have no labels can be all that was drawn.
            rows = rows if len(rows) else np.arange(size)
            seen = np.zeros(len(drawn), dtype=bool)
            seen[period[rows]] = True
            tree = seeded_tree(params, rng).fit_matrix(matrix, rows, threshold_rule)
            unseen = np.flatnonzero(~overlapping(seen, self.horizon_)[period])
            return tree, unseen, *self._out_of_bag(tree, matrix, rows, unseen, metric)

        self.trees_, self.high_leaves_ = [], []
        total, votes = np.zeros(size), np.zeros(size)
        generators = self._generators()
        for some in chunks(len(generators), TREES_AT_ONCE):
            grown = thread_map(grow, generators[some], thread_count(self.n_jobs))
            for tree, unseen, prediction, high in grown:
                self.trees_.append(tree)
                self.high_leaves_.append(high)
                total += prediction
                votes[unseen] += 1
        rows = np.flatnonzero(votes)
        score = _score(matrix, metric, rows, total[rows] / votes[rows])
        self.oob_score_ = None if np.isnan(score) else score
        self.fitted_leaves_ = None
        return self

    def _out_of_bag(
        self,
        tree: PanelTreeEngine,
        matrix: RegressionMatrix,
        bag: np.ndarray,
        unseen: np.ndarray,
        own_metric: str,
    ) -> tuple[np.ndarray, list[int]]:
        """A tree's predictions (0 where a row was seen), and its high-predictability leaves."""
        metric = {"train_r2": own_metric, "auto": own_metric, "oof_r2": "r2"}.get(
            self.regime_metric, self.regime_metric
        )
        in_bag = self.regime_aggregation == "train" and self.regime_metric != "oof_r2"
        column, prediction = matrix.labeled.column, np.zeros(len(matrix.z))
        routes = route(tree.root, column, unseen)
        measured = metric in tree.root.metrics
        bag_routes = route(tree.root, column, bag) if in_bag and not measured else {}
        scores, skilled = {}, set()
        for leaf in tree.get_leaves():
            rows = routes[leaf.node_id]
            prediction[rows] = predict_rows(leaf.predictor, matrix, rows)
            score = _score(matrix, metric, rows, prediction[rows])
            if len(rows) and score > _no_skill(metric, matrix.label[rows]):
                skilled.add(leaf.node_id)
            if bag_routes:
                rows = bag_routes[leaf.node_id]
                score = _score(matrix, metric, rows, predict_rows(leaf.predictor, matrix, rows))
            elif in_bag:
                score = higher_is_better(metric, leaf.metrics[metric])
            if not np.isnan(score):
                scores[leaf.node_id] = score
        median = np.median(list(scores.values()) or [np.inf])
        return prediction, [
            leaf for leaf, score in scores.items() if score >= median and leaf in skilled
        ]

    def tree_weight(self) -> float:
        return 1 / len(self.trees)

    def predict_proba(self, X: Frame) -> np.ndarray:
        """The mean of the trees' probabilities of class 1. A regression raises `AttributeError`."""
        # A tree whose bootstrap drew one class only may hold a constant in place of a classifier.
        max(self.trees, key=lambda tree: tree.classifies).require_classifier()
        return self.predict(X)

    def predict_leaves(self, X: Frame) -> np.ndarray:
        """The id of each row's leaf in each tree, as (rows, trees)."""
        column = frame_columns(X, (name for tree in self.trees for name in tree.split_features))

        def leaves(tree: PanelTreeEngine) -> np.ndarray:
            routes = route(tree.root, column, np.arange(len(X)))
            return leaf_ids(tree.root, routes).astype(np.min_scalar_type(max(routes)))

        return np.stack(thread_map(leaves, self.trees, thread_count(self.n_jobs))).T

    def regime_membership(self, X: Frame) -> np.ndarray:
        """The share of trees that put each row in a high-predictability leaf.

        Such a leaf scores at least its tree's median leaf, and beats no skill out of bag.
        """
        pairs = zip(self.predict_leaves(X).T, self.high_leaves_, strict=True)
        return np.mean([np.isin(leaves, high) for leaves, high in pairs], axis=0)

    def coassociation_matrix(self, X: "Frame | None" = None) -> np.ndarray:
        """The share of trees in which two rows share a leaf. By default, the fitted rows."""
        trees = len(self.trees)
        if X is not None:
            _check_memory(len(X))
        leaves_by_tree = self.fitted_leaves_ if X is None else self.predict_leaves(X)
        if leaves_by_tree is None:
            raise InputError("This forest does not keep its fitted rows. Pass some rows as X.")
        _check_memory(len(leaves_by_tree))
        in_leaf = np.concatenate(
            [leaves[:, None] == np.unique(leaves) for leaves in leaves_by_tree.T],
            axis=1,
            dtype=np.float32,
        )
        matrix = np.empty((len(leaves_by_tree), len(leaves_by_tree)))

        def fill(rows: slice) -> None:
            np.divide(in_leaf[rows] @ in_leaf.T, trees, out=matrix[rows], dtype=np.float64)

        thread_map(fill, chunks(len(leaves_by_tree), 512), thread_count(self.n_jobs))
        return matrix


def _check_memory(rows: int) -> None:
    needed, free = 8 * rows**2, min(psutil.virtual_memory().available, memory())
    if needed > 0.8 * free:
        raise InputError(
            f"The co-association of {rows:,} rows needs {needed / 1e9:,.1f} GB, and "
            f"{free / 1e9:,.1f} GB is free. Pass fewer rows, such as one date's."
        )


def _score(
    matrix: RegressionMatrix, metric: str, rows: np.ndarray, prediction: np.ndarray
) -> float:
    """The metric of these rows' predictions, signed so that higher is better."""
    weights, period = matrix.labeled.weights[rows], np.asarray(matrix.labeled.period)[rows]
    return higher_is_better(
        metric, summarise([metric], matrix.label[rows], prediction, weights, period)[metric]
    )


def _no_skill(metric: str, label: np.ndarray) -> float:
    """The best `_score` of a prediction that is the same for every row."""
    if metric not in CLASSIFICATION:
        return 0.0
    if metric == "auc":
        return 0.5
    constant = np.full(len(label), label.mean() if metric == "logloss" else 1.0)
    score = summarise([metric], label, constant, np.ones(len(label)), None)[metric]
    return higher_is_better(metric, score)
