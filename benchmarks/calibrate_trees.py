"""How often a guarded tree splits where there is nothing to find, and finds what there is.

python benchmarks/calibrate_trees.py [--runs 200]
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from harness import heading, row
from scipy.signal import lfilter
from scipy.special import ndtr

from panelgrove import trees
from panelgrove.models.training import transform_returns
from panelgrove.simulation import simulate_market

FEATURES = [f"x{number}" for number in range(8)]
MACRO = ["probability", "macro"]


def persistent(rng: np.random.Generator, shape: tuple[int, ...], memory: float) -> np.ndarray:
    shocks = rng.standard_normal((shape[0] + 100, *shape[1:]))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)[100:]


def noise_panel(
    seed: int, shocks: bool = False, horizon: int = 1, dates: int = 120, firms: int = 100
) -> tuple[pd.DataFrame, pd.Series]:
    """Persistent features and date-level series, none of which predicts.

    With `shocks`, every date has a market return, a return to each feature and its own volatility.
    """
    rng = np.random.default_rng(seed)
    span = dates + horizon - 1
    x = persistent(rng, (span, firms, len(FEATURES)), 0.95)
    returns = 0.07 * rng.standard_t(4, (span, firms))
    if shocks:
        returns += rng.normal(0, 0.05, (span, 1)) * rng.normal(1, 0.3, firms)
        returns += np.matvec(x, rng.normal(0, 0.01, (span, len(FEATURES))))
        returns *= np.exp(0.4 * persistent(rng, (span, 1), 0.9))
    label = sum(returns[lag : lag + dates] for lag in range(horizon))
    raw = pd.DataFrame(x[:dates].reshape(dates * firms, -1), columns=FEATURES)
    raw["date"], raw["asset_id"] = np.divmod(np.arange(dates * firms), firms)
    raw["probability"] = np.repeat(1 / (1 + np.exp(-4 * persistent(rng, (dates,), 0.9))), firms)
    raw["macro"] = np.repeat(rng.standard_normal(dates).cumsum(), firms)
    X, y, _ = trees.DataHandler().fit_transform(raw, np.ravel(label))
    return X, y


def split_rate(runs: int, macro: bool, told: bool = False, **panel: Any) -> float:
    """The share of noise panels that a default tree splits. `told` gives it the horizon."""
    splits = 0
    for seed in range(runs):
        X, y = noise_panel(seed, **panel)
        engine = trees.PanelTreeEngine(max_depth=1, horizon=panel["horizon"] if told else None)
        engine.fit(X, y, FEATURES, split_features=FEATURES + MACRO * macro)
        splits += not engine.root_.is_leaf
    return splits / runs


def root_splits(runs: int, criterion: trees.CriterionBase) -> tuple[float, float]:
    """With one real split: the shares of roots that split on it, and on another variable."""
    found = []
    for seed in range(runs):
        X, y = noise_panel(seed, shocks=True)
        # Redrawn each date, so that no other variable shares a lasting pattern with x0.
        X["x0"] = np.random.default_rng([seed, 1]).random(len(X))
        y = y + 0.15 * (X["x1"] - 0.5) * (X["x0"] >= 0.5)
        if isinstance(criterion, trees.ClassificationCriterion):
            y = (y > y.groupby(X["date"]).transform("median")).astype(float)
        engine = trees.PanelTreeEngine(criterion=criterion, max_depth=1)
        found.append(engine.fit(X, y, FEATURES).root_.split_feature)
    return found.count("x0") / runs, 1 - (found.count("x0") + found.count(None)) / runs


def regime_splits(runs: int, share: float) -> float:
    """How often the root finds a slope that exists only in a `share` of the months, which come in
    spells. It competes with 57 features, each of which has a factor return of its own."""
    names, found = [f"x{number}" for number in range(57)], 0
    period, firm = np.divmod(np.arange(120 * 200), 200)
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        x, drift = persistent(rng, (120, 200, 57), 0.9), persistent(rng, (120,), 0.85)
        volatile = drift > np.quantile(drift, 1 - share)
        returns = np.matvec(x, rng.normal(0, 0.004, (120, 57))) + rng.normal(0, 0.03, (120, 200))
        returns += 0.013 * volatile[:, None] * x[..., 0]
        X = pd.DataFrame(ndtr(x.reshape(-1, 57)), columns=names)
        X = X.assign(date=period, asset_id=firm, probability=1.0 * volatile[period])
        engine = trees.PanelTreeEngine(max_depth=1, horizon=1, n_jobs=1)
        engine.fit(X, returns.ravel(), names[:10], split_features=[*names, "probability"])
        found += any(name == "probability" for name, _ in engine.root_.feature_ranking)
    return found / runs


def market_noise(seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Tamed returns of the simulated market, with its slow features that predict nothing."""
    panel = simulate_market(firms=300, months=120, seed=seed, planted=False).panel
    names = {f"noise_{place + 1:02d}": name for place, name in enumerate(FEATURES)}
    raw = panel.select(*names, date="timestamp", asset_id="symbol").rename(names).to_pandas()
    return with_regime(raw, panel["next_return"].to_numpy(), seed)


def with_regime(
    raw: pd.DataFrame, returns: np.ndarray, seed: int
) -> tuple[pd.DataFrame, pd.Series]:
    """Rank the features, tame the returns, and add a probability that means nothing."""
    period = raw["date"].factorize()[0]
    drift = persistent(np.random.default_rng([seed, 1]), (period[-1] + 1,), 0.9)
    raw = raw.assign(date=period, probability=1 / (1 + np.exp(-4 * drift[period])))
    X, y, _ = trees.DataHandler().fit_transform(raw, transform_returns(returns, period, "blend"))
    return X, y


def false_splits(X: pd.DataFrame, y: pd.Series, seed: int) -> dict[str, bool]:
    """Plant each pattern in a label of unit variance. Does a default tree then split wrongly?"""
    regressors, x = FEATURES[:4], X[FEATURES] - 0.5

    def grow(label: pd.Series, depth: int = 1, on: list[str] | None = None) -> trees.PanelTreeNode:
        criterion = trees.WeightedR2DiffCriterion()
        engine = trees.PanelTreeEngine(criterion=criterion, max_depth=depth, horizon=1, n_jobs=1)
        variables = on or [*FEATURES, "probability"]
        return engine.fit(X, label, regressors, split_features=variables).root_

    high = x >= 0
    cell = np.where(high["x4"], 2 + high["x5"], high["x6"])
    tree = grow(y + np.array([0, 1, 2.5, 3.5])[cell] * x["x0"], depth=3)
    inner = [node for node in tree.walk() if not node.is_leaf]
    slopes = 0.15 * persistent(np.random.default_rng([seed, 2]), (X["date"].max() + 1, 4), 0.3)
    wandering = np.vecdot(slopes[X["date"]], x[regressors])
    return {
        "nothing": not grow(y).is_leaf,
        "three real splits": any(np.ptp(cell[node.get_samples()]) == 0 for node in inner),
        "a main effect of a split variable": not grow(y + 0.3 * x["x7"]).is_leaf,
        "slopes that wander": not grow(y + wandering, on=["probability"]).is_leaf,
        "the same, with every split variable": not grow(y + wandering).is_leaf,
    }


def false_split_rates(
    runs: int, panel: Callable[[int], tuple[pd.DataFrame, pd.Series]]
) -> pd.Series:
    return pd.DataFrame([false_splits(*panel(seed), seed) for seed in range(runs)]).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    heading("planted in the simulated market", "trees with a false split")
    for name, rate in false_split_rates(runs, market_noise).items():
        row(name, f"{rate:.1%}")
    heading("noise", "panels with a split")
    for name, case in {
        "independent returns": {"macro": False},
        "common date shocks": {"macro": False, "shocks": True},
        "shocks, and date-level split variables": {"macro": True, "shocks": True},
    }.items():
        row(name, f"{split_rate(runs, **case):.1%}")
    for horizon, dates in ((3, 120), (6, 120), (12, 120), (12, 360), (5, 750)):
        case = {"macro": True, "shocks": True, "horizon": horizon, "dates": dates}
        read, told = (split_rate(runs, told=told, **case) for told in (False, True))
        name = f"the same, horizon {horizon} over {dates} dates"
        row(name, f"{told:.1%} given the horizon, {read:.1%} without")
    heading("volatile months", "roots at which the regime beats noise")
    for share in (0.1, 0.15, 0.25):
        row(f"{share:.0%}", f"{regime_splits(runs, share):.1%}")
    heading("criterion", "the real split", "a noise split")
    for kind in trees.CriterionBase.__subclasses__():
        real, false = root_splits(runs, kind())
        row(kind.__name__, f"{real:.1%}", f"{false:.1%}")


if __name__ == "__main__":
    main()
