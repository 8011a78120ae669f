"""A user's own model: a scikit-learn style regressor, or a class that takes the panel."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from inspect import Parameter, signature
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from panelgrove.errors import InputError, cause
from panelgrove.models.base import Contributions, PanelModel
from panelgrove.models.training import training_rows
from panelgrove.panel.frames import to_polars
from panelgrove.panel.panel import Panel
from panelgrove.study.classes import make_repeatable
from panelgrove.study.models import FitLabel
from panelgrove.trees.data.columns import stack_columns
from panelgrove.trees.leaves.base import predict_response, seeded


def as_model(
    given: Any, name: str | None = None, fit_label: FitLabel = "blend", seed: int = 0
) -> PanelModel:
    """A built-in model as it is, and any other behind the same interface.

    A class takes the panel if its `fit` has one parameter, or a first one called `panel`.
    """
    if isinstance(given, PanelModel):
        return given
    if isinstance(given, type) or not all(hasattr(given, m) for m in ("fit", "predict")):
        raise InputError(f"{given!r} is no model. Give an instance that has fit and predict.")
    parameters: list[Parameter] = []
    with suppress(TypeError, ValueError):
        parameters = list(signature(given.fit).parameters.values())
    alone = len(parameters) == 1 and parameters[0].kind is not Parameter.VAR_POSITIONAL
    takes_panel = alone or [parameter.name for parameter in parameters[:1]] == ["panel"]
    kind = OwnModel if takes_panel else Regressor
    return kind(given, name or type(given).__name__, fit_label, seed)


class OwnModel(PanelModel):
    """A user's class with `fit(panel)` and `predict(panel)`, whose results are checked."""

    def __init__(self, model: Any, name: str, fit_label: FitLabel = "blend", seed: int = 0) -> None:
        self.model, self.name, self.fit_label, self.seed = model, name, fit_label, seed

    def fit(self, panel: Panel) -> Self:
        self.fills_, self.inputs_ = panel.fills, panel.inputs
        with self._running(f"be fitted on the dates to {panel.dates[-1]}"):
            self.model_ = make_repeatable(seeded(clone(self.model, safe=False), self.seed))
            self._fit(panel)
        return self

    @property
    def inputs(self) -> list[str]:
        return self.inputs_

    def _fit(self, panel: Panel) -> None:
        self.model_.fit(panel)

    def _scores(self, panel: Panel) -> Any:
        return self.model_.predict(panel)

    def _predict(self, panel: Panel) -> np.ndarray:
        with self._running("predict"):
            prediction = np.asarray(self._scores(panel), dtype=np.float64)
        if prediction.shape != (len(panel),):
            raise InputError(
                f"The model '{self.name}' predicted an array of shape {prediction.shape} for "
                f"{len(panel):,} rows. Return one number for each row, in the panel's order."
            )
        if not np.isfinite(prediction).all():
            raise InputError(
                f"The model '{self.name}' predicted missing or infinite values. Check its params."
            )
        return prediction

    def _explain(self, panel: Panel) -> Contributions | None:
        parts = self._optional("explain", panel)
        return Contributions(0.0, parts) if isinstance(parts, dict) else parts

    def tables(self, panel: Panel) -> dict[str, pl.DataFrame]:
        owner = f"A table of the model '{self.name}'"
        return {n: to_polars(t, owner) for n, t in (self._optional("tables", panel) or {}).items()}

    def to_dict(self) -> dict[str, Any] | None:
        state = self._optional("to_dict")
        return None if state is None else {"kind": "own", "state": state}

    def _optional(self, method: str, *arguments: Any) -> Any:
        with self._running(f"run its {method}"):
            return (
                getattr(self.model_, method)(*arguments) if hasattr(self.model_, method) else None
            )

    @contextmanager
    def _running(self, task: str) -> Iterator[None]:
        """Run the user's code on one thread, and report its failure as that of this `task`."""
        try:
            # Some models use OpenMP, and have no parameter for its threads.
            with threadpool_limits(1, "openmp"):
                yield
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The model '{self.name}' could not {task} ({cause(error)}). Check its class and "
                "params."
            ) from error


class Regressor(OwnModel):
    """A regressor with `fit(X, y)`, fitted on every input and the label that `fit_label` names."""

    def _fit(self, panel: Panel) -> None:
        rows = training_rows(panel, self.fit_label)
        self.model_.fit(stack_columns(rows.column, self.inputs_), rows.label)

    def _scores(self, panel: Panel) -> np.ndarray:
        return predict_response(self.model_, stack_columns(self._columns(panel), self.inputs_))

    def _optional(self, method: str, *arguments: Any) -> None:
        """A regressor's methods of these names mean other things."""
