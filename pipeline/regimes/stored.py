"""A fitted regime model with all that turns a raw market series into the models' inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import polars as pl

from panelgrove.errors import InputError
from panelgrove.panel.fold import Fold
from panelgrove.panel.frames import Frame, to_polars
from panelgrove.regimes.alignment import as_of
from panelgrove.regimes.features import indicator_columns, market_features
from panelgrove.regimes.fitting import after_warm_up, fit_fold_regimes
from panelgrove.regimes.model import RegimeModel
from panelgrove.study.regimes import IndicatorName, RegimeSettings

WHOLE_SERIES = "Give `market`, the daily index series from the start of training."


@dataclass(frozen=True)
class FittedRegime:
    """A regime model's JSON and its settings.

    `indicators` are those that trees may split on, and the filter starts on `first_day`.
    """

    definition: str
    settings: RegimeSettings
    indicators: tuple[IndicatorName, ...]
    first_day: date = date.min

    @classmethod
    def fit(
        cls,
        market: Frame,
        fold: Fold,
        settings: RegimeSettings | None = None,
        indicators: Sequence[IndicatorName] = (),
    ) -> Self:
        """Fit on the days of the fold's training window."""
        settings = settings or RegimeSettings()
        features = to_polars(market_features(market, settings, indicators))
        tables = fit_fold_regimes(features, fold, settings)
        first_day = tables["regime_probabilities"]["timestamp"][0]
        definition = tables["regime_models"]["definition"].item()
        return cls(definition, settings, tuple(indicators), first_day)

    def states(self, market: Frame, decisions: pl.DataFrame) -> pl.DataFrame:
        """timestamp, p_volatile and the indicators, as known at each decision_time."""
        features = to_polars(market_features(market, self.settings, indicators=[*self.indicators]))
        days = after_warm_up(features, self.settings).filter(pl.col("timestamp") >= self.first_day)
        if days.is_empty():
            raise InputError(f"The market series is too short for the regime model. {WHOLE_SERIES}")
        model = RegimeModel.from_json(self.definition)
        volatile = model.filter(days.select(self.settings.inputs).to_numpy())[:, -1]
        daily = days.select(
            "timestamp", pl.Series("p_volatile", volatile), *indicator_columns(self.indicators)
        )
        return as_of(daily, decisions, self.settings).drop("decision_time", "observed")

    def to_dict(self) -> dict[str, Any]:
        settings = self.settings.model_dump(mode="json")
        return vars(self) | {"settings": settings, "first_day": self.first_day.isoformat()}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        settings, first_day = RegimeSettings(**data["settings"]), data["first_day"]
        indicators = tuple(data["indicators"])
        return cls(data["definition"], settings, indicators, date.fromisoformat(first_day))
