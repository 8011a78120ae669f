"""A forest of panel trees, each grown on a bootstrap of blocks of dates."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import psutil

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame
from panelgrove.numerics.parallel import single_threaded_blas, thread_map
from panelgrove.trees.design import Design, chunks
from panelgrove.trees.engine import PanelTreeEngine, thread_count
from panelgrove.trees.ensemble import TREES_AT_ONCE, Ensemble, member
from panelgrove.trees.fitting import predict_rows
from panelgrove.trees.inputs import check_choice, frame_columns, need_dates
from panelgrove.trees.logit import RidgeLogitClassifier, check_two_class
from panelgrove.trees.metrics import CLASSIFICATION, oriented, summarise
from panelgrove.trees.noise import estimate_horizon
from panelgrove.trees.overlap import draw_dates, near
from panelgrove.trees.routing import leaf_ids, route

_REGIME_METRICS = ("train_r2", "auto", "oof_r2", "rank_ic", *CLASSIFICATION)
_KEPT_ROWS = 50_000
"""The leaves of the fitted rows are kept while their co-association matrix might fit in memory."""


class PanelForest(Ensemble):
    """Bagged panel trees, with a random subset of split variables at each node.

    `oob_score_` scores each date by the trees that saw neither it nor an overlapping label: R²,
    or the criterion's classification metric with log-loss negated. It is None without such dates.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        max_features: str | float | None = "sqrt",
        block_size: int = 5,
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

    def fit_design(self, design: Design, members: slice = slice(None)) -> Self:
        """Grow the forest, or only some `members`, which `join` puts together with the others."""
        check_choice("regime_metric", self.regime_metric, _REGIME_METRICS)
        check_choice("regime_aggregation", self.regime_aggregation, ("train", "oof"))
        if self.regime_metric in CLASSIFICATION:
            check_two_class(design.sample.label)
        period = need_dates(design.sample.period, "A forest")
        params = self._tree_params(max_features=self.max_features, horizon=self.horizon)
        criterion = params.get("criterion")
        if criterion is not None and criterion.metric_key() in CLASSIFICATION:
            params.setdefault("predictor", RidgeLogitClassifier)
        with single_threaded_blas():
            self.horizon_ = params["horizon"] = params["horizon"] or estimate_horizon(design)
        template = PanelTreeEngine(**params)
        metric, cuts = template.fitter(design).criterion.metric_key(), template.cuts(design)
        metric = metric if metric in CLASSIFICATION else "r2"
        size = len(period)

        def grow(rng: np.random.Generator) -> tuple[Any, ...]:
            drawn = draw_dates(period[-1] + 1, self.block_size, rng)
            rows = np.repeat(np.arange(size), drawn[period])
            # Blocks of dates that have no labels can be all that was drawn.
            rows = rows if len(rows) else np.arange(size)
            seen = np.zeros(len(drawn), dtype=bool)
            seen[period[rows]] = True
            tree = member(params, rng).fit_design(design, rows, cuts)
            unseen = np.flatnonzero(~near(seen, self.horizon_)[period])
            return tree, unseen, *self._out_of_bag(tree, design, rows, unseen, metric)

        self.trees_, self.high_leaves_ = [], []
        total, votes = np.zeros(size), np.zeros(size)
        generators = self._generators()[members]
        for some in chunks(len(generators), TREES_AT_ONCE):
            grown = thread_map(grow, generators[some], thread_count(self.n_jobs))
            for tree, unseen, fit, high in grown:
                self.trees_.append(tree)
                self.high_leaves_.append(high)
                total += fit
                votes[unseen] += 1
        rows = np.flatnonzero(votes)
        score = _score(design, metric, rows, total[rows] / votes[rows])
        self.oob_score_ = None if np.isnan(score) else score
        self.fitted_leaves_ = None
        return self

    def join(self, others: Sequence["PanelForest"]) -> Self:
        """Take in the members of `others`. The out-of-bag score was for a part, so it goes."""
        for other in others:
            self.trees_ = self.trees_ + other.trees_
            self.high_leaves_ = self.high_leaves_ + other.high_leaves_
        self.oob_score_ = None
        return self

    def _out_of_bag(
        self,
        tree: PanelTreeEngine,
        design: Design,
        bag: np.ndarray,
        unseen: np.ndarray,
        own_metric: str,
    ) -> tuple[np.ndarray, list[int]]:
        """A tree's predictions (0 where a row was seen), and its high-predictability leaves."""
        metric = {"train_r2": own_metric, "auto": own_metric, "oof_r2": "r2"}.get(
            self.regime_metric, self.regime_metric
        )
        in_bag = self.regime_aggregation == "train" and self.regime_metric != "oof_r2"
        column, fit = design.sample.column, np.zeros(len(design.z))
        routes = route(tree.root, column, unseen)
        measured = metric in tree.root.metrics
        bag_routes = route(tree.root, column, bag) if in_bag and not measured else {}
        scores, skilled = {}, set()
        for leaf in tree.get_leaves():
            rows = routes[leaf.node_id]
            fit[rows] = predict_rows(leaf.predictor, design, rows)
            score = _score(design, metric, rows, fit[rows])
            if len(rows) and score > oriented(metric, _no_skill(metric, design.label[rows])):
                skilled.add(leaf.node_id)
            if bag_routes:
                rows = bag_routes[leaf.node_id]
                score = _score(design, metric, rows, predict_rows(leaf.predictor, design, rows))
            elif in_bag:
                score = oriented(metric, leaf.metrics[metric])
            if not np.isnan(score):
                scores[leaf.node_id] = score
        median = np.median(list(scores.values()) or [np.inf])
        return fit, [leaf for leaf, score in scores.items() if score >= median and leaf in skilled]

    def tree_weight(self) -> float:
        return 1 / len(self.trees)

    def predict_proba(self, X: Frame) -> np.ndarray:
        """The mean of the trees' probabilities of class 1."""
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
            _check_fits(len(X))
        table = self.fitted_leaves_ if X is None else self.predict_leaves(X)
        if table is None:
            raise InputError("This forest does not keep its fitted rows. Pass some rows as X.")
        _check_fits(len(table))
        in_leaf = np.concatenate(
            [leaves[:, None] == np.unique(leaves) for leaves in table.T], axis=1, dtype=np.float32
        )
        matrix = np.empty((len(table), len(table)))

        def fill(rows: slice) -> None:
            np.divide(in_leaf[rows] @ in_leaf.T, trees, out=matrix[rows], dtype=np.float64)

        thread_map(fill, chunks(len(table), 512), thread_count(self.n_jobs))
        return matrix


def _check_fits(rows: int) -> None:
    needed, free = 8 * rows**2, psutil.virtual_memory().available
    if needed > 0.8 * free:
        raise InputError(
            f"The co-association of {rows:,} rows needs {needed / 1e9:,.1f} GB, and "
            f"{free / 1e9:,.1f} GB is free. Pass fewer rows, such as one date's."
        )


def _score(design: Design, metric: str, rows: np.ndarray, fit: np.ndarray) -> float:
    """Higher is better."""
    weights, period = design.sample.weights[rows], np.asarray(design.sample.period)[rows]
    return oriented(metric, summarise([metric], design.label[rows], fit, weights, period)[metric])


def _no_skill(metric: str, label: np.ndarray) -> float:
    """The best score of a prediction that is the same for every row."""
    if metric not in CLASSIFICATION:
        return 0.0
    if metric == "auc":
        return 0.5
    constant = np.full(len(label), label.mean() if metric == "logloss" else 1.0)
    return summarise([metric], label, constant, np.ones(len(label)), None)[metric]
