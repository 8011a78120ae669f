"""Every table on trading, from blocks of dates that are measured one by one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import polars as pl

from panelgrove.evaluation.correlations import closest_features
from panelgrove.evaluation.tradability.by_date import empty_shares, trading_statistics
from panelgrove.evaluation.tradability.by_group import group_ics, ic_by_group
from panelgrove.evaluation.tradability.shares import FirmShares, spaced_dates
from panelgrove.evaluation.tradability.summary import tradability
from panelgrove.panel.panel import Panel
from panelgrove.study import Study


@dataclass(frozen=True)
class Plan:
    """What all blocks have in common."""

    ledger: pl.DataFrame
    controls: dict[str, list[str]]
    spaced: pl.Series

    @classmethod
    def of(
        cls, calendar: pl.DataFrame, ledger: pl.DataFrame, correlations: pl.DataFrame, study: Study
    ) -> Self:
        controls = closest_features(correlations, ledger, study.triage.closest)
        return cls(ledger, controls, spaced_dates(calendar, study.label.horizon))


@dataclass(frozen=True)
class Measured:
    """One block's per-date statistics, its firms' shares of them, and its ICs by group."""

    statistics: pl.DataFrame
    shares: dict[str, FirmShares]
    groups: list[pl.DataFrame]


def measure_block(
    panel: Panel,
    previous: Panel | None,
    returns: pl.DataFrame | None,
    plan: Plan,
    study: Study,
) -> Measured:
    """Measure one block. The first three arguments are those of `trading_statistics`."""
    shares = empty_shares(panel, plan.spaced, study)
    statistics = trading_statistics(
        panel, previous, returns, plan.ledger, study, plan.controls, shares
    )
    return Measured(statistics, shares, group_ics(panel, study))


def tables_of_blocks(
    blocks: Iterable[Measured], plan: Plan, study: Study
) -> dict[str, pl.DataFrame]:
    """`tradability`, `ic_decay`, `spread_timeseries` and `ic_by_group`."""
    statistics, groups, shares = [], [], dict[str, FirmShares]()
    for block in blocks:
        statistics.append(block.statistics)
        groups += block.groups
        for name, own in block.shares.items():
            shares[name] = shares[name].merged(own) if name in shares else own
    tables = tradability(pl.concat(statistics), study, shares)
    return tables | {"ic_by_group": ic_by_group(groups, plan.ledger, study)}
