"""A fold's fitted model together with the preparation of its inputs, as JSON."""

import json
from dataclasses import dataclass
from functools import cache

import numpy as np

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame, column, float_column, key_codes
from panelgrove.panel.ranking import date_starts
from panelgrove.trees.preprocessing.cross_sections import CrossSections, model_inputs
from panelgrove.trees.serialization import Model, model_from_dict, model_to_dict


@dataclass(frozen=True)
class FittedModel:
    """A fold's model, which predicts from raw features.

    Parameters
    ----------
    model
        The fitted estimator.
    fills
        What stands for a missing value of each date-level input. The other inputs are ranked.
    """

    model: Model
    fills: dict[str, float]

    @property
    def inputs(self) -> list[str]:
        """The columns that `predict` reads."""
        return sorted(set(self.model.columns_read))

    def predict(self, frame: Frame, date: str = "timestamp") -> np.ndarray:
        """Predict from raw inputs. Ranks are taken within `date`, so give all of a date's firms."""
        period, _ = key_codes(column(frame, date), f"'{date}'")
        order = np.argsort(period, kind="stable")
        raw = {name: float_column(frame, name)[order] for name in self.inputs}
        sections = CrossSections(raw.__getitem__, date_starts(period[order]))
        predictions = np.empty(len(order))
        inputs = cache(model_inputs(sections, self.fills))
        predictions[order] = self.model.predict_columns(inputs, len(order))
        return predictions

    def to_json(self) -> str:
        fills = {name: self.fills[name] for name in self.inputs if name in self.fills}
        inputs = {
            "ranked": [name for name in self.inputs if name not in fills],
            "date_level": fills,
        }
        return json.dumps(model_to_dict(self.model) | {"inputs": inputs}, allow_nan=False)


def load_fitted_model(definition: str) -> FittedModel:
    """The model that a `definition` of the `fitted_models` table describes."""
    try:
        data = json.loads(definition)
        fills = data["inputs"]["date_level"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("This is not a model. Pass a definition from fitted_models.") from error
    return FittedModel(model_from_dict(data), fills)
