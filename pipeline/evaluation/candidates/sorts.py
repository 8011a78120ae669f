"""A candidate's spreads and slopes: under other sorts, and within groups of other features."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.evaluation.trading.carried import CarriedLegs
from panelgrove.evaluation.trading.conditional_ic import group_min_obs
from panelgrove.evaluation.trading.fama_macbeth import fama_macbeth_slopes
from panelgrove.evaluation.trading.sorts import (
    FirmShares,
    group_numbers,
    sort_spreads,
    spaced_dates,
    value_weights,
)
from panelgrove.numerics.arithmetic import mean_over_first_axis, ratio
from panelgrove.numerics.inference import MeanTest, firm_mean_test
from panelgrove.panel.panel import Panel
from panelgrove.panel.ranking import large_firms, rank_dates
from panelgrove.portfolio import QuantileWeights, simulate
from panelgrove.portfolio.costs import CostModel
from panelgrove.portfolio.halts import has_halts
from panelgrove.study.triage import TriageSettings

_FINE_GROUPS = 1000
"""So many groups that the ends of a sort on three values are its lowest and highest value."""


class TimeSeries(NamedTuple):
    """A statistic by date, and the root of its mean's firm term."""

    values: np.ndarray
    firm_se: float


class Sample:
    """A panel of at least the candidates and their controls, and the sorts and slopes on it."""

    def __init__(self, panel: Panel, settings: TriageSettings) -> None:
        self.panel, self.settings = panel, settings
        spaced = spaced_dates(panel.calendar, panel.spec.horizon)
        self.shares = FirmShares.of(panel, spaced if panel.spec.has_firms else spaced.clear())
        self._carried = CarriedLegs(panel) if has_halts(panel.executions) else None
        self._spreads: dict[str, TimeSeries] = {}

    def ranks(self, feature: str) -> np.ndarray:
        return self.panel.ranks[self.panel.features.index(feature)]

    @cached_property
    def size_ranks(self) -> np.ndarray:
        return self.panel.rank(self.panel.rows["size"])

    def sorts(
        self,
        ranks: np.ndarray,
        groups: int | None = None,
        weights: str = "equal",
        min_obs: int | None = None,
    ) -> tuple[np.ndarray, FirmShares]:
        """The spread of each row of `ranks`, (dates, sorts), with firms' shares of them."""
        settings, shares, sizes = self.settings, self.shares.blank(len(ranks)), self._sizes(weights)
        limits = groups or settings.groups, min_obs or settings.min_obs
        spreads = sort_spreads(self.panel, ranks, sizes, *limits, shares)
        if self._carried is not None:
            legs = self._carried.trade(ranks, sizes, *limits)
            spreads = np.where(np.isnan(spreads), np.nan, legs[:, 1] - legs[:, 0])
        return spreads, shares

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

    def groups(self, feature: str, subset: str | None) -> np.ndarray:
        """Each row's group, from 1 or NaN, with breakpoints from the firms of any `subset`.

        A firm that lies between two of the subset's groups joins the one nearer the middle.
        """
        ranks, starts, count = self.ranks(feature), self.panel.starts, self.settings.groups
        if subset is None:
            return group_numbers(ranks, starts, count)
        inside = self.panel.rank(np.where(_members(self, subset), ranks, np.nan))
        known, groups = group_numbers(inside, starts, count), np.full(len(ranks), np.nan)
        for start, stop in pairwise(starts):
            rank, group = ranks[start:stop], known[start:stop]
            edges, numbers = np.sort(rank[group > 0]), np.sort(group[group > 0])
            if len(edges) >= group_min_obs(self.settings):
                below = numbers[(np.searchsorted(edges, rank, "right") - 1).clip(0)]
                above = numbers[np.searchsorted(edges, rank).clip(max=len(edges) - 1)]
                nearer = np.where(below + above < numbers[0] + numbers[-1], above, below)
                groups[start:stop] = np.where(np.isnan(rank), np.nan, nearer)
        return groups

    def group_returns(self, groups: np.ndarray, weights: str) -> tuple[np.ndarray, np.ndarray]:
        """(dates, groups): what each group earns as the long leg of a spread, and its firms."""
        sizes, firsts = self._sizes(weights), self.panel.starts[:-1]
        held = (groups == np.arange(1, self.settings.groups + 1)[:, None]) & (sizes > 0)
        label = np.nan_to_num(self.panel.rows["label"].to_numpy())
        firms, total, earned = (
            np.add.reduceat(held * each, firsts, axis=1).T for each in (1, sizes, sizes * label)
        )
        returns = ratio(earned, total)
        if self._carried is not None:
            sides = rank_dates(list(held.astype(np.float64)), self.panel.starts)
            legs = self._carried.trade(sides, sizes, _FINE_GROUPS, 1)
            returns = np.where(np.isnan(returns), np.nan, legs[:, 1])
        return returns, firms

    def end_groups(self, groups: np.ndarray, weights: str) -> TimeSeries:
        """The spread of each date's highest group over its lowest."""
        return self.sort(_ends(self.panel, groups), _FINE_GROUPS, weights)

    def _sizes(self, weights: str) -> np.ndarray:
        return value_weights(self.panel) if weights == "value" else np.ones(len(self.panel))

    def slopes(self, feature: str, controls: Sequence[Sequence[str]]) -> list[TimeSeries]:
        """The feature's Fama-MacBeth slope beside each set of controls."""
        names = list(dict.fromkeys([feature, *(name for one in controls for name in one)]))
        narrow = self.panel.select(names)
        regressions = [[0, *map(names.index, one)] for one in controls]
        shares = self.shares.blank(len(controls))
        slopes = fama_macbeth_slopes(narrow, regressions, self.settings.min_obs, shares)
        return list(map(TimeSeries, slopes.T, shares.firm_se()))

    def test(self, series: TimeSeries) -> MeanTest:
        return firm_mean_test(series.values, self.panel.spec.horizon, series.firm_se)


def other_sorts(
    sample: Sample, feature: str, sign: float, costs: CostModel
) -> Iterator[tuple[str, str, TimeSeries]]:
    """Each sort's description, its weights and its spread. Costs follow the trade in `sign`."""
    panel, settings, ranks = sample.panel, sample.settings, sample.ranks(feature)
    usual = settings.groups
    sorts = {f"{groups} groups": (ranks, groups) for groups in sorted({usual, 5, 10})}
    if (subset := settings.breakpoints) is not None:
        ends = _ends(panel, sample.groups(feature, subset))
        sorts[f"breakpoints from {subset}"] = ends, _FINE_GROUPS
    if panel.spec.has_size:
        large = large_firms(panel.rows["size"], panel.starts, settings.small_firms)
        sorts["without small firms"] = panel.rank(np.where(large, ranks, np.nan)), usual
    for weights in weightings(sample):
        found = {case: sample.sort(*sort, weights) for case, sort in sorts.items()}
        if panel.spec.has_firms:
            gross, paid = found[f"{usual} groups"], _costs(sample, sign * ranks, weights, costs)
            found["net of costs"] = TimeSeries(gross.values - sign * paid, gross.firm_se)
        yield from ((case, weights, series) for case, series in found.items())


def weightings(sample: Sample) -> list[str]:
    return ["equal", "value"] if sample.panel.spec.has_size else ["equal"]


def double_sort(sample: Sample, feature: str, by: np.ndarray) -> Iterator[tuple[str, TimeSeries]]:
    """The spread within each group of the ranks `by`, and then the average over those groups."""
    starts, groups = sample.panel.starts, sample.settings.groups
    group, ranks = group_numbers(by, starts, groups), sample.ranks(feature)
    within = rank_dates([np.where(group == g + 1, ranks, np.nan) for g in range(groups)], starts)
    spreads, shares = sample.sorts(within, min_obs=group_min_obs(sample.settings))
    for number, series in enumerate(map(TimeSeries, spreads.T, shares.firm_se()), start=1):
        yield str(number), series
    yield "average", TimeSeries(mean_over_first_axis(spreads.T), shares.firm_se_of_average())


def _ends(panel: Panel, groups: np.ndarray) -> np.ndarray:
    """Ranks with three values: in a date's lowest group, between, and in its highest."""
    group = pl.col("group")
    side = (group == group.max()).cast(pl.Float64) - (group == group.min()).cast(pl.Float64)
    rows = panel.rows.select("period", group=pl.Series(groups, nan_to_null=True))
    return panel.rank(rows.select(side.over("period")).to_series())


def _members(sample: Sample, subset: str) -> np.ndarray:
    """Which rows set the breakpoints: those of a sector, or those that a 0/1 feature marks."""
    panel = sample.panel
    if subset in panel.features:
        flags = panel.rows.select("period", flag=pl.Series(sample.ranks(subset)).fill_nan(None))
        flag = pl.col("flag")
        if flags.select((flag.drop_nulls().n_unique().over("period") > 2).any()).item():
            raise InputError(
                f"triage.breakpoints names '{subset}', which has more than two values on a date. "
                "Name a feature that is 1 for the firms that set the breakpoints, and else 0."
            )
        return flags.select((flag == flag.max().over("period")).fill_null(False))["flag"].to_numpy()
    sectors = panel.rows["group"] if "group" in panel.rows.columns else pl.Series(dtype=pl.String)
    if not (sectors == subset).any():
        known = sectors.drop_nulls().unique().sort().to_list()
        hint = suggestion(subset, known, "Name a value of panel.group, or a 0/1 feature.")
        raise InputError(f"triage.breakpoints is '{subset}', which marks no firm. {hint}")
    return (sectors == subset).fill_null(False).to_numpy()


def _costs(sample: Sample, score: np.ndarray, weights: str, costs: CostModel) -> np.ndarray:
    """What each date's trade into the legs pays, as a model's portfolio would."""
    policy = QuantileWeights(groups=sample.settings.groups, by_size=weights == "value")
    panel = sample.panel.replace(returns=None)
    run = simulate(panel, score.astype(np.float64), policy, costs)
    paid = panel.dates.to_frame().join(
        run.returns, on="timestamp", how="left", maintain_order="left"
    )
    return paid["cost"].fill_null(0).to_numpy() * run.sleeves.count
