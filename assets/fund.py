"""What a fund of real size would have earned on each model's scores."""

import logging
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from panelgrove.assets.development import SEAL, check_seal
from panelgrove.assets.models import FITTING, fold_panel
from panelgrove.cache.build import Build
from panelgrove.cache.entry import Entry
from panelgrove.cache.pool import Pool
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.stage import Stage, stage
from panelgrove.errors import InputError, UndeclaredSetting
from panelgrove.panel.fold import Fold, read_folds
from panelgrove.panel.spec import SPEC_KEYS
from panelgrove.study import Study
from panelgrove.tables.fund import FUND_SCORES

if TYPE_CHECKING:
    from panelgrove.panel.panel import Panel
    from panelgrove.portfolio.risk import Forecasts

Tables = dict[str, pl.DataFrame]
_log = logging.getLogger("panelgrove.inputs")


@stage(group="development", needs="prices", checks=(SEAL,), exports=())
def daily_returns(folds: Entry, build: Build) -> None:
    """Each firm's daily returns up to the seal, for the risk model."""
    seal = folds.read("seal").item()
    known = build.inputs["prices"].read("daily_returns").filter(pl.col("timestamp") < seal)
    check_seal(build, known, seal, "daily returns")
    build.draft.write(daily_returns=known)


@stage(group="fund", settings=(*FITTING, "triage"), exports=())
def fund_warmup(
    labeled_panel: Entry,
    prediction_files: Entry,
    folds: pl.DataFrame,
    settings: Study,
    pool: Pool,
    daily_returns: Entry | None = None,
) -> Tables:
    """The record with which the fund begins: each model is fitted on the start of the first
    training window, and judged on the dates from there to the first validation."""
    stored = StoredPanel.of(labeled_panel, settings)
    if not stored.has("volume"):
        return {}
    judge = partial(_warm_up, stored, prediction_files, daily_returns, settings)
    return pool.map(judge, read_folds(folds)[:1])[0]


def _warm_up(
    stored: StoredPanel, files: Entry, daily: Entry | None, settings: Study, first: Fold
) -> Tables:
    from panelgrove.fund.backtesting import earlier_record
    from panelgrove.models.catalog import study_models
    from panelgrove.models.fitting import warm_up

    given = files.read_dates("given", first.train_start, first.val_start) if files.tables else None
    try:
        panel, models = fold_panel(stored, first, settings), study_models(settings, given)
        predictions = warm_up(models, panel, first, settings.triage)
    except UndeclaredSetting:
        raise
    except InputError as error:
        _log.warning(
            "Note: the fund begins with no record, so it trades little at first. %s", error
        )
        return {}
    panel, risk = panel_and_risk(stored, daily, predictions["timestamp"])
    return {"fund_record": earlier_record(panel, predictions, risk)}


@stage(
    group="fund",
    settings=("fund", "liquidity", *SPEC_KEYS, "triage.confidence"),
    exports=FUND_SCORES,
)
def fund_scores(
    predictions: pl.DataFrame,
    model_scores: pl.DataFrame,
    labeled_panel: Entry,
    fund_warmup: Entry,
    settings: Study,
    build: Build,
    pool: Pool,
    daily_returns: Entry | None = None,
) -> Tables:
    """Each model's fund over the validation windows: its book, costs, risk, capacity and the
    sources of its return. Its tables are empty if the volumes were set aside."""
    from panelgrove.models.scoring import unstopped

    predictions = unstopped(predictions, model_scores)
    stored = StoredPanel.of(labeled_panel, settings)
    (tables,) = pool.map(partial(_run, stored, fund_warmup, daily_returns, settings), [predictions])
    scores = tables["fund_scores"].select("model", "sharpe_net").drop_nulls().iter_rows()
    build.show({f"{model} net Sharpe": sharpe for model, sharpe in scores})
    return tables


def _run(
    stored: StoredPanel, warmup: Entry, daily: Entry | None, settings: Study, rows: pl.DataFrame
) -> Tables:
    from panelgrove.fund import Fund
    from panelgrove.fund.backtesting import SCHEMAS, fund_tables
    from panelgrove.portfolio.costs import MarketCosts
    from panelgrove.portfolio.tables import scores_by_model

    if rows.is_empty() or not stored.has("volume") or settings.fund is None:
        return {name: pl.DataFrame(schema=schema) for name, schema in SCHEMAS.items()}
    panel, risk = panel_and_risk(stored, daily, rows["timestamp"])
    fund, costs = Fund(**settings.fund.model_dump()), MarketCosts.of(settings.liquidity)
    earlier: Tables = {
        n: warmup.read(n) for n in ("fund_record", "fund_returns") if n in warmup.tables
    }
    scores = scores_by_model(panel, rows)
    return fund_tables(panel, scores, fund, costs, risk, settings.triage.confidence, earlier)


def panel_and_risk(
    stored: StoredPanel, daily: Entry | None, dates: pl.Series
) -> tuple["Panel", "Forecasts"]:
    """The rows of the span of `dates`, and their risk from all that was known before them."""
    from panelgrove.portfolio.risk import RiskModel, distinct_features

    panel, first = stored.to_simulate(dates), stored.blocks[0][0]
    features = distinct_features(stored.load(first, first))
    history = stored.load(last=panel.dates[-1], features=features)
    returns = None if daily is None else daily.read("daily_returns")
    factors = history.between(panel.dates[0])
    panel = panel.replace(features=factors.features, ranks=factors.ranks, levels=factors.levels)
    return panel, RiskModel().forecasts(history, returns)


def stages_for(study: Study) -> list[Stage]:
    if not study.has_fund:
        return []
    return [*([daily_returns] if study.prices else []), fund_warmup, fund_scores]
