"""What each feature and each model would earn after costs."""

from datetime import date
from functools import partial

import polars as pl

from panelgrove.assets.evaluation import SETTINGS
from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.pool import Pool
from panelgrove.cache.runner import Runner
from panelgrove.cache.stage import stage
from panelgrove.panel.stored import block_dates, load_ranked
from panelgrove.study import Study

TABLES = ("portfolio_scores", "portfolio_returns", "portfolio_years", "portfolio_costs")


@stage(
    group="evaluation",
    settings=SETTINGS,
    exports=("tradability", "ic_decay", "spread_timeseries"),
    chart="spreads",
)
def tradability(
    labeled_panel: Entry, triage_ledger: pl.DataFrame, settings: Study, pool: Pool
) -> dict[str, pl.DataFrame]:
    """What each feature would earn and cost: spreads, turnover, neutral IC, decay and
    Fama-MacBeth."""
    from panelgrove import evaluation

    measure = partial(_trading_statistics, labeled_panel, triage_ledger, settings)
    blocks = pool.map(measure, block_dates(labeled_panel), unit="blocks")
    return evaluation.tradability(pl.concat(blocks), settings)


def _trading_statistics(
    ranked: Entry, ledger: pl.DataFrame, settings: Study, dates: tuple[date, date]
) -> pl.DataFrame:
    from panelgrove.evaluation import trading_statistics

    calendar, lags = ranked.read("calendar")["timestamp"], settings.triage.decay_lags
    earlier = calendar.filter(calendar < dates[0]).tail(settings.label.horizon)
    previous = load_ranked(ranked, earlier[0], earlier[-1]) if len(earlier) else None
    later = calendar.filter(calendar > dates[1])
    reach = later[lags] if len(later) > lags else date.max
    returns = ranked.read_dates("returns", dates[0], reach) if "returns" in ranked.tables else None
    return trading_statistics(load_ranked(ranked, *dates), previous, returns, ledger, settings)


@stage(
    group="models",
    settings=(
        "portfolio",
        "label.horizon",
        "panel.entity",
        "panel.frequency",
        "panel.size",
        "triage.confidence",
        "triage.groups",
        "triage.small_firms",
    ),
    exports=TABLES,
    hindsight=("portfolio_scores", "portfolio_years", "portfolio_costs"),
    chart="net_value",
)
def portfolio_scores(
    predictions: pl.DataFrame, labeled_panel: Entry, settings: Study, build: Build
) -> dict[str, pl.DataFrame]:
    """What each model's long-short portfolio earns over the validation windows, after costs."""
    from panelgrove.portfolio.stored import model_portfolios

    tables = model_portfolios(predictions, labeled_panel, settings)
    scores = tables["portfolio_scores"].select("model", "sharpe_net").drop_nulls().iter_rows()
    build.show({f"{model} net Sharpe": sharpe for model, sharpe in scores})
    return tables


STAGES = [tradability, portfolio_scores]
HOLDOUT_TABLES = tuple(f"holdout_{name}" for name in TABLES)


def holdout_tables(development: Runner, opened: Runner) -> dict[str, pl.DataFrame]:
    """`opened` has one fold, whose validation window is the holdout."""
    opened.build_all("portfolio_scores")
    tables = {name: opened.require("portfolio_scores").read(name) for name in TABLES}
    before = development.require("portfolio_scores").read("portfolio_scores")
    compared = pl.col("annual_gross", "annual_net", "sharpe_gross", "sharpe_net")
    tables["portfolio_scores"] = tables["portfolio_scores"].join(
        before.select("model", compared.name.prefix("validation_")),
        on="model",
        how="left",
        maintain_order="left",
    )
    return {f"holdout_{name}": table for name, table in tables.items()}
