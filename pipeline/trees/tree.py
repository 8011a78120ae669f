"""The panel tree estimator: its parameters, and how they set up the growing."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import single_threaded_blas
from panelgrove.panel.frames import Frame
from panelgrove.study.trees import DEFAULT_THRESHOLDS, DEFAULTS
from panelgrove.trees.criteria import CriterionBase, R2DiffCriterion
from panelgrove.trees.data.columns import require_dates
from panelgrove.trees.data.overlap import draw_dates, overlapping
from panelgrove.trees.data.regression_matrix import RegressionMatrix, read_matrix
from panelgrove.trees.estimator import features_of, weights_of
from panelgrove.trees.fitted_tree import FittedTree
from panelgrove.trees.leaves.base import LinearPredictor, seeded
from panelgrove.trees.leaves.linear import RidgeRegressor
from panelgrove.trees.leaves.logit import check_two_class
from panelgrove.trees.parameters import check_choice, check_number, thread_count
from panelgrove.trees.search.candidates import FIT, HELD_OUT, PURGED, SplitSearch
from panelgrove.trees.search.growing import Grower
from panelgrove.trees.search.max_t import MaxT, estimate_horizon
from panelgrove.trees.search.node_fitter import NodeFitter
from panelgrove.trees.search.thresholds import (
    MAX_THRESHOLDS,
    FixedThresholds,
    QuantileThresholds,
    RandomThresholds,
    ThresholdRule,
    read_thresholds,
)

_KEPT_GRAM_BYTES = 64_000_000
"""A node keeps its Gram matrices for its children to subtract only while they are this small."""


class PanelTreeEngine(FittedTree):
    """A tree that divides a panel by how predictable it is, with a model in each node.

    A row goes left when its value is below the threshold. Of the candidates that pass the max-T
    test against noise, the criterion chooses one.

    Parameters
    ----------
    predictor
        The model that each node fits a copy of: an instance, or a class. It may be built in, your
        own, or any estimator in scikit-learn's style.
    criterion
        What scores a candidate split. None is `R2DiffCriterion()`.
    split_thresholds
        The values at which a variable may be split, or "adaptive" for each node's own quantiles.
        None is 0.3, 0.5 and 0.7. For a date-level variable outside [0, 1], values within [0, 1] are
        read as quantiles of its dates.
    max_depth
        The most splits from the root to a leaf. 0 fits one model to all the rows.
    min_samples
        The fewest rows in a child.
    min_impurity_decrease
        The least score of a split.
    adaptive_quantiles
        The quantiles of "adaptive". None is the three quartiles.
    honest
        Whether to fit the children on some dates and score them on the others. Dates whose labels
        overlap a held-out date's are used for neither.
    honest_frac
        The share of dates that an honest tree holds out.
    honest_refit_full
        Whether an honest tree then refits each node on all its rows.
    random_state
        Seeds every random draw. The max-T test is repeatable without it.
    fast_mode
        Whether to try the better half of the parent's variables first. It needs
        `early_stopping_threshold`, and saves time only where `significance` is None.
    early_stopping_threshold
        In `fast_mode`, the score at which the other variables are passed over.
    n_jobs
        How many threads or processes search a node; -1 is every core. No result depends on it.
    verbose
        1 logs each split to the `panelgrove.trees` logger, 2 each candidate too, and 0 nothing.
    predictor_params
        The arguments of `predictor`, where that is a class.
    keep_node_stats
        Whether each node keeps its Gram matrix, as `node.gram`.
    parallel_backend
        "threads", or "processes" for a predictor written in pure Python.
    max_features
        How many split variables a node draws: a count, a share, "sqrt" or "log2". None is all.
    splitter
        "best" tries `split_thresholds`. "random" draws thresholds between the node's extremes.
    n_random_splits
        How many thresholds "random" draws for each variable.
    significance
        A split needs a p-value in the max-T test below this times its node's share of the rows.
        The test needs dates. None grows the tree unguarded.
    horizon
        How many periods a label spans, so that overlapping labels are kept apart. Give it when you
        know it: None reads it from the residuals.

    Attributes
    ----------
    root_
        The root `PanelTreeNode`.
    feature_names_
        The regressors, in the order of each node's slopes.
    horizon_
        The horizon that was given or read.

    Examples
    --------
    >>> tree = PanelTreeEngine(criterion=LossReductionCriterion(), max_depth=1, horizon=1)
    >>> tree.fit(X, y).split_features
    ['market_cap']
    >>> figure, axes = tree.plot()
    """

    def __init__(
        self,
        predictor: Any = RidgeRegressor,
        criterion: CriterionBase | None = None,
        split_thresholds: Sequence[float] | str | None = None,
        max_depth: int = DEFAULTS.max_depth,
        min_samples: int = DEFAULTS.min_samples,
        min_impurity_decrease: float = DEFAULTS.min_score,
        adaptive_quantiles: Sequence[float] | None = None,
        honest: bool = DEFAULTS.honest,
        honest_frac: float = DEFAULTS.honest_frac,
        honest_refit_full: bool = DEFAULTS.honest_refit_full,
        random_state: int | None = None,
        fast_mode: bool = False,
        early_stopping_threshold: float | None = DEFAULTS.early_stopping,
        n_jobs: int = -1,
        verbose: int = 1,
        predictor_params: dict[str, Any] | None = None,
        keep_node_stats: bool = False,
        parallel_backend: str = "threads",
        max_features: str | float | None = DEFAULTS.max_features,
        splitter: str = "best",
        n_random_splits: int = DEFAULTS.n_random_splits,
        significance: float | None = DEFAULTS.significance,
        horizon: int | None = None,
    ) -> None:
        self.predictor = predictor
        self.criterion = criterion
        self.split_thresholds = split_thresholds
        self.max_depth = max_depth
        self.min_samples = min_samples
        self.min_impurity_decrease = min_impurity_decrease
        self.adaptive_quantiles = adaptive_quantiles
        self.honest = honest
        self.honest_frac = honest_frac
        self.honest_refit_full = honest_refit_full
        self.random_state = random_state
        self.fast_mode = fast_mode
        self.early_stopping_threshold = early_stopping_threshold
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.predictor_params = predictor_params
        self.keep_node_stats = keep_node_stats
        self.parallel_backend = parallel_backend
        self.max_features = max_features
        self.splitter = splitter
        self.n_random_splits = n_random_splits
        self.significance = significance
        self.horizon = horizon

    def fit(
        self,
        X: Frame,
        y: Any,
        feature_names: Sequence[str] | None = None,
        weights: Any = None,
        time_index: Any = None,
        split_features: Sequence[str] | None = None,
        entity_col: str | None = None,
    ) -> Self:
        """Grow the tree on the rows that have a label.

        `feature_names` are the regressors, and the split variables too unless `split_features`
        names others. `time_index` is a column's name or the dates, by default the `date` column.
        `entity_col` names the firms' column, by default `asset_id`. Without firms, the test against
        noise cannot allow for their fixed effects.
        """
        X, weights = features_of(X), weights_of(X, weights)
        matrix = read_matrix(X, y, feature_names, weights, time_index, split_features, entity_col)
        self.fit_matrix(matrix, keep_rows=True)
        self.fitted_on_polars_ = isinstance(X, pl.DataFrame)
        return self

    def fit_matrix(
        self,
        matrix: RegressionMatrix,
        rows: np.ndarray | None = None,
        threshold_rule: ThresholdRule | None = None,
        keep_rows: bool = False,
    ) -> Self:
        """Grow on a regression matrix. An ensemble gives its trees `rows`, and one shared rule."""
        self._check()
        fitter = self.fitter(matrix)
        rng = np.random.default_rng(self.random_state)
        guarded = self.significance is not None and self.max_depth > 0
        with single_threaded_blas():
            self.horizon_ = self.horizon or (
                estimate_horizon(matrix) if guarded or self.honest else 1
            )
            all_rows = np.arange(len(matrix.z)) if rows is None else rows
            rule = threshold_rule or (
                self.threshold_rule(matrix) if self.max_depth else RandomThresholds(matrix, 0)
            )
            variables = len(matrix.split_variables)
            subset_size = self.subset_size(variables)
            gram_bytes = 8 * rule.count * variables * matrix.z.shape[1] ** 2
            shares_sums = isinstance(rule, FixedThresholds) and subset_size == variables
            search = SplitSearch(
                fitter=fitter,
                threshold_rule=rule,
                min_samples=self.min_samples,
                test=self._test(matrix, len(all_rows)) if guarded else None,
                keeps_grams=shares_sums and not guarded and gram_bytes <= _KEPT_GRAM_BYTES,
                threads=thread_count(self.n_jobs),
                uses_processes=self.parallel_backend == "processes",
            )
            self.root_ = Grower(
                search=search,
                max_depth=self.max_depth,
                min_score=self.min_impurity_decrease,
                subset_size=subset_size,
                early_stopping_score=self.early_stopping_threshold if self.fast_mode else None,
                roles=self._honest_roles(matrix, all_rows, rng) if self.honest else None,
                refit_full=self.honest_refit_full,
                keep_rows=keep_rows,
                keep_stats=self.keep_node_stats,
                verbose=self.verbose,
                rng=rng,
            ).grow(all_rows)
        self.feature_names_, self.fitted_on_polars_ = list(matrix.regressors), True
        return self

    def fitter(self, matrix: RegressionMatrix) -> NodeFitter:
        """The predictor and the criterion, checked against each other and the rows."""
        predictor, criterion = self.predictor, self.criterion or R2DiffCriterion()
        if isinstance(predictor, type):
            predictor = predictor(**(self.predictor_params or {}))
        if not (hasattr(predictor, "fit") and hasattr(predictor, "predict")):
            raise InputError(f"predictor is {predictor!r}. Give one such as RidgeRegressor().")
        if not isinstance(criterion, CriterionBase):
            raise InputError(f"criterion is {criterion!r}. Give one such as R2DiffCriterion().")
        if isinstance(predictor, LinearPredictor):
            predictor.check()
        criterion.check()
        if {"rank_ics", "portfolio"} & set(criterion.needs()):
            require_dates(matrix.labeled.period, type(criterion).__name__)
        fitter = NodeFitter(matrix, seeded(predictor, self.random_state), criterion)
        if fitter.classifies:
            check_two_class(matrix.labeled.label)
        return fitter

    def threshold_rule(self, matrix: RegressionMatrix) -> ThresholdRule:
        check_choice("splitter", self.splitter, ("best", "random"))
        if self.splitter == "random":
            check_number("n_random_splits", self.n_random_splits, 1, MAX_THRESHOLDS, whole=True)
            return RandomThresholds(matrix, self.n_random_splits)
        if isinstance(self.split_thresholds, str):
            check_choice("split_thresholds", self.split_thresholds, ["adaptive"])
            given = (
                DEFAULTS.adaptive_quantiles
                if self.adaptive_quantiles is None
                else self.adaptive_quantiles
            )
            return QuantileThresholds(matrix, read_thresholds("adaptive_quantiles", given))
        thresholds = DEFAULT_THRESHOLDS if self.split_thresholds is None else self.split_thresholds
        return FixedThresholds(matrix, read_thresholds("split_thresholds", thresholds))

    def _check(self) -> None:
        check_number("max_depth", self.max_depth, 0, 100, whole=True)
        check_number("min_samples", self.min_samples, 1, whole=True)
        check_number("min_impurity_decrease", self.min_impurity_decrease, 0)
        check_number("honest_frac", self.honest_frac, 0.01, 0.99)
        check_choice("parallel_backend", self.parallel_backend, ("threads", "processes"))
        if self.significance is not None:
            check_number("significance", self.significance, 1e-4, 1)
        if self.horizon is not None:
            check_number("horizon", self.horizon, 1, whole=True)
        if self.early_stopping_threshold is not None:
            check_number("early_stopping_threshold", self.early_stopping_threshold, 0)

    def subset_size(self, variables: int) -> int:
        """How many of so many split variables a node tries."""
        wanted = self.max_features
        if wanted is None:
            return variables
        if isinstance(wanted, str):
            check_choice("max_features", wanted, ("sqrt", "log2"))
            wanted = math.sqrt(variables) if wanted == "sqrt" else math.log2(variables)
        elif isinstance(wanted, float):
            check_number("max_features", wanted, 1e-9, 1)
            wanted *= variables
        else:
            check_number("max_features", wanted, 1, whole=True)
        return min(variables, max(1, int(wanted)))

    def _test(self, matrix: RegressionMatrix, rows: int) -> MaxT:
        remedy = ", or grow unguarded with significance=None"
        require_dates(matrix.labeled.period, "The max-T test against noise", remedy)
        significance, seed = self.significance or 1.0, self.random_state or 0
        return MaxT(matrix, rows, self.horizon_, significance, seed)

    def _honest_roles(
        self, matrix: RegressionMatrix, rows: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Hold out whole dates, in blocks that are long beside the dates that are purged."""
        period = require_dates(matrix.labeled.period, "An honest tree")
        dates, horizon = np.unique(period[rows]), self.horizon_
        block_size = 1 if horizon == 1 else max(1, min(8 * horizon, len(dates) // 4))
        held_out = np.zeros(period[-1] + 1, dtype=bool)
        held_out[dates] = draw_dates(len(dates), block_size, rng, self.honest_frac) > 0
        roles = np.select([held_out, overlapping(held_out, horizon)], [HELD_OUT, PURGED], FIT)
        if not (roles[dates] == FIT).any():
            raise InputError(
                f"Of {len(dates)} dates, none is left to fit an honest tree on. "
                "Lower honest_frac, or use more dates."
            )
        return roles.astype(np.uint8)[period]
