"""A fold's fitted model together with the preparation of its inputs, as JSON."""

import json
from dataclasses import dataclass

import numpy as np

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame
from panelgrove.panel.ranking import date_levels, date_starts, rank_dates
from panelgrove.trees.inputs import floats, key_codes, series
from panelgrove.trees.preparing import spread_levels, unit_ranks
from panelgrove.trees.saving import Model, model_from_dict, model_to_dict


@dataclass(frozen=True)
class FittedModel:
    """`fills` has what stands for a missing value of each date-level input. Others are ranked."""

    model: Model
    fills: dict[str, float]

    @property
    def inputs(self) -> list[str]:
        """The columns that `predict` reads."""
        return sorted(set(self.model.columns_read))

    def predict(self, frame: Frame, date: str = "timestamp") -> np.ndarray:
        """Predict from raw inputs. Ranks are taken within `date`, so give all of a date's firms."""
        period, _ = key_codes(series(frame, date), f"'{date}'")
        order = np.argsort(period, kind="stable")
        starts, prepared = date_starts(period[order]), {}
        for name in self.inputs:
            raw = [floats(series(frame, name), f"Column '{name}'")[order]]
            if name in self.fills:
                prepared[name] = spread_levels(
                    date_levels(raw, starts)[0], self.fills[name], starts
                )
            else:
                prepared[name] = unit_ranks(rank_dates(raw, starts)[0], starts)
        predictions = np.empty(len(order))
        predictions[order] = self.model.expected(prepared.__getitem__, len(order))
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
