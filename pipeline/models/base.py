"""What a model is, and what the built-in ones have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator

from panelgrove.errors import InputError
from panelgrove.evaluation.ic import rank_ic
from panelgrove.panel.frames import Frame, column, float_column, row_values
from panelgrove.panel.from_frame import cross_sections
from panelgrove.panel.panel import Panel
from panelgrove.trees.data.columns import Columns


@dataclass(frozen=True)
class Contributions:
    """A row's prediction is `intercept` plus its value in each array of `by_input`."""

    intercept: float | np.ndarray
    by_input: dict[str, np.ndarray]


class Model(Protocol):
    """Anything that is fitted on one panel and predicts another's rows.

    A model may also have `explain(panel)`, which gives `Contributions`; `tables(panel)`, which
    gives frames that describe it on a validation window; and `to_dict()`, which gives plain JSON.

    Example:
        >>> class Momentum:
        ...     def fit(self, panel):
        ...         return self
        ...     def predict(self, panel):
        ...         return panel.column("momentum")
    """

    def fit(self, panel: Panel) -> Any:
        """Learn from the panel's rows and labels."""

    def predict(self, panel: Panel) -> np.ndarray:
        """A score for each row, where higher means a higher return. The labels are blank."""


class PanelModel(BaseEstimator, ABC):
    """The base class of the built-in models. Once fitted, they also predict from a raw frame."""

    fills_: dict[str, float]
    """The training window's `Panel.fills`."""
    date = "timestamp"
    """The column of dates in a frame."""
    fewest_firms_ = 0
    """A frame that has a date with fewer firms is refused."""

    @abstractmethod
    def fit(self, panel: Panel) -> Self:
        """Learn from the panel's rows and labels."""

    @property
    @abstractmethod
    def inputs(self) -> list[str]:
        """The columns that `predict` reads."""

    @abstractmethod
    def _predict(self, panel: Panel) -> np.ndarray: ...

    def _explain(self, panel: Panel) -> Contributions | None:
        return None

    def predict(self, X: "Panel | Frame", date: str | None = None) -> np.ndarray:
        """Each row's score, for comparing the firms of one date.

        Args:
            X: A panel, or a Polars or pandas frame with raw values of the `inputs`. They are ranked
                within each date, so give all of a date's firms.
            date: A frame's column of dates.
        """
        panel, as_given = self._read(X, date)
        return self._predict(panel)[as_given]

    def explain(self, X: "Panel | Frame", date: str | None = None) -> Contributions | None:
        """Each input's part of what `predict` gives, or None if the model cannot say."""
        panel, as_given = self._read(X, date)
        if (parts := self._explain(panel)) is None:
            return None
        intercept = parts.intercept
        return Contributions(
            intercept[as_given] if isinstance(intercept, np.ndarray) else intercept,
            {name: part[as_given] for name, part in parts.by_input.items()},
        )

    def rules(self, panel: Panel) -> list[str] | None:
        """The rule of the group that each row falls in, for a model that forms groups."""
        return None

    def tables(self, panel: Panel) -> dict[str, pl.DataFrame]:
        """What the model has learnt, and how that did on a validation window with labels."""
        return {}

    def to_dict(self) -> dict[str, Any] | None:
        """The fitted model as plain JSON values, or None if it cannot be stored."""
        return None

    def score(self, X: "Panel | Frame", y: Any = None) -> float:
        """The mean IC of the predictions, which is what `cross_val_score` reports."""
        if isinstance(X, Panel):
            dates, label = X.rows["period"], X.rows["label"].to_numpy()
        else:
            dates = pl.Series(np.asarray(column(X, self.date, "X")))
            label = row_values(float_column(X, y, "X") if isinstance(y, str) else y, X, "y", "X")
        rows = pl.DataFrame({"date": dates, "score": self.predict(X), "label": label})
        ics = rank_ic(rows, features="score", label="label", date="date", min_obs=3)["ic"]
        return float(np.nanmean(ics.to_numpy()))

    def _columns(self, panel: Panel) -> Columns:
        """The panel's inputs as the training window's were prepared. Models share them."""
        key = "columns", *self.fills_.items()
        return panel.shared(key, lambda: cache(panel.with_fills(self.fills_).column))

    def _read(self, X: "Panel | Frame", date: str | None) -> tuple[Panel, np.ndarray | slice]:
        """A panel of `X`, and what puts its rows back in the order of `X`."""
        if not hasattr(self, "fills_"):
            raise InputError("The model is not fitted. Call fit first.")
        if isinstance(X, Panel):
            return X, slice(None)
        panel = cross_sections(X, date or self.date, self.inputs)
        require_firms(panel, self.fewest_firms_)
        return panel, np.argsort(panel.rows["position"].to_numpy())


def require_firms(panel: Panel, least: int) -> None:
    """Refuse a panel of which some date has too few firms to rank."""
    if (fewest := min(np.diff(panel.starts).tolist(), default=0)) < least:
        raise InputError(
            f"A date of the frame has {fewest} of the {least} firms that it needs. A score comes "
            "from a firm's ranks among the others, so give all of each date's firms."
        )
