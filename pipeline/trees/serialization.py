"""Fitted models as JSON. Loading one runs no code from the file."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from panelgrove.errors import InputError
from panelgrove.trees import criteria, leaves
from panelgrove.trees.boosting import BoostedPanelTree
from panelgrove.trees.forest import PanelForest
from panelgrove.trees.nodes.node import PanelTreeNode
from panelgrove.trees.tree import PanelTreeEngine

Model: TypeAlias = PanelTreeEngine | PanelForest | BoostedPanelTree

FORMAT_VERSION = 1
_CLASSES: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        PanelTreeEngine,
        PanelForest,
        BoostedPanelTree,
        PanelTreeNode,
        leaves.RidgeLogitClassifier,
        leaves.RidgeRegressor,
        leaves.VolWeightedRidgeRegressor,
        leaves.ElasticNetRegressor,
        leaves.PLSRegressor,
        *criteria.CriterionBase.__subclasses__(),
    )
}
_NOT_SAVED = ("elapsed_time", "feature_ranking", "sample_indices", "gram")


def model_to_dict(model: Model) -> dict[str, Any]:
    """A fitted model as plain data, without its training rows or timings.

    Example:
        >>> model_to_dict(PanelTreeEngine().fit(X, y))["format_version"]
        1
    """
    if not hasattr(model, "root_") and not hasattr(model, "trees_"):
        raise InputError("The model is not fitted. Call fit before saving it.")
    return {"format_version": FORMAT_VERSION, "model": _encode(model)}


def model_from_dict(data: dict[str, Any]) -> Model:
    """The fitted model that `model_to_dict` described.

    Example:
        >>> copy = model_from_dict(model_to_dict(PanelTreeEngine().fit(X, y)))
    """
    version = data.get("format_version") if isinstance(data, dict) else None
    if version != FORMAT_VERSION:
        raise InputError(
            f"The model's format version is {version}, and this panelgrove reads {FORMAT_VERSION}. "
            "Load it with the version that saved it, or fit it again."
        )
    try:
        return _decode(data["model"])
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"The saved model is damaged ({error!r}). Save it again.") from error


def save_model(model: Model, path: str | Path) -> None:
    """Write a fitted tree, forest or boosted model as JSON.

    Example:
        >>> save_model(PanelTreeEngine().fit(X, y), "tree.json")
    """
    Path(path).write_text(json.dumps(model_to_dict(model), allow_nan=False), encoding="utf-8")


def load_model(path: str | Path) -> Model:
    """The fitted model in a file that `save_model` wrote.

    Example:
        >>> save_model(PanelTreeEngine().fit(X, y), "tree.json")
        >>> predictions = load_model("tree.json").predict(X)
    """
    try:
        data = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} ({error}). Give a file from save_model.") from error
    return model_from_dict(data)


def _name(kind: type) -> str:
    if _CLASSES.get(kind.__name__) is not kind:
        raise InputError(
            f"{kind.__name__} is your own code or another library's, so it cannot be saved as "
            "JSON, and panelgrove pickles nothing. Use built-in predictors and criteria."
        )
    return kind.__name__


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_encode(item) for item in value]
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, dict):
        return {"dict": _encode_items(value)}
    if isinstance(value, type):
        return {"class": _name(value)}
    name = _name(type(value))
    if isinstance(value, PanelTreeNode):
        saved = [field.name for field in fields(value) if field.name not in _NOT_SAVED]
        params, fitted = {key: getattr(value, key) for key in saved}, {}
    else:
        params = value.get_params(deep=False)
        fitted = {key: item for key, item in vars(value).items() if key.endswith("_")}
        if "fitted_leaves_" in fitted:
            fitted["fitted_leaves_"] = None
    return {"object": name, "params": _encode_items(params), "state": _encode_items(fitted)}


def _encode_items(items: dict[str, Any]) -> dict[str, Any]:
    return {key: _encode(item) for key, item in items.items()}


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "float" in value:
        return float(value["float"])
    if "array" in value:
        return np.array(value["array"], dtype=float)
    if "dict" in value:
        return _decode_items(value["dict"])
    if "class" in value:
        return _CLASSES[value["class"]]
    made = _CLASSES[value["object"]](**_decode_items(value["params"]))
    vars(made).update(_decode_items(value["state"]))
    return made


def _decode_items(items: dict[str, Any]) -> dict[str, Any]:
    return {key: _decode(item) for key, item in items.items()}
