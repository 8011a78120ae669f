"""The panel tree estimator: its parameters, and how they set up the growing."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame
from panelgrove.numerics.parallel import cores, single_threaded_blas
from panelgrove.trees.criteria import CriterionBase, R2DiffCriterion
from panelgrove.trees.design import Design, read_design
from panelgrove.trees.fitted import FittedTree
from panelgrove.trees.fitting import Fitter
from panelgrove.trees.growing import Grower
from panelgrove.trees.inputs import check_choice, check_number, need_dates
from panelgrove.trees.logit import check_two_class
from panelgrove.trees.noise import Flips, draw_flips, estimate_horizon
from panelgrove.trees.overlap import draw_dates, near
from panelgrove.trees.predictors import LinearPredictor, RidgeRegressor
from panelgrove.trees.search import FIT, HELD_OUT, PURGED, Search
from panelgrove.trees.thresholds import (
    MAX_THRESHOLDS,
    Cuts,
    FixedCuts,
    QuantileCuts,
    RandomCuts,
    read_levels,
)

_TABLE_BYTES = 64_000_000
"""A node keeps its Gram matrices for its children to subtract only while they are this small."""


def thread_count(n_jobs: int | None) -> int:
    """As in scikit-learn: -1 is every core, and -2 all but one."""
    n_jobs = 1 if n_jobs is None else n_jobs
    check_number("n_jobs", n_jobs, -1024, 1024, whole=True)
    return max(1, n_jobs if n_jobs >= 0 else cores() + 1 + n_jobs)


class PanelTreeEngine(FittedTree):
    """A tree that divides a panel by how predictable it is, with a model in each node.

    A node splits only where a candidate beats noise at p < `significance`; None grows unguarded.
    `horizon` is the number of periods that a label spans. Give it when you know it: None reads
    it from the residuals. docs/trees.md describes the other parameters.
    """

    def __init__(
        self,
        predictor: Any = RidgeRegressor,
        criterion: CriterionBase | None = None,
        split_thresholds: Sequence[float] | str | None = None,
        max_depth: int = 3,
        min_samples: int = 100,
        min_impurity_decrease: float = 0.0,
        adaptive_quantiles: Sequence[float] | None = None,
        honest: bool = False,
        honest_frac: float = 0.5,
        honest_refit_full: bool = True,
        random_state: int | None = None,
        fast_mode: bool = False,
        early_stopping_threshold: float | None = None,
        n_jobs: int = -1,
        verbose: int = 1,
        predictor_params: dict[str, Any] | None = None,
        keep_node_stats: bool = False,
        parallel_backend: str = "threads",
        max_features: str | float | None = None,
        splitter: str = "best",
        n_random_splits: int = 1,
        significance: float | None = 0.05,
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
    ) -> Self:
        """Grow the tree on the rows that have a label.

        `feature_names` are the regressors, and the split variables too unless `split_features`
        names others. `time_index` is a column's name or the dates, by default the `date` column.
        """
        design = read_design(X, y, feature_names, weights, time_index, split_features)
        self.fit_design(design, keep_rows=True)
        self.fitted_on_polars_ = isinstance(X, pl.DataFrame)
        return self

    def fit_design(
        self,
        design: Design,
        rows: np.ndarray | None = None,
        cuts: Cuts | None = None,
        keep_rows: bool = False,
    ) -> Self:
        """Grow on a prepared design. An ensemble passes its member's `rows`, and shares `cuts`."""
        self._check()
        fitter = self.fitter(design)
        rng = np.random.default_rng(self.random_state)
        guarded = self.significance is not None and self.max_depth > 0
        with single_threaded_blas():
            self.horizon_ = self.horizon or (
                estimate_horizon(design) if guarded or self.honest else 1
            )
            all_rows = np.arange(len(design.z)) if rows is None else rows
            cuts = cuts or (self.cuts(design) if self.max_depth else RandomCuts(design, 0))
            subset_size = self._subset_size(len(design.split_variables))
            table_bytes = 8 * cuts.count * len(design.split_variables) * design.z.shape[1] ** 2
            shares_sums = isinstance(cuts, FixedCuts) and subset_size == len(design.split_variables)
            search = Search(
                fitter=fitter,
                cuts=cuts,
                min_samples=self.min_samples,
                flips=self._flips(design) if guarded else None,
                significance=self.significance or 1.0,
                keeps_tables=shares_sums and table_bytes <= _TABLE_BYTES,
                threads=thread_count(self.n_jobs),
                uses_processes=self.parallel_backend == "processes",
            )
            self.root_ = Grower(
                search=search,
                max_depth=self.max_depth,
                min_score=self.min_impurity_decrease,
                subset_size=subset_size,
                good_enough=self.early_stopping_threshold if self.fast_mode else None,
                part=self._parts(design, all_rows, rng) if self.honest else None,
                refit_full=self.honest_refit_full,
                keep_rows=keep_rows,
                keep_stats=self.keep_node_stats,
                verbose=self.verbose,
                rng=rng,
            ).grow(all_rows)
        self.feature_names_, self.fitted_on_polars_ = list(design.regressors), True
        return self

    def fitter(self, design: Design) -> Fitter:
        """The predictor and the criterion, checked against each other and the design."""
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
            need_dates(design.sample.period, type(criterion).__name__)
        fitter = Fitter(design, predictor, criterion)
        if fitter.classifies:
            check_two_class(design.sample.label)
        return fitter

    def cuts(self, design: Design) -> Cuts:
        check_choice("splitter", self.splitter, ("best", "random"))
        if self.splitter == "random":
            check_number("n_random_splits", self.n_random_splits, 1, MAX_THRESHOLDS, whole=True)
            return RandomCuts(design, self.n_random_splits)
        if isinstance(self.split_thresholds, str):
            check_choice("split_thresholds", self.split_thresholds, ["adaptive"])
            given = (
                (0.25, 0.5, 0.75) if self.adaptive_quantiles is None else self.adaptive_quantiles
            )
            return QuantileCuts(design, read_levels("adaptive_quantiles", given))
        levels = (0.3, 0.5, 0.7) if self.split_thresholds is None else self.split_thresholds
        return FixedCuts(design, read_levels("split_thresholds", levels))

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

    def _subset_size(self, variables: int) -> int:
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

    def _flips(self, design: Design) -> Flips:
        remedy = ", or grow unguarded with significance=None"
        period = need_dates(design.sample.period, "The test against noise", remedy)
        significance, seed = self.significance or 1.0, self.random_state or 0
        return draw_flips(period[-1] + 1, self.horizon_, significance, seed)

    def _parts(self, design: Design, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Hold out whole dates, in blocks that are long beside the dates that are purged."""
        period = need_dates(design.sample.period, "An honest tree")
        dates, horizon = np.unique(period[rows]), self.horizon_
        block_size = 1 if horizon == 1 else max(1, min(8 * horizon, len(dates) // 4))
        held_out = np.zeros(period[-1] + 1, dtype=bool)
        held_out[dates] = draw_dates(len(dates), block_size, rng, self.honest_frac) > 0
        part = np.select([held_out, near(held_out, horizon)], [HELD_OUT, PURGED], FIT)
        if not (part[dates] == FIT).any():
            raise InputError(
                f"Of {len(dates)} dates, none is left to fit an honest tree on. "
                "Lower honest_frac, or use more dates."
            )
        return part.astype(np.uint8)[period]
