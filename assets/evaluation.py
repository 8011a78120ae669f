"""Which features predict: over the development period for people, and per fold for models."""

from datetime import date
from functools import partial

import polars as pl

from panelgrove.assets.ranks import block_dates, load_ranked
from panelgrove.cache.entry import Part
from panelgrove.cache.pool import Pool
from panelgrove.cache.stage import Build, Stage, each_fold, once
from panelgrove.notes import (
    CONFIRMED,
    UNCONFIRMED,
)

SETTINGS = ("triage", "families", "constructed", "label", "panel", "folds.validation")


def _ic_timeseries(build: Build, pool: Pool) -> None:
    blocks = enumerate(block_dates(build.entry("labeled_panel")))
    build.draft.add_blocks(pool.map(partial(_period_statistics, build), blocks))


def _period_statistics(build: Build, block: tuple[int, tuple[date, date]]) -> dict[str, Part]:
    from panelgrove.evaluation import period_statistics

    number, dates = block
    panel = load_ranked(build.entry("labeled_panel"), *dates)
    return build.draft.write_block(number, period_statistics(panel, build.study))


def _triage_ledger(build: Build, pool: Pool) -> None:
    from panelgrove.evaluation import development_triage

    statistics = {t: build.read("ic_timeseries", t) for t in build.entry("ic_timeseries").tables}
    tables = development_triage(statistics, build.folds, build.study)
    build.draft.write(**tables)
    build.draft.figures = _counts(tables["triage_ledger"])


def _fold_triage(build: Build) -> None:
    from panelgrove.evaluation import fold_triage

    fold, series = build.fold, build.entry("ic_timeseries")
    window = {t: series.read_dates(t, fold.train_start, fold.train_end) for t in series.tables}
    ledger = fold_triage(window, fold, build.study)
    build.draft.write(fold_triage=ledger)
    build.draft.figures = _counts(ledger)


def _counts(ledger: pl.DataFrame) -> dict[str, int | float | str | None]:
    return {
        "features": ledger.height,
        "confirmed": ledger.filter(note=CONFIRMED).height,
        "unconfirmed": ledger.filter(note=UNCONFIRMED).height,
        "stopped": ledger.filter(decision="STOP").height,
    }


def _tradability(build: Build, pool: Pool) -> None:
    from panelgrove.evaluation import tradability

    blocks = pool.map(partial(_trading, build), block_dates(build.entry("labeled_panel")))
    build.draft.write(**tradability(pl.concat(blocks), build.study))


def _trading(build: Build, dates: tuple[date, date]) -> pl.DataFrame:
    from panelgrove.evaluation import trading_statistics

    entry, study = build.entry("labeled_panel"), build.study
    calendar = entry.read("calendar")
    earlier = calendar.filter(pl.col("timestamp") < dates[0])["timestamp"].tail(study.label.horizon)
    previous = load_ranked(entry, earlier[0], earlier[-1]) if len(earlier) else None
    panel = load_ranked(entry, *dates)
    later = calendar.filter(pl.col("timestamp") > dates[1])["timestamp"]
    reach = later[study.triage.decay_lags] if len(later) > study.triage.decay_lags else date.max
    returns = entry.read_dates("returns", dates[0], reach) if "returns" in entry.tables else None
    return trading_statistics(panel, previous, returns, build.read("triage_ledger"), study)


IC_TIMESERIES = Stage(
    "ic_timeseries",
    "evaluation",
    "Every feature's rank correlation with the label, date by date and unscreened.",
    once(_ic_timeseries),
    needs=("labeled_panel",),
    settings=SETTINGS,
    exports=("ic_timeseries",),
    chart="ic_series",
)
TRIAGE_LEDGER = Stage(
    "triage_ledger",
    "evaluation",
    "One decision per feature, with its evidence. It covers the validation windows too, so it is "
    "for people: no model reads it.",
    once(_triage_ledger),
    needs=("ic_timeseries", "folds"),
    settings=SETTINGS,
    exports=(
        "triage_ledger",
        "coverage_profile",
        "feature_windows",
        "feature_shapes",
        "search_accounting",
        "correlated_pairs",
        "family_strength",
        "funnel",
    ),
    chart="ranked_features",
)
FOLD_TRIAGE = Stage(
    "fold_triage",
    "evaluation",
    "The ledger of one fold's training window, from which that fold's models take their features.",
    each_fold(_fold_triage),
    needs=("ic_timeseries", "folds"),
    settings=SETTINGS,
    per_fold=True,
    exports=("fold_triage",),
    chart="fold_selection",
)
TRADABILITY = Stage(
    "tradability",
    "evaluation",
    "What each feature would earn and cost: spreads, turnover, neutral IC, decay and Fama-MacBeth.",
    once(_tradability),
    needs=("labeled_panel", "triage_ledger"),
    settings=SETTINGS,
    exports=("tradability", "ic_decay", "spread_timeseries"),
    chart="spreads",
)
