"""A blend of other models, which is a model too."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import clone

from panelgrove.errors import InputError
from panelgrove.models.base import Contributions, PanelModel
from panelgrove.models.own import as_model
from panelgrove.panel.panel import Panel

FORMAT_VERSION = 1


class Blend(PanelModel):
    """The weighted mean of several models' scores, each standardised within its date.

    A member that has no score for a firm counts as neutral there.

    Args:
        models: The members: built-in models, your own, or scikit-learn style regressors.
        weights: One for each member, above zero. By default they are equal.
        prefit: Whether the members are fitted already, so that `fit` leaves them as they are.

    Example:
        >>> import panelgrove as pg
        >>> model = pg.Blend([pg.FrontierModel(), pg.RidgeModel()], weights=[2, 1])
    """

    def __init__(
        self, models: Sequence[Any], weights: Sequence[float] | None = None, prefit: bool = False
    ) -> None:
        self.models, self.weights, self.prefit = models, weights, prefit

    def fit(self, panel: Panel, y: None = None) -> Self:
        members = [as_model(model) for model in self.models]
        return self.of_fitted(members if self.prefit else [clone(m).fit(panel) for m in members])

    def of_fitted(self, members: list[PanelModel]) -> Self:
        """Take these fitted members."""
        weights = np.ones(len(members)) if self.weights is None else np.array(self.weights, float)
        if not members or weights.shape != (len(members),) or not (weights > 0).all():
            raise InputError("Give a blend some models, and one weight above zero for each.")
        if not all(hasattr(member, "fills_") for member in members):
            raise InputError(
                "With prefit, each member must be a built-in model that is fitted, and the copies "
                "that walk_forward makes are not. Leave prefit out, and the blend fits them."
            )
        self.members_, self.shares_ = members, weights / weights.sum()
        self.fills_ = {name: fill for member in members for name, fill in member.fills_.items()}
        return self

    @property
    def inputs(self) -> list[str]:
        return sorted({name for member in self.members_ for name in member.inputs})

    def _predict(self, panel: Panel) -> np.ndarray:
        scores = np.array([member.predict(panel) for member in self.members_])
        centres, scales = self._standardisation(panel, scores)
        total = np.nansum((scores - centres) * scales, axis=0)
        return np.where(np.isnan(scores).all(axis=0), np.nan, total)

    def _explain(self, panel: Panel) -> Contributions | None:
        explained = [parts for m in self.members_ if (parts := m.explain(panel)) is not None]
        if len(explained) < len(self.members_):
            return None
        scores = np.array([member.predict(panel) for member in self.members_])
        intercept, by_input = np.zeros(len(panel)), dict[str, np.ndarray]()
        for parts, centre, scale in zip(
            explained, *self._standardisation(panel, scores), strict=True
        ):
            intercept += (parts.intercept - centre) * scale
            for name, part in parts.by_input.items():
                by_input[name] = by_input.get(name, 0) + part * scale
        return Contributions(intercept, dict(sorted(by_input.items())))

    def _standardisation(self, panel: Panel, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(members, rows): each date's mean score, and the member's share over its deviation."""
        table, each = pl.DataFrame(scores.T, orient="row").fill_nan(None), pl.exclude("period")
        table = table.with_columns(panel.rows["period"])
        scale = pl.when(each.max() > each.min()).then(1 / each.std(ddof=0)).otherwise(0)
        centres, scales = (
            table.select(moment.over("period").name.keep()).to_numpy().T
            for moment in (each.mean(), scale)
        )
        return centres, scales * self.shares_[:, None]

    def to_dict(self) -> dict[str, Any] | None:
        members = [member.to_dict() for member in self.members_]
        if None in members:
            return None
        about = {"kind": "blend", "format_version": FORMAT_VERSION}
        return about | {"weights": self.shares_.tolist(), "members": members}
