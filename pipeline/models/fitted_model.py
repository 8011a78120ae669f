"""The one interface of a fitted model: it predicts, explains its predictions and saves as JSON."""

import json
from dataclasses import dataclass
from functools import cache

import numpy as np

from panelgrove.errors import InputError
from panelgrove.inputs.frames import Frame, column, float_column, key_codes
from panelgrove.models.contributions import Contributions, tree_contributions
from panelgrove.models.foreign import ForeignModel
from panelgrove.models.frontier import FrontierModel
from panelgrove.panel.ranking import date_starts
from panelgrove.trees.data.columns import Columns
from panelgrove.trees.preprocessing.cross_sections import CrossSections, model_inputs
from panelgrove.trees.serialization import Model, model_from_dict, model_to_dict

MIN_FIRMS = 5
"""Among fewer firms, a rank says more about their number than about the firm."""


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

    model: Model | FrontierModel | ForeignModel
    fills: dict[str, float]

    @property
    def inputs(self) -> list[str]:
        """The columns that `predict` reads."""
        return sorted(set(self.model.columns_read))

    def predict(self, frame: Frame, date: str = "timestamp") -> np.ndarray:
        """Each row's prediction, from raw inputs, which are ranked within each date.

        Args:
            frame: A Polars or pandas panel with the `inputs`, and all the firms of each date.
            date: Its column of dates.
        """
        return self.predict_columns(self._prepare(frame, date), len(frame))

    def explain(self, frame: Frame, date: str = "timestamp") -> Contributions | None:
        """Each input's part of what `predict` gives. None for a class that a study names.

        Args:
            frame: A Polars or pandas panel with the `inputs`, and all the firms of each date.
            date: Its column of dates.
        """
        return self.contributions(self._prepare(frame, date), len(frame))

    def predict_columns(self, column: Columns, n_rows: int) -> np.ndarray:
        """Predict from prepared inputs, such as those of `PreparedFold.columns`."""
        return self.model.predict_columns(cache(column), n_rows)

    def contributions(self, column: Columns, n_rows: int) -> Contributions | None:
        """Each prepared input's part of the predictions. None for a class that a study names."""
        if isinstance(self.model, ForeignModel):
            return None
        if isinstance(self.model, FrontierModel):
            return Contributions(0.0, self.model.contributions(cache(column), n_rows))
        return tree_contributions(self.model, cache(column), n_rows, self.fills)

    def to_json(self) -> str | None:
        """The definition that `load_fitted_model` reads. None for a class that a study names."""
        model = self.model
        if isinstance(model, ForeignModel):
            return None
        fills = {name: self.fills[name] for name in self.inputs if name in self.fills}
        inputs = {
            "ranked": [name for name in self.inputs if name not in fills],
            "date_level": fills,
        }
        data = model.to_dict() if isinstance(model, FrontierModel) else model_to_dict(model)
        return json.dumps(data | {"inputs": inputs}, allow_nan=False)

    def _prepare(self, frame: Frame, date: str) -> Columns:
        period, _ = key_codes(column(frame, date), f"'{date}'")
        order = np.argsort(period, kind="stable")
        raw = {name: float_column(frame, name)[order] for name in self.inputs}
        starts = date_starts(period[order])
        require_firms(starts, MIN_FIRMS)
        by_date = model_inputs(CrossSections(raw.__getitem__, starts), self.fills)
        as_given = np.argsort(order)
        return lambda name: by_date(name)[as_given]


def require_firms(starts: np.ndarray, least: int) -> None:
    """Refuse dates, which begin at `starts`, of which one has too few firms to rank."""
    if (fewest := min(np.diff(starts).tolist(), default=0)) < least:
        raise InputError(
            f"A date of the frame has {fewest} of the {least} firms that it needs. A score comes "
            "from a firm's ranks among the others, so give all of each date's firms."
        )


def load_fitted_model(definition: str) -> FittedModel:
    """The model that a `definition` describes. Loading runs no code from it.

    Args:
        definition: The JSON of one row of `fitted_models` or `live_models`.
    """
    try:
        data = json.loads(definition)
        fills = data["inputs"]["date_level"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError("This is not a model. Pass a definition from fitted_models.") from error
    load = FrontierModel.from_dict if data.get("kind") == "frontier" else model_from_dict
    return FittedModel(load(data), fills)
