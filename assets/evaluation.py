"""Which features predict: over the development period for people, and per fold for models."""

from collections.abc import Iterator
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry, Part
from panelgrove.cache.pool import Pool
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.stage import stage
from panelgrove.notes import CONFIRMED, UNCONFIRMED
from panelgrove.panel.fold import Fold, read_folds
from panelgrove.panel.spec import PanelSpec
from panelgrove.study import Study
from panelgrove.study.triage import TriageSettings
from panelgrove.tables.evaluation import FOLD_TRIAGE, HOLDOUT_FEATURES, IC_TIMESERIES, TRIAGE_LEDGER
from panelgrove.tables.portfolios import TRADABILITY

if TYPE_CHECKING:
    from panelgrove.portfolio import CostModel

SETTINGS = ("triage", "families", "constructed", "label", "panel", "folds.validation")
COST_SETTINGS = ("portfolio.cost_bps", "liquidity")
"""What a stage that calls `cost_model` declares."""


def cost_model(labeled_panel: Entry, settings: Study) -> "CostModel":
    """What features and candidates pay to trade."""
    from panelgrove.portfolio.costs import paper_costs

    columns = labeled_panel.tables["labeled_panel"].columns
    return paper_costs(columns, settings.portfolio.cost_bps, settings.liquidity)


@stage(group="evaluation", settings=SETTINGS, exports=IC_TIMESERIES)
def ic_timeseries(labeled_panel: Entry, settings: Study, build: Build, pool: Pool) -> None:
    """Every feature's rank correlation with the label, date by date and unscreened."""
    stored = StoredPanel.of(labeled_panel, settings)
    measure = partial(_period_statistics, stored, settings.triage, build.draft)
    build.draft.add_blocks(pool.map(measure, enumerate(stored.blocks), unit="blocks"))


def _period_statistics(
    stored: StoredPanel,
    settings: TriageSettings,
    draft: Entry,
    block: tuple[int, tuple[date, date]],
) -> dict[str, Part]:
    from panelgrove.evaluation import period_statistics

    number, dates = block
    return draft.write_block(number, period_statistics(stored.load(*dates), settings))


@stage(
    group="evaluation",
    settings=(*SETTINGS, "candidates"),
    exports=TRIAGE_LEDGER,
)
def triage_ledger(
    ic_timeseries: Entry, folds: pl.DataFrame, settings: Study, build: Build
) -> dict[str, pl.DataFrame]:
    """One decision per feature, with its evidence. It covers the validation windows too, so it is
    for people: no model reads it."""
    from panelgrove.evaluation import development_triage

    statistics, firms = _read_statistics(ic_timeseries, date.min, date.max)
    tables = development_triage(
        statistics,
        sorted((fold.val_start, fold.val_end) for fold in read_folds(folds)),
        PanelSpec.of(settings),
        settings.triage,
        settings.folds.validation,
        settings.families,
        firms,
        settings.candidates,
        settings.constructed.names,
    )
    build.show(_counts(tables["triage_ledger"]))
    return tables


@stage(group="evaluation", settings=SETTINGS, exports=FOLD_TRIAGE)
def fold_triage(ic_timeseries: Entry, fold: Fold, settings: Study, build: Build) -> pl.DataFrame:
    """The ledger of one fold's training window, from which that fold's models take their
    features."""
    from panelgrove import evaluation

    statistics, firms = _read_statistics(ic_timeseries, fold.train_start, fold.train_end)
    spec, length = PanelSpec.of(settings), settings.folds.validation
    ledger = evaluation.fold_triage(
        statistics, fold, spec, settings.triage, length, settings.families, firms
    )
    build.show(_counts(ledger))
    return ledger


def _read_statistics(
    entry: Entry, first: date, last: date
) -> tuple[dict[str, pl.DataFrame], Iterator[pl.DataFrame]]:
    """The small tables of some dates, and their `period_firms` a block at a time."""
    small = (table for table in entry.tables if table != "period_firms")
    blocks = entry.blocks("period_firms", first, last)
    return {table: entry.read_dates(table, first, last) for table in small}, blocks


def _counts(ledger: pl.DataFrame) -> dict[str, int]:
    return {
        "features": ledger.height,
        "confirmed": ledger.filter(note=CONFIRMED).height,
        "unconfirmed": ledger.filter(note=UNCONFIRMED).height,
        "ranks only": ledger.filter("ranks_only").height,
        "stopped": ledger.filter(decision="STOP").height,
    }


@stage(group="evaluation", settings=SETTINGS, exports=HOLDOUT_FEATURES)
def holdout_features(
    ic_timeseries: Entry, triage_ledger: pl.DataFrame, folds: pl.DataFrame, settings: Study
) -> pl.DataFrame:
    """Each feature's IC in the holdout, in the direction that the ledger found."""
    from panelgrove.evaluation import score_features

    first, last = folds.select("val_start", "val_end").row(0)
    statistics, firms = _read_statistics(ic_timeseries, first, last)
    ics, spec = statistics["ic_timeseries"], PanelSpec.of(settings)
    return score_features(ics, triage_ledger, spec, settings.triage, firms)


@stage(
    group="evaluation",
    settings=(*SETTINGS, *COST_SETTINGS),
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
    from panelgrove.evaluation.trading.blocks import stored_tradability

    stored, costs = StoredPanel.of(labeled_panel, settings), cost_model(labeled_panel, settings)
    in_pool = partial(pool.map, unit="blocks")
    return stored_tradability(
        stored, triage_ledger, feature_correlations, settings.triage, costs, in_pool
    )


STAGES = [ic_timeseries, triage_ledger, fold_triage, tradability]
HOLDOUT_STAGES = [holdout_features]
"""Stages that run only when the holdout is opened."""
