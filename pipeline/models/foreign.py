"""A scikit-learn style regressor as one of a study's models."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from panelgrove.errors import InputError
from panelgrove.models.preparation import PreparedFold
from panelgrove.study.classes import cause
from panelgrove.study.models import ClassModel
from panelgrove.trees.data.columns import Columns, stack_columns
from panelgrove.trees.leaves.base import predict_response, seeded


@dataclass(frozen=True)
class ForeignModel:
    """A fitted regressor, whose columns are `columns_read` in that order. It is never stored."""

    name: str
    regressor: Any
    columns_read: list[str]

    def predict_columns(self, column: Columns, n_rows: int) -> np.ndarray:
        x = stack_columns(column, self.columns_read)
        with _running(self.name, "predict"):
            prediction = predict_response(self.regressor, x)
        if not np.isfinite(prediction).all():
            raise InputError(
                f"The model '{self.name}' predicted missing or infinite values. Check its params."
            )
        return prediction


def fit_foreign(settings: ClassModel, prepared: PreparedFold) -> ForeignModel:
    """Fit on every feature that is not stopped, and on the market variables."""
    rows, inputs = prepared.rows_to_fit(prepared.training), prepared.split_variables
    seed, x = prepared.study.trees.seed, stack_columns(rows.column, inputs)
    regressor = seeded(settings.build(seed), seed)  # A pipeline's steps have seeds of their own.
    with _running(settings.name, f"be fitted in fold {prepared.data.fold.fold}"):
        regressor.fit(x, rows.label)
    return ForeignModel(settings.name, regressor, inputs)


@contextmanager
def _running(name: str, task: str) -> Iterator[None]:
    """Some regressors use OpenMP, and have no parameter for its threads."""
    try:
        with threadpool_limits(1, "openmp"):
            yield
    except Exception as error:
        raise InputError(
            f"The model '{name}' could not {task} ({cause(error)}). Check its class and params."
        ) from error
