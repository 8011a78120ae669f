"""`panelgrove run` from a cold folder, beside the same study done with today's libraries."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from bench_evaluation import peer_triage
from bench_regimes import monthly_folds, plain_regime_stage
from commands import cold_run, cost, variant
from harness import Market, load_market, report
from ml4t.diagnostic.metrics import cross_sectional_ic_series
from ptree import DataHandler, PanelTreeEngine, RidgeRegressor, WeightedR2DiffCriterion
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from panelgrove.panel.fold import Fold

AS_THE_PEERS = {"models": ["ridge", "tree"], "trees": {"regressors": "all"}}


def peer_study(study_file: Path) -> dict[str, float]:
    """The seconds of each stage. The peers get every core where they can use them.

    They are spared what they do not offer: triage per fold, tradability, the test against noise,
    checks, storage and the report.
    """
    clock = [time.perf_counter()]

    def lap() -> float:
        clock.append(time.perf_counter())
        return clock[-1] - clock[-2]

    market = load_market(study_file)
    laps = {"reading": lap()}
    features = sorted(peer_triage(market.panel, market.features).clusters)
    laps["evaluation"] = lap()
    probabilities, _ = plain_regime_stage(market)
    laps["regimes"] = lap()
    frame = market.panel.select("timestamp", "symbol", *features).to_pandas()
    label = market.panel.select(pl.col("label") - pl.mean("label").over("timestamp")).to_pandas()
    # By default aptree drops the columns that have few distinct values.
    handler = DataHandler(min_unique_frac=0)
    ranked, target, _ = handler.fit_transform(frame, label["label"], "timestamp", "symbol")
    panel = pl.from_pandas(ranked.assign(label=target)).cast({"timestamp": pl.Date})
    predictions = pl.concat(
        _peer_fold(panel, features, fold, probabilities.filter(fold=fold.fold))
        for fold in monthly_folds(market)
    )
    keys = {"date_col": "timestamp", "entity_col": "symbol", "ret_col": "label"}
    for model in ("ridge", "tree"):
        cross_sectional_ic_series(predictions.drop("label"), predictions, pred_col=model, **keys)
    return laps | {"trees": lap()}


def _peer_fold(
    panel: pl.DataFrame, features: list[str], fold: Fold, probabilities: pl.DataFrame
) -> pl.DataFrame:
    window = panel.filter(pl.col("timestamp").is_between(fold.train_start, fold.val_end))
    window = window.sort("timestamp").join_asof(probabilities, on="timestamp").fill_null(0.5)
    train = window.filter(pl.col("timestamp") <= fold.train_end).to_pandas()
    validation = window.filter(pl.col("timestamp") >= fold.val_start)
    rows = validation.to_pandas()
    tree = PanelTreeEngine(RidgeRegressor(), WeightedR2DiffCriterion(), n_jobs=-1, verbose=0)
    # aptree's best setting: a job per core, with BLAS on one thread.
    with threadpool_limits(1):
        tree.fit(train, train["label"], feature_names=[*features, "p_volatile"])
    ridge = Ridge().fit(train[features], train["label"])
    return validation.select("timestamp", "symbol", "label").with_columns(
        ridge=ridge.predict(rows[features]), tree=tree.predict(rows)
    )


def run(market: Market) -> None:
    with TemporaryDirectory() as scratch:
        study = variant(market.study_file, Path(scratch), **AS_THE_PEERS)
        out = Path(scratch, "results")
        # The first run compiles the kernels, once per installation.
        _, cold = cold_run(study, out), cold_run(study, out)
        again = cost("panelgrove", "run", study, "--out", out)
    laps = peer_study(market.study_file)
    stages = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in laps.items())
    report(f"The whole study (peers: {stages})", cold.seconds, sum(laps.values()), 20)
    print(f"| Its peak memory | | {cold.gigabytes:.2f} GB | | under 2 |")
    print(f"| An unchanged rerun | | {again.seconds:.2f} | | under 5 |")
    print(f"| `panelgrove --help` | | {cost('panelgrove', '--help').seconds:.2f} | | under 0.5 |")
