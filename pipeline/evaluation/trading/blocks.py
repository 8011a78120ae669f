"""The tables on trading of a panel, whether it is in memory or stored as blocks of dates."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from panelgrove.evaluation.arrays import long_frame
from panelgrove.evaluation.correlations import closest_features
from panelgrove.evaluation.trading.carried import carried_legs
from panelgrove.evaluation.trading.conditional_ic import (
    decay_columns,
    decay_ics,
    group_ics,
    ics_net_of_size_and_sector,
    ics_without_delay,
)
from panelgrove.evaluation.trading.fama_macbeth import fama_macbeth_slopes
from panelgrove.evaluation.trading.legs import LEG_STATISTICS, cost_rates, leg_statistics
from panelgrove.evaluation.trading.sorts import (
    FirmShares,
    sort_spreads,
    spaced_dates,
    value_weights,
)
from panelgrove.evaluation.trading.summary import TradingStatistics, trading_tables
from panelgrove.panel.panel import Panel
from panelgrove.portfolio.costs import CostModel
from panelgrove.study.triage import TriageSettings

if TYPE_CHECKING:
    from panelgrove.cache.ranked import StoredPanel

_STATISTICS = (*LEG_STATISTICS, "ic_neutral", "ic_ex_small", "ic_no_delay", "fama_macbeth")
_BLOCKS_AT_ONCE = 16
"""A block's result has a number for each firm and feature, so few are held before merging."""


def tradability(
    panel: Panel,
    ledger: pl.DataFrame,
    correlations: pl.DataFrame,
    settings: TriageSettings,
    costs: CostModel,
) -> dict[str, pl.DataFrame]:
    """What each feature would earn: `tradability`, `ic_decay`, `spread_timeseries`, `ic_by_group`.

    Args:
        panel: The rows from which the ledger came.
        ledger: The sign of its `ic_mean` is the direction in which a feature is traded.
        correlations: The ledger's `feature_correlations`, from which controls are chosen.
        settings: A study's `triage` section.
        costs: Its spreads and borrowing fees are charged. Impact depends on capital, and is not.

    Example:
        >>> import panelgrove as pg
        >>> frame = pg.simulate_market(firms=50, months=24).panel
        >>> panel = pg.Panel(frame, date="timestamp", entity="symbol", label="next_return")
        >>> from panelgrove.study.triage import TriageSettings
        >>> found = pg.triage(panel, tradable=False)
        >>> known = found.ledger, found.feature_correlations
        >>> tables = tradability(panel, *known, TriageSettings(), pg.ProportionalCosts(25))
        >>> tables["tradability"]["cost"][0]
        0.0025
    """
    panel = panel.in_name_order().without_later_returns()
    controls = closest_features(correlations, ledger, settings.closest)
    rates, spaced = cost_rates(panel, costs), spaced_dates(panel.calendar, panel.spec.horizon)
    block = trading_statistics(with_rates(panel, rates), None, controls, spaced, settings)
    carried = carried_legs(panel, panel.features, panel.select, ledger, costs, settings)
    spreads = rates["spread_rate"]
    return trading_tables([block], ledger, controls, spreads, panel.spec, settings, carried)


def stored_tradability(
    stored: "StoredPanel",
    ledger: pl.DataFrame,
    correlations: pl.DataFrame,
    settings: TriageSettings,
    costs: CostModel,
    map_blocks: Callable[..., Iterable[TradingStatistics]] = map,
) -> dict[str, pl.DataFrame]:
    """`tradability` a block at a time, each of which `map_blocks` may send to a worker."""
    controls = closest_features(correlations, ledger, settings.closest)
    rows, calendar, horizon = stored.load(features=()), stored.calendar, stored.spec.horizon
    rates = cost_rates(rows, costs).with_columns(rows.rows["timestamp"])
    days, spaced = calendar["timestamp"], spaced_dates(calendar, horizon)
    rows = rows.replace(executions=stored.executions())
    load = partial(stored.load, date.min, date.max)
    carried = carried_legs(rows, stored.features, load, ledger, costs, settings)
    del rows

    def block(first: date, last: date) -> _Block:
        earlier, later = days.filter(days < first).tail(horizon), days.filter(days > last)
        reach = later[settings.decay_lags] if len(later) > settings.decay_lags else date.max
        previous = (earlier[0], earlier[-1]) if len(earlier) else None
        needed = pl.col("timestamp").is_between(previous[0] if previous else first, last)
        return _Block((first, last), previous, reach, rates.filter(needed))

    def statistics() -> Iterator[TradingStatistics]:
        measure, spans = partial(_stored_block, stored, controls, spaced, settings), stored.blocks
        for at in range(0, len(spans), _BLOCKS_AT_ONCE):
            yield from map_blocks(measure, [block(*s) for s in spans[at : at + _BLOCKS_AT_ONCE]])

    spreads = rates["spread_rate"]
    return trading_tables(statistics(), ledger, controls, spreads, stored.spec, settings, carried)


class _Block(NamedTuple):
    """What a worker reads for one stored block."""

    dates: tuple[date, date]
    previous: tuple[date, date] | None
    """The dates whose portfolios the block's first ones replace."""
    last_return: date
    rates: pl.DataFrame
    """The `cost_rates` of both spans, with their timestamps."""


def _stored_block(
    stored: "StoredPanel",
    controls: Mapping[str, Sequence[str]],
    spaced: pl.Series,
    settings: TriageSettings,
    block: _Block,
) -> TradingStatistics:
    def load(dates: tuple[date, date]) -> Panel:
        rates = block.rates.filter(pl.col("timestamp").is_between(*dates)).drop("timestamp")
        return with_rates(stored.load(*dates), rates)

    panel = load(block.dates).replace(returns=stored.returns(block.dates[0], block.last_return))
    previous = load(block.previous) if block.previous else None
    return trading_statistics(panel, previous, controls, spaced, settings)


def with_rates(panel: Panel, rates: pl.DataFrame) -> Panel:
    """The panel with its `cost_rates` among its rows."""
    return panel.replace(rows=panel.rows.hstack(rates))


def trading_statistics(
    panel: Panel,
    previous: Panel | None,
    controls: Mapping[str, Sequence[str]],
    spaced: pl.Series,
    settings: TriageSettings,
) -> TradingStatistics:
    """The per-date statistics of one block, for `trading_tables` to reduce.

    Args:
        panel: The block, from `with_rates`. Without `returns` there is no decay.
        previous: The same for at least the last `horizon` dates before it, or None at the start.
        controls: Each feature's Fama-MacBeth controls, as from `closest_features`.
        spaced: The `spaced_dates` of all blocks, on which firm terms are taken.
        settings: A study's `triage` section.
    """
    shares = {}
    if panel.spec.has_firms:
        sizes = {"spread": np.ones(len(panel))}
        if panel.spec.has_size:
            sizes["spread_vw"] = value_weights(panel)
        empty = FirmShares.of(panel, spaced)
        shares = {name: empty.blank(len(panel.features)) for name in ("fama_macbeth", *sizes)}
        for name, own in sizes.items():
            sort_spreads(panel, panel.ranks, own, settings.groups, settings.min_obs, shares[name])
    place = {name: at for at, name in enumerate(panel.features)}
    regressions = [[place[n] for n in (name, *controls[name])] for name in panel.features]
    slopes = fama_macbeth_slopes(panel, regressions, settings.min_obs, shares.get("fama_macbeth"))
    values = {
        "fama_macbeth": slopes,
        **leg_statistics(panel, previous, settings),
        **ics_net_of_size_and_sector(panel, settings),
        **ics_without_delay(panel, settings),
        **decay_ics(panel, settings),
    }
    missing = np.full(slopes.shape, np.nan)
    columns = {name: values.get(name, missing) for name in (*_STATISTICS, *decay_columns(settings))}
    earned = panel.calendar["known_time"].gather(np.indices(missing.shape)[0].ravel())
    by_date = long_frame(panel.features, panel.dates, columns).with_columns(earned=earned)
    return TradingStatistics(by_date, shares, group_ics(panel, settings))
