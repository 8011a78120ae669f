"""Settings that describe the data and its calendar."""

from datetime import date
from typing import Literal

from panelgrove.study.section import DataPath, Section

PERIODS_PER_YEAR = {"daily": 252, "weekly": 52, "monthly": 12, "quarterly": 4}


class PanelSettings(Section):
    path: DataPath
    date: str
    entity: str | None
    frequency: Literal["daily", "weekly", "monthly", "quarterly"]
    features: list[str] | None = None
    exclude: list[str] = []
    size: str | None = None
    group: str | None = None
    known_at: Literal["start", "end"] | None = None
    sample_firms: int | None = None

    @property
    def periods_per_year(self) -> int:
        return PERIODS_PER_YEAR[self.frequency]


class LabelSettings(Section):
    column: str
    timing: Literal["forward", "same_period", "price", "features_lagged"]
    path: DataPath | None = None
    horizon: int = 1
    unmatched: Literal["refuse", "allow"] = "refuse"
    variant: Literal["raw", "winsorized", "two_class"] = "raw"
    winsorize: float = 0.01


class MarketSettings(Section):
    path: DataPath
    date: str
    close: str
    volatility_index: str | None = None
    high: str | None = None
    low: str | None = None
    volume: str | None = None


class FoldSettings(Section):
    count: int
    train: int | Literal["expanding"]
    validation: int
    gap: int | None = None


class HoldoutSettings(Section):
    start: date | None = None
    end: date | None = None
    last: int | None = None
