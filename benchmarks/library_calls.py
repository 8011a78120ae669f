"""The calls of a notebook, by name, each ready to be timed."""

from collections.abc import Callable, Iterator
from functools import partial

import polars as pl
from command_calls import Workspace
from harness import Market
from sklearn.model_selection import TimeSeriesSplit

import panelgrove as pg
from panelgrove import evaluation, regimes, signals, trees
from panelgrove.cli.notebook import run_study
from panelgrove.inputs import open_panel, read_label
from panelgrove.live import score_frame
from panelgrove.models import FrontierModel, load_fitted_model
from panelgrove.panel import build_timeline, make_folds
from panelgrove.portfolio import backtest, rebalance
from panelgrove.portfolio.risk import RiskModel
from panelgrove.records.comparison import compare_studies
from panelgrove.report import chart
from panelgrove.report.exports import to_csv, to_latex
from panelgrove.simulation import simulate_market, simulate_prices
from panelgrove.study import load_study

Calls = Iterator[tuple[str, Callable[[], object]]]
KEYS = {"date": "timestamp", "entity": "symbol"}
TRAINING = 120
"""Models are fitted on this many periods, as in one fold."""


def study_calls(market: Market, space: Workspace) -> Calls:
    """`space` holds the results of the commands."""
    yield from _data_calls(market)
    yield from _evaluation_calls(market, space)
    yield from _regime_calls(market)
    yield from _model_calls(market)
    yield from _portfolio_calls(market)
    yield from _result_calls(market, space)


def price_calls(bars: pl.DataFrame, index: pl.DataFrame) -> Calls:
    from_prices = partial(signals.signals_from_prices, bars, market=index)
    own, periods = {"downside": "avg(least(ret, 0))"}, signals.summarize_periods(bars, market=index)
    inputs = [name for name in (*bars.columns, "market") if name not in KEYS.values()]
    yield "`signals_from_prices`", from_prices
    yield "`signals_from_prices`, weekly", partial(from_prices, "weekly")
    yield "`signals_from_prices`, with a signal in SQL", partial(from_prices, signals=own)
    yield "`summarize_periods`", partial(signals.summarize_periods, bars, market=index)
    yield (
        "`signal_expressions`, evaluated",
        lambda: periods.select(**signals.signal_expressions(inputs=inputs)),
    )
    size = bars["symbol"].n_unique(), index.height
    yield "`simulate_prices`", partial(simulate_prices, *size)


def _data_calls(market: Market) -> Calls:
    study = load_study(market.study_file)
    keys, label = open_panel(study).keys, read_label(study)
    calendar = build_timeline(keys, label, study).calendar
    yield "`load_study`", partial(load_study, market.study_file)
    yield "`open_panel`", lambda: open_panel(study).keys
    yield "`read_label`", partial(read_label, study)
    yield "`build_timeline`", partial(build_timeline, keys, label, study)
    yield "`make_folds`", partial(make_folds, calendar, study)
    months = calendar.height
    size = {"firms": keys.height // months, "months": months, "noise": len(market.features) - 8}
    yield "`simulate_market`", partial(simulate_market, **size)


def _evaluation_calls(market: Market, space: Workspace) -> Calls:
    panel, (first, second, *_) = market.panel, market.features
    names = {"features": market.features, "label": "label"}
    triage = partial(evaluation.triage, panel, **names, **KEYS)
    result = triage(tradable=False)
    series = result.ic_timeseries.filter(feature=first)["ic"]
    yield "`rank_ic`", partial(evaluation.rank_ic, panel, **names, date="timestamp")
    yield "`ic_test`", partial(evaluation.ic_test, panel, first, "label", **KEYS, against=second)
    yield "`mean_test`", partial(evaluation.mean_test, series)
    yield "`bootstrap_interval`", partial(evaluation.bootstrap_interval, series)
    yield "`false_discovery`", partial(evaluation.false_discovery, result.ledger["p_value"])
    yield "`triage`", triage
    yield (
        "`triage`, with a candidate and factors",
        partial(triage, candidates=second, factors=space.factors),
    )
    yield "`chart(...).png`", lambda: chart("ranked_features", result).png()
    yield "`to_csv`, the ledger", partial(to_csv, result.ledger)
    yield "`to_latex`, the ledger", partial(to_latex, result.ledger)


def _regime_calls(market: Market) -> Calls:
    daily = _index(market)
    days = daily.with_columns(returns=pl.col("close").log().diff()).drop_nulls("returns")
    returns = days["returns"].to_numpy()
    hmm = regimes.RegimeModel().fit(returns)
    states = days.select("timestamp", state=pl.Series(hmm.filter(returns).argmax(axis=1)))
    decisions = market.panel.select("timestamp", decision_time="timestamp").unique()
    ics = evaluation.rank_ic(
        market.panel, features=market.features, label="label", date="timestamp"
    )
    bars = days.with_columns(
        high=pl.col("close") * 1.01, low=pl.col("close") * 0.99, volume=pl.col("returns").abs()
    )
    indicators = {
        "volatility": regimes.realized_volatility("returns"),
        "garch": regimes.garch_forecast("returns"),
        "entropy": regimes.rolling_entropy("returns"),
        "hurst": regimes.hurst_exponent("close"),
        "choppiness": regimes.choppiness("high", "low", "close"),
        "regime": (regime := regimes.market_regime("high", "low", "close", "volume")),
        **regimes.volatility_regime_shares("close"),
        **regimes.regime_conditional("returns", regime),
    }
    yield "`market_features`", partial(regimes.market_features, daily)
    yield "The eight indicators", partial(bars.select, **indicators)
    yield "`RegimeModel.fit`", lambda: regimes.RegimeModel().fit(returns)
    yield "`RegimeModel.filter`", partial(hmm.filter, returns)
    yield "`as_of`", partial(regimes.as_of, states, decisions)
    yield "`ic_by_regime`", partial(regimes.ic_by_regime, ics, regimes.as_of(states, decisions))
    yield "`compare_designs`", partial(regimes.compare_designs, daily, TimeSeriesSplit(5, gap=5))


def _model_calls(market: Market) -> Calls:
    window, features = _latest(market, TRAINING), market.features
    raw = window.select("timestamp", "symbol", *features), window["label"], "timestamp", "symbol"
    x, y, _ = trees.DataHandler().fit_transform(*raw)
    data = {"X": x, "y": y, "feature_names": features, "time_index": "timestamp"}
    tree = trees.PanelTreeEngine(verbose=0).fit(**data)
    mosaic = trees.MosaicVisualizer(tree)
    frontier = FrontierModel(**KEYS).fit(window, "label", features)
    yield "`DataHandler.fit_transform`", lambda: trees.DataHandler().fit_transform(*raw)
    yield "`PanelTreeEngine.fit`", lambda: trees.PanelTreeEngine(verbose=0).fit(**data)
    yield "`PanelTreeEngine.predict`", partial(tree.predict, x)
    yield "`PanelTreeEngine.evaluate`", partial(tree.evaluate, x, y, time_col="timestamp")
    yield "`build_mosaic`", partial(mosaic.build_mosaic, x, y, time_col="timestamp")
    yield "`PanelForest(10).fit`", lambda: trees.PanelForest(10, random_state=0).fit(**data)
    yield "`BoostedPanelTree(10).fit`", lambda: trees.BoostedPanelTree(10).fit(**data)
    yield "`FrontierModel.fit`", lambda: FrontierModel(**KEYS).fit(window, "label", features)
    yield "`FrontierModel.predict`", partial(frontier.predict, window)
    yield "`FrontierModel.bets`", frontier.bets


def _portfolio_calls(market: Market) -> Calls:
    score = market.features[1]
    plain = partial(backtest, market.panel, score=score, label="label", **KEYS)
    scores = _latest(market, 1)[score].to_numpy()
    yield "`backtest`", plain
    yield "`backtest`, with a band", partial(plain, weights="equal", band=0.1, speed=0.5)
    yield "`rebalance`", partial(rebalance, scores, held=0 * scores.argsort())
    frame = market.panel.with_columns(dollar_volume=1e7)
    build = partial(pg.Panel, frame, **KEYS, label="label", features=market.features)
    panel = build()
    predict = partial(pg.walk_forward, pg.FrontierModel(), panel, pg.WalkForward(5, 60, 12))
    yield "`Panel`, with its ranks", lambda: build().ranks
    yield "`walk_forward`, five folds of `FrontierModel`", predict
    yield (
        "`backtest` of those with a `Fund`",
        partial(backtest, panel, score=predict(), policy=pg.Fund()),
    )
    yield "`backtest`, with `MarketCosts`", partial(backtest, panel, score=score)
    yield "`RiskModel.forecasts`, one date", lambda: RiskModel().forecasts(panel)(panel.dates[-1])
    yield "`paper_tables`, one feature", partial(pg.paper_tables, panel, score)
    window = panel.window(max(0, len(panel.dates) - TRAINING), len(panel.dates))
    for model in (pg.RidgeModel, pg.TreeModel, pg.HoldingModel):
        yield f"`{model.__name__}.fit`", lambda model=model: model().fit(window.replace())


def _result_calls(market: Market, space: Workspace) -> Calls:
    models = pl.read_parquet(space.results / "tables" / "live_models.parquet")
    definition, newest = models["definition"][-1], _latest(market, 1)
    scoring = partial(score_frame, definition, newest, _index(market))
    yield "`load_fitted_model`", partial(load_fitted_model, definition)
    yield "`score_frame`, one period", scoring
    yield "`score_frame`, with contributions", partial(scoring, contributions=True)
    yield "`run_study`, unchanged", partial(run_study, space.extended, space.extended_results)
    yield "`compare_studies`", partial(compare_studies, space.results, space.extended_results)


def _index(market: Market) -> pl.DataFrame:
    return market.daily.rename({"vix": "volatility_index"}, strict=False)


def _latest(market: Market, periods: int) -> pl.DataFrame:
    return market.panel.filter(pl.col("timestamp").rank("dense", descending=True) <= periods)
