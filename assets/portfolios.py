"""What each feature and each model would earn after costs."""

from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from panelgrove.assets.evaluation import SETTINGS
from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.pool import Pool
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.stage import stage
from panelgrove.panel.spec import SPEC_KEYS
from panelgrove.study import Study
from panelgrove.tables.portfolios import PORTFOLIO_SCORES, TRADABILITY

if TYPE_CHECKING:
    from panelgrove.evaluation.tradability.blocks import Measured, Plan

_BLOCKS_AT_ONCE = 16
"""A block's result has a number for each firm and feature, so few are held before merging."""


@stage(
    group="evaluation",
    settings=(*SETTINGS, "portfolio.cost_bps"),
    exports=TRADABILITY,
)
def tradability(
    labeled_panel: Entry,
    triage_ledger: pl.DataFrame,
    feature_correlations: pl.DataFrame,
    settings: Study,
    pool: Pool,
) -> dict[str, pl.DataFrame]:
    """What each feature would earn and cost: spreads, turnover, neutral IC, decay, Fama-MacBeth,
    and the IC by size and sector."""
    from panelgrove.evaluation.tradability.blocks import Plan, tables_of_blocks

    calendar = labeled_panel.read("calendar")
    plan = Plan.of(calendar, triage_ledger, feature_correlations, settings)
    measure, dates = (
        partial(_measure, labeled_panel, plan, settings),
        StoredPanel.of(labeled_panel, settings).blocks,
    )
    waves = (dates[at : at + _BLOCKS_AT_ONCE] for at in range(0, len(dates), _BLOCKS_AT_ONCE))
    blocks = (block for wave in waves for block in pool.map(measure, wave, unit="blocks"))
    return tables_of_blocks(blocks, plan, settings)


def _measure(ranked: Entry, plan: "Plan", settings: Study, dates: tuple[date, date]) -> "Measured":
    from panelgrove.evaluation.tradability.blocks import measure_block

    calendar, lags = ranked.read("calendar")["timestamp"], settings.triage.decay_lags
    earlier = calendar.filter(calendar < dates[0]).tail(settings.label.horizon)
    previous = (
        StoredPanel.of(ranked, settings).load(earlier[0], earlier[-1]) if len(earlier) else None
    )
    later = calendar.filter(calendar > dates[1])
    reach = later[lags] if len(later) > lags else date.max
    returns = ranked.read_dates("returns", dates[0], reach) if "returns" in ranked.tables else None
    return measure_block(
        StoredPanel.of(ranked, settings).load(*dates), previous, returns, plan, settings
    )


@stage(
    group="models",
    settings=(
        "portfolio",
        *SPEC_KEYS,
        "triage.confidence",
        "triage.groups",
        "triage.small_firms",
    ),
    exports=PORTFOLIO_SCORES,
)
def portfolio_scores(
    predictions: pl.DataFrame, labeled_panel: Entry, settings: Study, build: Build
) -> dict[str, pl.DataFrame]:
    """What each model's long-short portfolio earns over the validation windows, after costs."""
    from panelgrove.portfolio.tables import model_portfolios

    panel = StoredPanel.of(labeled_panel, settings).to_simulate(predictions["timestamp"])
    tables = model_portfolios(panel, predictions, settings.portfolio, settings.triage)
    scores = tables["portfolio_scores"].select("model", "sharpe_net").drop_nulls().iter_rows()
    build.show({f"{model} net Sharpe": sharpe for model, sharpe in scores})
    return tables


STAGES = [tradability, portfolio_scores]
