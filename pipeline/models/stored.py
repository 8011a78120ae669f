"""A fitted model as JSON, and back."""

import json
from typing import Any

from panelgrove.errors import InputError, cause
from panelgrove.models import blend
from panelgrove.models.base import PanelModel
from panelgrove.models.frontier import FrontierModel
from panelgrove.models.rank_boost import RankBoostModel
from panelgrove.models.trees import TreeModel
from panelgrove.trees.serialization import model_from_dict

MIN_FIRMS = 5
"""Among fewer firms, a rank says more about their number than about the firm."""


def definition_of(model: PanelModel, **more: Any) -> str | None:
    """What `load_fitted_model` reads, with `more` keys. None for a model that cannot be stored."""
    if (data := model.to_dict()) is None:
        return None
    fills = {name: model.fills_[name] for name in model.inputs if name in model.fills_}
    inputs = {"ranked": [name for name in model.inputs if name not in fills], "date_level": fills}
    try:
        return json.dumps(data | {"inputs": inputs} | more, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"A model's to_dict gave something that is not JSON ({cause(error)}). Return only "
            "dicts, lists, text and finite numbers."
        ) from error


def load_fitted_model(definition: str) -> PanelModel:
    """The model that a `definition` describes. Loading runs no code from it.

    Args:
        definition: The JSON of one row of `fitted_models` or `live_models`.

    Example:
        >>> model = load_fitted_model(fitted_models["definition"][0])  # doctest: +SKIP
        >>> scores = model.predict(frame)  # doctest: +SKIP
    """
    try:
        data = json.loads(definition)
        fills = data["inputs"]["date_level"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("This is not a model. Pass a definition from fitted_models.") from error
    model = _from_dict(data, fills)
    model.date, model.fewest_firms_ = PanelModel.date, MIN_FIRMS
    return model


def _from_dict(data: dict[str, Any], fills: dict[str, float]) -> PanelModel:
    kind = data.get("kind")
    if kind == "own":
        raise InputError(
            "This definition holds what a class of your own gave as its to_dict, and loading runs "
            "no code. Read its key `state` with json.loads, and rebuild the model yourself."
        )
    if kind == "blend":
        if data.get("format_version") != blend.FORMAT_VERSION:
            raise InputError("This blend was written by a later panelgrove. Upgrade to use it.")
        members = [_from_dict(member, fills) for member in data["members"]]
        return blend.Blend(members, data["weights"], prefit=True).of_fitted(members)
    if kind == "frontier":
        model: PanelModel = FrontierModel.from_dict(data)
    elif kind == "rank_boost":
        model = RankBoostModel.from_dict(data)
    else:
        model = TreeModel.of_fitted(model_from_dict(data))
    model.fills_ = fills
    return model
