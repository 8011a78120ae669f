"""A node's metrics, for predictions from anywhere."""

from typing import Any

import numpy as np

from panelgrove.errors import InputError
from panelgrove.inputs.frames import as_floats
from panelgrove.trees.leaves.logit import check_two_class
from panelgrove.trees.metrics import summarise
from panelgrove.trees.parameters import check_number


def evaluate_regression(y_true: Any, y_pred: Any, weights: Any = None) -> dict[str, float]:
    """The weighted `r2` and `mse` of predictions, and `n_samples`. No rows score NaN."""
    label, prediction = _read(y_true=y_true, y_pred=y_pred)
    weights = np.ones(len(label)) if weights is None else _read(y_true=label, weights=weights)[1]
    if len(label) and (weights.min() < 0 or weights.max() == 0):
        raise InputError("weights are negative, or all zero. Give some rows a positive weight.")
    return summarise(("r2", "mse"), label, prediction, weights, None) | {"n_samples": len(label)}


def evaluate_classification(y_true: Any, y_proba: Any, threshold: float = 0.5) -> dict[str, float]:
    """`precision` and `f1` at `threshold`, `auc`, `logloss` and `n_samples`.

    `y_proba` is the probability of class 1. With one class only, `auc` is NaN.
    """
    label, probability = _read(y_true=y_true, y_proba=y_proba)
    check_two_class(label)
    check_number("threshold", threshold, 0, 1)
    called, weights = (probability >= threshold).astype(float), np.ones(len(label))
    return (
        summarise(("precision", "f1"), label, called, weights, None)
        | summarise(("auc", "logloss"), label, probability, weights, None)
        | {"n_samples": len(label)}
    )


def _read(**given: Any) -> list[np.ndarray]:
    first, second = arrays = [as_floats(values, name) for name, values in given.items()]
    names = " and ".join(given)
    if first.ndim != 1 or first.shape != second.shape:
        raise InputError(f"{names} do not align. Give one value of each for every row.")
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        raise InputError(f"{names} must be finite. Drop the rows that are missing or infinite.")
    return arrays
