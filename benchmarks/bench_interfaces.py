"""Every command and public function on one market, and the whole study on the large ones."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from commands import Cost, cold_run, cost, variant
from harness import Market, seconds
from sklearn.model_selection import TimeSeriesSplit

from panelgrove import evaluation, regimes, trees
from panelgrove.report import chart
from panelgrove.study import load_study


def command_costs(study_file: Path) -> dict[str, Cost]:
    with TemporaryDirectory() as scratch:
        # A copy, so that the holdout that is opened is not the study's own.
        study, out = variant(study_file, Path(scratch)), Path(scratch, "results")
        at = (study, "--out", out)
        variables = {
            "PANELGROVE_STUDY": str(study),
            "PANELGROVE_OUT": str(Path(scratch, "by_dagster")),
            "DAGSTER_HOME": str(out / "dagster"),
        }
        job = ("job", "execute", "-m", "panelgrove.definitions", "-j", "study")
        panel = load_study(study).panel.path
        return {
            "`panelgrove init`": cost(
                "panelgrove", "init", panel, "--out", Path(scratch, "a.yaml")
            ),
            "`panelgrove run`, cold": cold_run(study, out),
            "`panelgrove run`, unchanged": cost("panelgrove", "run", *at),
            "`dagster job execute`, cold": cost("dagster", *job, variables=variables),
            "`panelgrove audit`": cost("panelgrove", "audit", *at),
            "`panelgrove holdout`": cost("panelgrove", "holdout", *at, "--reason", "benchmark"),
        }


def library_calls(market: Market) -> dict[str, Callable[[], object]]:
    """The calls of a notebook. Trees get the last 120 periods, as in one fold."""
    panel, features = market.panel, market.features
    names = {"features": features, "label": "label", "date": "timestamp"}
    result = evaluation.triage(panel, entity="symbol", **names)
    series = result.ic_timeseries.filter(feature=features[0])["ic"]
    daily = market.daily.rename({"vix": "volatility_index"})
    returns = daily["close"].log().diff().drop_nulls().to_numpy()
    hmm = regimes.RegimeModel().fit(returns)

    window = panel.filter(pl.col("timestamp").rank("dense", descending=True) <= 120)
    raw = window.select("timestamp", "symbol", *features), window["label"], "timestamp", "symbol"
    x, y, _ = trees.DataHandler().fit_transform(*raw)
    data = {"X": x, "y": y, "feature_names": features, "time_index": "timestamp"}
    tree = trees.PanelTreeEngine(verbose=0).fit(**data)
    mosaic = trees.MosaicVisualizer(tree)
    return {
        "`rank_ic`": lambda: evaluation.rank_ic(panel, **names),
        "`mean_test`": lambda: evaluation.mean_test(series),
        "`triage`": lambda: evaluation.triage(panel, entity="symbol", **names),
        "`chart(...).png`": lambda: chart("ranked_features", result).png(),
        "`RegimeModel.fit`": lambda: regimes.RegimeModel().fit(returns),
        "`RegimeModel.filter`": lambda: hmm.filter(returns),
        "`compare_designs`": lambda: regimes.compare_designs(daily, TimeSeriesSplit(5, gap=5)),
        "`DataHandler.fit_transform`": lambda: trees.DataHandler().fit_transform(*raw),
        "`PanelTreeEngine.fit`": lambda: trees.PanelTreeEngine(verbose=0).fit(**data),
        "`PanelTreeEngine.predict`": lambda: tree.predict(x),
        "`PanelTreeEngine.evaluate`": lambda: tree.evaluate(x, y, time_col="timestamp"),
        "`build_mosaic`": lambda: mosaic.build_mosaic(x, y, time_col="timestamp"),
        "`PanelForest(10).fit`": lambda: trees.PanelForest(10, random_state=0).fit(**data),
        "`BoostedPanelTree(10).fit`": lambda: trees.BoostedPanelTree(10).fit(**data),
    }


def interface_seconds(market: Market) -> dict[str, float]:
    times = {name: seconds(call) for name, call in library_calls(market).items()}
    return times | {name: c.seconds for name, c in command_costs(market.study_file).items()}
