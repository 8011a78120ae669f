"""Fitting a predictor that is not built in: a user's own, or one in scikit-learn's style."""

from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from panelgrove.errors import InputError
from panelgrove.trees.leaves.base import PredictorBase


def weight_argument(predictor: Any, weights: np.ndarray) -> str | None:
    """The name under which `predictor.fit` takes weights, or None if it need not be given any."""
    if isinstance(predictor, PredictorBase) or has_fit_parameter(predictor, "weights"):
        return "weights"
    if (weights == 1).all():
        return None
    if isinstance(predictor, Pipeline):
        name, last = predictor.steps[-1]
        return f"{name}__{weight_argument(last, weights)}"
    if not has_fit_parameter(predictor, "sample_weight"):
        raise InputError(
            f"The predictor {type(predictor).__name__} takes no sample_weight. "
            "Leave out weights, or use a predictor that takes them."
        )
    return "sample_weight"


def seeded(predictor: Any, seed: int | None) -> Any:
    """A copy of `predictor` in which `seed` is every `random_state` that was left unset."""
    if seed is None or not hasattr(predictor, "set_params"):
        return predictor
    unset = [
        name
        for name, value in predictor.get_params().items()
        if name.rpartition("__")[-1] == "random_state" and value is None
    ]
    return deepcopy(predictor).set_params(**dict.fromkeys(unset, seed)) if unset else predictor


def fit_copy(
    predictor: Any, x: np.ndarray, y: np.ndarray, weights: np.ndarray, argument: str | None
) -> Any:
    """`argument` is from `weight_argument`."""
    if hasattr(predictor, "predict_proba") and argument != "weights" and np.ptp(y) == 0:
        # scikit-learn's classifiers refuse one class, or do not say which one they saw.
        return DummyRegressor().fit(x, y)
    model = deepcopy(predictor)
    model.fit(x, y, **({argument: weights} if argument else {}))
    return model
