"""The development rows on which candidates are tested, and the two measurements made on them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from panelgrove.evaluation.tradability.fama_macbeth import fama_macbeth_slopes
from panelgrove.evaluation.tradability.shares import FirmShares, spaced_dates
from panelgrove.evaluation.tradability.sorts import sort_spreads
from panelgrove.numerics.inference import MeanTest, firm_mean_test
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import rank_dates
from panelgrove.study import Study


class TimeSeries(NamedTuple):
    """A statistic by date, and the root of its mean's firm term."""

    values: np.ndarray
    firm_se: float


class Sample:
    """A ranked panel that holds at least the candidates and their controls."""

    def __init__(self, panel: Panel, study: Study) -> None:
        self.panel, self.study = panel, study
        calendar = panel.rows.select("timestamp", "period")[panel.starts[:-1]]
        spaced = spaced_dates(calendar, study.label.horizon)
        self.shares = FirmShares.of(panel, spaced.clear() if study.panel.entity is None else spaced)
        self._spreads: dict[str, TimeSeries] = {}

    def ranks(self, feature: str) -> np.ndarray:
        return self.panel.ranks[self.panel.features.index(feature)]

    def ranked(self, values: np.ndarray | pl.Series) -> np.ndarray:
        return rank_dates([values], self.panel.starts)[0]

    @cached_property
    def size_ranks(self) -> np.ndarray:
        return self.ranked(self.panel.rows["size"])

    def sorts(
        self,
        ranks: np.ndarray,
        groups: int | None = None,
        weights: str = "equal",
        min_obs: int | None = None,
    ) -> tuple[np.ndarray, FirmShares]:
        """The spread of each row of `ranks`, (dates, sorts), with firms' shares of them."""
        rows, settings, shares = self.panel.rows, self.study.triage, self.shares.blank(len(ranks))
        sizes = np.fmax(rows["size"].to_numpy(), 0) if weights == "value" else np.ones(rows.height)
        limits = groups or settings.groups, min_obs or settings.min_obs
        return sort_spreads(self.panel, ranks, sizes, *limits, shares), shares

    def sort(
        self, ranks: np.ndarray, groups: int | None = None, weights: str = "equal"
    ) -> TimeSeries:
        spreads, shares = self.sorts(ranks[None], groups, weights)
        return TimeSeries(spreads[:, 0], shares.firm_se()[0])

    def spread(self, feature: str) -> TimeSeries:
        """The feature's equal-weighted spread, as in `spread_timeseries`."""
        if feature not in self._spreads:
            self._spreads[feature] = self.sort(self.ranks(feature))
        return self._spreads[feature]

    def slopes(self, feature: str, controls: Sequence[Sequence[str]]) -> list[TimeSeries]:
        """The feature's Fama-MacBeth slope beside each set of controls."""
        names = list(dict.fromkeys([feature, *(name for one in controls for name in one)]))
        narrow = self.panel.select(names)
        regressions = [[0, *map(names.index, one)] for one in controls]
        shares = self.shares.blank(len(controls))
        slopes = fama_macbeth_slopes(narrow, regressions, self.study.triage.min_obs, shares)
        return list(map(TimeSeries, slopes.T, shares.firm_se()))

    def test(self, series: TimeSeries) -> MeanTest:
        return firm_mean_test(series.values, self.study.label.horizon, series.firm_se)
