"""Boosted panel trees: each is grown on what the trees before it left unexplained."""

from typing import Any, Self

import numpy as np

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import single_threaded_blas
from panelgrove.trees.criteria import CriterionBase
from panelgrove.trees.design import Design
from panelgrove.trees.engine import PanelTreeEngine
from panelgrove.trees.ensemble import Ensemble, member
from panelgrove.trees.fitting import predict_rows
from panelgrove.trees.inputs import check_number, need_dates
from panelgrove.trees.overlap import draw_dates
from panelgrove.trees.routing import route


class BoostedPanelTree(Ensemble):
    """Predicts `learning_rate` times the sum of its trees.

    `residual_norms_` is the length of the residual after each round. A classification criterion
    judges the prediction so far plus the new tree's, against the classes.
    """

    def __init__(
        self,
        n_estimators: int = 50,
        learning_rate: float = 0.1,
        max_depth: int = 2,
        subsample: float = 1.0,
        block_size: int = 5,
        criterion: CriterionBase | None = None,
        base_params: dict[str, Any] | None = None,
        random_state: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.subsample = subsample
        self.block_size = block_size
        self.criterion = criterion
        self.base_params = base_params
        self.random_state = random_state
        self.verbose = verbose

    def tree_weight(self) -> float:
        return self.learning_rate

    def fit_design(self, design: Design) -> Self:
        check_number("learning_rate", self.learning_rate, 1e-6, 1)
        check_number("subsample", self.subsample, 1e-6, 1)
        params = self._tree_params(max_depth=self.max_depth, criterion=self.criterion)
        template = PanelTreeEngine(**params)
        if hasattr(template.fitter(design).predictor, "predict_proba"):
            raise InputError(
                "Boosting fits residuals, which are not classes. Use a regressor as the predictor."
            )
        cuts, every_row = template.cuts(design), np.arange(len(design.z))
        self.trees_, self.residual_norms_ = [], []
        try:
            with single_threaded_blas():
                for rng in self._generators():
                    tree = member(params, rng).fit_design(design, self._draw(design, rng), cuts)
                    routes = route(tree.root, design.sample.column, every_row)
                    offset = design.offset.copy()
                    for leaf in tree.get_leaves():
                        rows = routes[leaf.node_id]
                        fit = predict_rows(leaf.predictor, design, rows)
                        offset[rows] += self.learning_rate * fit
                    design.set_offset(offset)
                    self.trees_.append(tree)
                    self.residual_norms_.append(float(np.linalg.norm(design.label)))
        finally:
            design.set_offset(np.zeros(len(every_row)))
        return self

    def _draw(self, design: Design, rng: np.random.Generator) -> np.ndarray:
        if self.subsample == 1:
            return np.arange(len(design.z))
        dates, date = np.unique(need_dates(design.sample.period, "subsample"), return_inverse=True)
        return np.flatnonzero(draw_dates(len(dates), self.block_size, rng, self.subsample)[date])
