"""Panel trees against aptree: the same splits, the time and the memory."""

import multiprocessing
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import psutil
import ptree
from harness import Market, added_bytes, compare, missed, report, seconds
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits

from panelgrove import trees

MONTHS, SMALL_ROWS = 120, 5000
FEWER_ROWS = 60_000
"""aptree takes several minutes for each of its row-by-row predictors on the whole window."""


@dataclass(frozen=True)
class Window:
    """The first months of the market, raw and prepared."""

    raw: pd.DataFrame
    X: pd.DataFrame
    y: pd.Series
    classes: pd.Series
    weights: pd.Series
    features: list[str]


def window(market: Market, rows: int | None = None) -> Window:
    panel = market.panel.filter(pl.col("timestamp").rank("dense") <= MONTHS).drop_nulls("label")
    if rows is not None:
        panel = panel.filter(pl.int_range(pl.len()).over("timestamp") < -(-rows // MONTHS))
    keys = {"date": "timestamp", "asset_id": "symbol"}
    raw = panel.select(*market.features, **keys).to_pandas()
    label = panel["label"].to_pandas()
    X, y, weights = trees.DataHandler().fit_transform(raw, label, ret_series_for_vol=label)
    classes = (y > y.groupby(X["date"]).transform("median")).astype(float)
    return Window(raw, X, y, classes, weights, market.features)


def grow(
    library: ModuleType,
    data: Window,
    predictor: str = "RidgeRegressor",
    criterion: str = "WeightedR2DiffCriterion",
    alpha: float | None = None,
    **params: Any,
) -> Any:
    """One tree of depth 3 on every core, unguarded unless `params` says otherwise."""
    model = getattr(library, predictor)(**({} if alpha is None else {"alpha": alpha}))
    params = ({"significance": None} if library is trees else {}) | {"n_jobs": -1} | params
    engine = library.PanelTreeEngine(model, getattr(library, criterion)(), verbose=0, **params)
    label = data.classes if criterion == "ClassificationCriterion" else data.y
    weights = data.weights.to_numpy() if predictor == "VolWeightedRidgeRegressor" else None
    return engine.fit(data.X, label, data.features, weights=weights, time_index="date")


def forest(library: ModuleType, data: Window) -> Any:
    model = library.PanelForest(n_estimators=10, n_jobs=-1, random_state=0)
    return model.fit(data.X, data.y, data.features, time_index="date")


def boost(library: ModuleType, data: Window) -> Any:
    model = library.BoostedPanelTree(n_estimators=3, base_params={"n_jobs": -1}, random_state=0)
    return model.fit(data.X, data.y, data.features)


def prepare(library: ModuleType, data: Window) -> Any:
    return library.DataHandler().fit_transform(data.raw, data.y, ret_series_for_vol=data.y)


def splits(engine: Any) -> list[tuple[int, str, float]]:
    inner = [node for node in engine.get_all_nodes() if not node.is_leaf]
    return [(node.node_id, node.split_feature, round(node.split_threshold, 9)) for node in inner]


def varied_panel(seed: int) -> tuple[Window, dict[str, Any]]:
    """A panel with a planted split, and settings that differ from seed to seed."""
    rng = np.random.default_rng(seed)
    dates, firms, count = rng.integers(20, 60), rng.integers(50, 200), rng.integers(3, 10)
    names = [f"x{number}" for number in range(count)]
    raw = pd.DataFrame(rng.standard_normal((dates * firms, count)), columns=names)
    raw["x2"] = raw["x2"].round(seed % 3)
    raw["date"], raw["asset_id"] = np.divmod(np.arange(len(raw)), firms)
    label = rng.uniform(0, 1) * raw["x1"] * (raw["x0"] > 0) + rng.standard_t(5, len(raw))
    X, y, weights = trees.DataHandler().fit_transform(raw, label, ret_series_for_vol=label)
    params = {
        "predictor": "VolWeightedRidgeRegressor" if seed % 4 == 3 else "RidgeRegressor",
        "criterion": "R2DiffCriterion" if seed % 2 else "WeightedR2DiffCriterion",
        "split_thresholds": "adaptive" if seed % 3 == 0 else None,
        "min_samples": int(rng.integers(50, 200)),
    }
    return Window(raw, X, y, y, weights, names), params


def same_unpenalised(data: Window, **params: Any) -> bool:
    """aptree penalises the intercept, so the two must agree only as the penalty vanishes."""
    ours, peer = (grow(library, data, alpha=1e-7, **params) for library in (trees, ptree))
    return splits(ours) == splits(peer)


def check_varied_panels(panels: int = 24) -> None:
    same = sum(same_unpenalised(data, **given) for data, given in map(varied_panel, range(panels)))
    print(f"Same splits as aptree on {same} of {panels} varied panels.")
    assert same == panels


def _bytes_with_workers() -> int:
    me, total = psutil.Process(), 0
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def _forest_memory(library: str, data: Window) -> float:
    """The peak of this process and its workers, above where it stood with the data loaded."""
    work = partial(forest, trees if library == "ours" else ptree, data)
    added = added_bytes(work, _bytes_with_workers, 0.05)
    get_reusable_executor().shutdown(kill_workers=True)
    return added / 1e9


def forest_memory(library: str, data: Window) -> float:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(_forest_memory, library, data).result()


def side_by_side(name: str, work: Callable[[ModuleType], Any], target: float) -> None:
    # On every core aptree is twice as fast when BLAS keeps to one thread, as it does for us.
    with threadpool_limits(1):
        compare(name, partial(work, trees), partial(work, ptree), target)


def ridge_tree(name: str, data: Window, target: float) -> tuple[Any, Any]:
    """Time both, aptree at the better of one job and all, and return the two trees."""
    ours, grown = grow(trees, data), []
    peer = seconds(lambda: grow(ptree, data, n_jobs=1))
    with threadpool_limits(1):
        peer = min(peer, seconds(lambda: grown.append(grow(ptree, data))))
    verdict = "the same splits"
    if splits(ours) != splits(grown[0]):
        same = same_unpenalised(data)
        verdict = "the same splits once unpenalised" if same else "DIFFERENT splits"
    report(f"{name} ({verdict})", seconds(partial(grow, trees, data)), peer, target)
    return ours, grown[0]


def extra_costs(data: Window) -> None:
    """A significance of 1 tests every candidate at every node, and still grows the whole tree."""
    plain = seconds(partial(grow, trees, data))
    for name, params, limit in (
        ("the test against noise", {"significance": 1.0}, 2),
        ("RankICDiff", {"criterion": "RankICDiffCriterion"}, 10),
    ):
        work = partial(grow, trees, data, **params)
        work()
        ratio = seconds(work) / plain
        verdict = missed(ratio > limit)
        print(
            f"With {name}, a tree takes {ratio:.2f} times as long; the limit is {limit}{verdict}."
        )


def run(market: Market) -> None:
    warnings.simplefilter("ignore")
    data, fewer, small = window(market), window(market, FEWER_ROWS), window(market, SMALL_ROWS)
    size = f"{len(data.X):,} rows"
    ours, peer = ridge_tree(f"ridge tree, {size}", data, 20)
    side_by_side("forest of 10", partial(forest, data=data), 20)
    side_by_side("boosting, 3 rounds", partial(boost, data=data), 15)
    for name, params in {
        "adaptive tree": {"split_thresholds": "adaptive"},
        "honest tree": {"honest": True, "random_state": 0},
        "weighted tree": {"predictor": "VolWeightedRidgeRegressor"},
    }.items():
        side_by_side(name, partial(grow, data=data, **params), 15)
    for name, params in {
        "MeanVariance": {"criterion": "MeanVarianceCriterion"},
        "logit": {"predictor": "RidgeLogitClassifier", "criterion": "ClassificationCriterion"},
        "elastic net": {"predictor": "ElasticNetRegressor", "alpha": 3e-4},
        "PLS": {"predictor": "PLSRegressor"},
    }.items():
        work = partial(grow, data=fewer, max_depth=2, **params)
        side_by_side(f"{name} tree of depth 2, {len(fewer.X):,} rows", work, 5)

    fitted, X, y = {trees: ours, ptree: peer}, data.X, data.y
    side_by_side("predict", lambda library: fitted[library].predict(X), 3)
    side_by_side("evaluate", lambda library: fitted[library].evaluate(X, y, "date"), 3)
    side_by_side("mosaic", lambda lib: lib.MosaicVisualizer(fitted[lib]).build_mosaic(X, y), 3)
    side_by_side("data handler", partial(prepare, data=data), 3)

    size = f"{len(small.X):,} rows"
    ridge_tree(f"ridge tree, {size}", small, 1)
    side_by_side(f"forest of 10, {size}", partial(forest, data=small), 1)
    side_by_side(f"boosting, {size}", partial(boost, data=small), 1)
    side_by_side(f"data handler, {size}", partial(prepare, data=small), 1)

    print()
    extra_costs(data)
    mine, theirs = forest_memory("ours", data), forest_memory("aptree", data)
    verdict = missed(mine >= theirs / 2)
    print(f"A forest of 10 adds {mine:.2f} GB, and aptree's {theirs:.2f} GB{verdict}.")
    check_varied_panels()
