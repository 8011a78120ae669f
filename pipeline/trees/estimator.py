"""What a tree and an ensemble share as scikit-learn estimators: pipelines, `score`, display."""

from abc import ABC, abstractmethod
from html import escape
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score

from panelgrove.panel.frames import Frame, row_values
from panelgrove.trees.data.columns import Columns, frame_columns


class Prepared(NamedTuple):
    """What `DataHandler` gives. In a Pipeline, the next step takes all three as its X."""

    X: Any
    y: Any
    weights: Any


def features_of(X: "Frame | Prepared") -> Frame:
    return X.X if isinstance(X, Prepared) else X


def weights_of(X: "Frame | Prepared", given: Any) -> Any:
    return X.weights if given is None and isinstance(X, Prepared) else given


class TreeEstimator(RegressorMixin, BaseEstimator, ABC):
    """The base class of the tree, the forest and the boosted trees."""

    @property
    @abstractmethod
    def columns_read(self) -> list[str]:
        """The split variables and regressors that a prediction needs."""

    @abstractmethod
    def predict_columns(self, column: Columns, size: int) -> np.ndarray:
        """The expected label of `size` rows: for a classifier, the probability of class 1."""

    @abstractmethod
    def _fitted_html(self) -> str:
        """What a notebook shows of the fitted model."""

    def _expected(self, X: Frame) -> np.ndarray:
        frame = features_of(X)
        return self.predict_columns(frame_columns(frame, self.columns_read), len(frame))

    def score(self, X: Frame, y: Any, sample_weight: Any = None) -> float:
        """The R² of the expected label, over the rows that have a label."""
        frame = features_of(X)
        label = row_values(y, frame, "y", "X")
        known = ~np.isnan(label)
        if sample_weight is not None:
            sample_weight = row_values(sample_weight, frame, "sample_weight", "X")[known]
        return r2_score(label[known], self._expected(frame)[known], sample_weight=sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "root_") or hasattr(self, "trees_")

    def _repr_html_(self) -> str:
        fitted = self._fitted_html() if self.__sklearn_is_fitted__() else ""
        return f"<pre>{escape(repr(self))}</pre>{fitted}"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}
