"""What each model would earn after costs."""

from functools import partial

import polars as pl

from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.pool import Pool
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.stage import stage
from panelgrove.panel.spec import SPEC_KEYS
from panelgrove.study import Study
from panelgrove.tables.portfolios import PORTFOLIO_SCORES


@stage(
    group="models",
    settings=(
        "portfolio",
        "liquidity",
        "prices.volume",
        *SPEC_KEYS,
        "triage.confidence",
        "triage.groups",
        "triage.small_firms",
    ),
    exports=PORTFOLIO_SCORES,
)
def portfolio_scores(
    predictions: pl.DataFrame,
    model_scores: pl.DataFrame,
    labeled_panel: Entry,
    settings: Study,
    build: Build,
    pool: Pool,
) -> dict[str, pl.DataFrame]:
    """What each model's long-short portfolio earns over the validation windows, after costs."""
    from panelgrove.models.scoring import unstopped

    stored, rows = StoredPanel.of(labeled_panel, settings), unstopped(predictions, model_scores)
    (tables,) = pool.map(partial(_simulate, stored, settings), [rows])
    scores = tables["portfolio_scores"].select("model", "sharpe_net").drop_nulls().iter_rows()
    build.show({f"{model} net Sharpe": sharpe for model, sharpe in scores})
    return tables


def _simulate(stored: StoredPanel, settings: Study, rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    from panelgrove.portfolio.tables import model_portfolios

    return model_portfolios(stored.to_simulate(rows["timestamp"]), rows, settings)


STAGES = [portfolio_scores]
