"""Boosted panel trees: each is grown on what the trees before it left unexplained."""

from typing import Any, Self

import numpy as np

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import single_threaded_blas
from panelgrove.study.trees import DEFAULTS
from panelgrove.trees.criteria import CriterionBase
from panelgrove.trees.data.columns import require_dates
from panelgrove.trees.data.overlap import draw_dates
from panelgrove.trees.data.regression_matrix import RegressionMatrix
from panelgrove.trees.ensemble import Ensemble, seeded_tree
from panelgrove.trees.nodes.routing import route
from panelgrove.trees.parameters import check_number
from panelgrove.trees.search.node_fitter import predict_rows
from panelgrove.trees.tree import PanelTreeEngine


class BoostedPanelTree(Ensemble):
    """A sum of panel trees, each fitted to what the trees before it left unexplained.

    Parameters
    ----------
    n_estimators
        How many rounds, each of which adds a tree.
    learning_rate
        What each tree's prediction is multiplied by.
    max_depth
        The depth of each tree.
    subsample
        The share of the blocks of dates that each round draws, without replacement.
    block_size
        The dates in a block of `subsample`.
    criterion
        What scores a candidate split. None is `R2DiffCriterion()`. A classification criterion
        judges the prediction so far plus the new tree's, against the classes.
    base_params
        Parameters of `PanelTreeEngine` for every tree, which win over the ones above. The trees
        grow unguarded unless it has a `significance`. Their predictor must be a regressor.
    random_state
        Seeds every random draw.
    verbose
        Each tree's `verbose`.

    Attributes
    ----------
    trees_
        The fitted trees, in order.
    residual_norms_
        The length of the label, and then of the residual after each round.

    Examples
    --------
    >>> boosted = BoostedPanelTree(n_estimators=5, random_state=0).fit(X, y)
    >>> len(boosted.residual_norms_)
    6
    """

    def __init__(
        self,
        n_estimators: int = DEFAULTS.boost.n_estimators,
        learning_rate: float = DEFAULTS.boost.learning_rate,
        max_depth: int = DEFAULTS.boost.max_depth,
        subsample: float = DEFAULTS.boost.subsample,
        block_size: int = DEFAULTS.boost.block_size,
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

    def fit_matrix(self, matrix: RegressionMatrix) -> Self:
        check_number("learning_rate", self.learning_rate, 1e-6, 1)
        check_number("subsample", self.subsample, 1e-6, 1)
        params = self._tree_params(max_depth=self.max_depth, criterion=self.criterion)
        template = PanelTreeEngine(**params)
        if hasattr(template.fitter(matrix).predictor, "predict_proba"):
            raise InputError(
                "Boosting fits residuals, which are not classes. Use a regressor as the predictor."
            )
        threshold_rule, every_row = template.threshold_rule(matrix), np.arange(len(matrix.z))
        self.trees_ = []
        self.residual_norms_ = [float(np.linalg.norm(matrix.label))]
        try:
            with single_threaded_blas():
                for rng in self._generators():
                    tree = seeded_tree(params, rng).fit_matrix(
                        matrix, self._draw(matrix, rng), threshold_rule
                    )
                    routes = route(tree.root, matrix.labeled.column, every_row)
                    offset = matrix.offset.copy()
                    for leaf in tree.get_leaves():
                        rows = routes[leaf.node_id]
                        prediction = predict_rows(leaf.predictor, matrix, rows)
                        offset[rows] += self.learning_rate * prediction
                    matrix.set_offset(offset)
                    self.trees_.append(tree)
                    self.residual_norms_.append(float(np.linalg.norm(matrix.label)))
        finally:
            matrix.set_offset(np.zeros(len(every_row)))
        return self

    def _draw(self, matrix: RegressionMatrix, rng: np.random.Generator) -> np.ndarray:
        if self.subsample == 1:
            return np.arange(len(matrix.z))
        dates, date = np.unique(
            require_dates(matrix.labeled.period, "subsample"), return_inverse=True
        )
        return np.flatnonzero(draw_dates(len(dates), self.block_size, rng, self.subsample)[date])
