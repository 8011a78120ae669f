"""A candidate's spread under other sorts, and within groups of other features."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from panelgrove.errors import InputError, suggestion
from panelgrove.evaluation.candidates.sample import Sample, TimeSeries
from panelgrove.evaluation.tradability.by_group import group_min_obs
from panelgrove.evaluation.tradability.sorts import group_numbers
from panelgrove.numerics.arithmetic import mean_over_first_axis
from panelgrove.panel.ranking import large_firms, rank_dates
from panelgrove.portfolio import ProportionalCosts, QuantileWeights, simulate

_FINE_GROUPS = 1000
"""So many groups that the ends of a sort on three values are its lowest and highest value."""


def other_sorts(sample: Sample, feature: str, sign: float) -> Iterator[tuple[str, str, TimeSeries]]:
    """Each sort's description, its weights and its spread. Costs follow the trade in `sign`."""
    study, ranks = sample.study, sample.ranks(feature)
    usual = study.triage.groups
    sorts = {f"{groups} groups": (ranks, groups) for groups in sorted({usual, 5, 10})}
    if (subset := study.triage.breakpoints) is not None:
        sorts[f"breakpoints from {subset}"] = _by_subset(sample, ranks, subset), _FINE_GROUPS
    if study.panel.size is not None:
        large = large_firms(
            sample.panel.rows["size"], sample.panel.starts, study.triage.small_firms
        )
        sorts["without small firms"] = sample.ranked(np.where(large, ranks, np.nan)), usual
    for weights in weightings(sample):
        found = {case: sample.sort(*sort, weights) for case, sort in sorts.items()}
        if study.panel.entity is not None:
            gross, paid = found[f"{usual} groups"], _costs(sample, sign * ranks, weights)
            found["net of costs"] = TimeSeries(gross.values - sign * paid, gross.firm_se)
        yield from ((case, weights, series) for case, series in found.items())


def weightings(sample: Sample) -> list[str]:
    return ["equal"] if sample.study.panel.size is None else ["equal", "value"]


def double_sort(sample: Sample, feature: str, by: np.ndarray) -> Iterator[tuple[str, TimeSeries]]:
    """The spread within each group of the ranks `by`, and then the average over those groups."""
    starts, groups = sample.panel.starts, sample.study.triage.groups
    group, ranks = group_numbers(by, starts, groups), sample.ranks(feature)
    within = rank_dates([np.where(group == g + 1, ranks, np.nan) for g in range(groups)], starts)
    spreads, shares = sample.sorts(within, min_obs=group_min_obs(sample.study))
    for number, series in enumerate(map(TimeSeries, spreads.T, shares.firm_se()), start=1):
        yield str(number), series
    yield "average", TimeSeries(mean_over_first_axis(spreads.T), shares.firm_se_of_average())


def _by_subset(sample: Sample, ranks: np.ndarray, subset: str) -> np.ndarray:
    """Ranks with three values: at or beyond the subset's bottom group, between, and its top."""
    panel = sample.panel
    inside = sample.ranked(np.where(_members(sample, subset), ranks, np.nan))
    groups = group_numbers(inside, panel.starts, sample.study.triage.groups)
    rows = pl.DataFrame({"rank": ranks, "group": groups}, nan_to_null=True)
    rank, group = pl.col("rank"), pl.col("group")
    low = rank.filter(group == group.min()).max().over("period")
    high = rank.filter(group == group.max()).min().over("period")
    enough = (group.count() >= group_min_obs(sample.study)).over("period")
    side = pl.when(enough & (low < high)).then((rank >= high).cast(int) - (rank <= low).cast(int))
    sides = rows.with_columns(panel.rows["period"]).select(side.cast(pl.Float64)).to_series()
    return sample.ranked(sides)


def _members(sample: Sample, subset: str) -> np.ndarray:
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


def _costs(sample: Sample, score: np.ndarray, weights: str) -> np.ndarray:
    """What each date's trade into the legs pays, as a model's portfolio would."""
    policy = QuantileWeights(groups=sample.study.triage.groups, by_size=weights == "value")
    panel, costs = sample.panel.replace(returns=None), ProportionalCosts.of(sample.study.portfolio)
    run = simulate(panel, score.astype(np.float64), policy, costs)
    paid = panel.dates.to_frame().join(
        run.returns, on="timestamp", how="left", maintain_order="left"
    )
    return paid["cost"].fill_null(0).to_numpy() * run.sleeves.count
