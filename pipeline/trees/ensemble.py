"""What the forest and the boosted trees have in common."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from panelgrove.errors import InputError
from panelgrove.numerics.parallel import thread_map
from panelgrove.panel.frames import Frame
from panelgrove.trees.data.columns import Columns
from panelgrove.trees.data.regression_matrix import RegressionMatrix, chunks, read_matrix
from panelgrove.trees.estimator import TreeEstimator, features_of, weights_of
from panelgrove.trees.inspection.plots import draw_split_counts
from panelgrove.trees.parameters import check_number
from panelgrove.trees.tree import PanelTreeEngine

TREES_AT_ONCE = 16
"""So many trees' predictions are in memory together."""


class Ensemble(TreeEstimator):
    """A weighted sum of trees, which grow unguarded unless `base_params` has a `significance`."""

    n_estimators: int
    block_size: int
    base_params: dict[str, Any] | None
    random_state: int | None
    verbose: int
    trees_: list[PanelTreeEngine]

    @abstractmethod
    def fit_matrix(self, matrix: RegressionMatrix) -> Self: ...

    @abstractmethod
    def tree_weight(self) -> float:
        """What each tree's prediction counts for."""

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
        """The arguments are those of `PanelTreeEngine.fit`."""
        X, weights = features_of(X), weights_of(X, weights)
        matrix = read_matrix(X, y, feature_names, weights, time_index, split_features, entity_col)
        self.fit_matrix(matrix)._note_frame(X)
        return self

    def _note_frame(self, X: Frame) -> None:
        """Keep what later calls need to know of the frame that was fitted."""
        for tree in self.trees_:
            tree.fitted_on_polars_ = isinstance(X, pl.DataFrame)

    @property
    def trees(self) -> list[PanelTreeEngine]:
        check_is_fitted(self, "trees_")
        return self.trees_

    @property
    def columns_read(self) -> list[str]:
        return list(dict.fromkeys(name for tree in self.trees for name in tree.columns_read))

    def predict_columns(self, column: Columns, size: int) -> np.ndarray:
        total = np.zeros(size)
        for some in chunks(len(self.trees), TREES_AT_ONCE):
            total += sum(
                thread_map(lambda tree: tree.predict_columns(column, size), self.trees[some])
            )
        return total * self.tree_weight()

    def predict(self, X: Frame) -> np.ndarray:
        """Each row's expected label. For two classes, that is the probability of class 1."""
        return self._expected(X)

    def split_counts(self) -> dict[str, int]:
        """How often the trees split on each variable, from the most used."""
        names = sorted(name for tree in self.trees for name in tree.split_features)
        return dict(Counter(names).most_common())

    def plot(self, title: str = "Splits by variable") -> tuple[Any, Any]:
        """A bar chart of `split_counts`, as matplotlib's figure and axes."""
        return draw_split_counts(self.split_counts(), title)

    def _fitted_html(self) -> str:
        counts = self.split_counts().items()
        rows = "".join(f"<tr><td>{escape(str(name))}</td><td>{n}</td></tr>" for name, n in counts)
        return f"<table><tr><th>variable</th><th>splits</th></tr>{rows}</table>"

    def _tree_params(self, **own: Any) -> dict[str, Any]:
        """The parameters of a member: the ensemble's `own`, unless `base_params` has them."""
        check_number("n_estimators", self.n_estimators, 1, whole=True)
        check_number("block_size", self.block_size, 1, whole=True)
        given = self.base_params or {}
        if unknown := set(given) - set(PanelTreeEngine().get_params(deep=False)):
            raise InputError(
                f"base_params has {sorted(unknown)}. Use PanelTreeEngine's parameters."
            )
        return {"significance": None, "verbose": self.verbose, **own, **given}

    def _generators(self) -> list[np.random.Generator]:
        """One for each member, so that none depends on which others are grown, or when."""
        return np.random.default_rng(self.random_state).spawn(self.n_estimators)


def seeded_tree(params: dict[str, Any], rng: np.random.Generator) -> PanelTreeEngine:
    return PanelTreeEngine(**params).set_params(random_state=int(rng.integers(2**31)))
