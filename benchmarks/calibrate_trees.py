"""How often a guarded tree splits where there is nothing to find.

python benchmarks/calibrate_trees.py [--runs 200]
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from panelgrove import trees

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    print("| noise | panels with a split |\n|---|---|")
    for name, case in {
        "independent returns": {"macro": False},
        "common date shocks": {"macro": False, "shocks": True},
        "shocks, and date-level split variables": {"macro": True, "shocks": True},
    }.items():
        print(f"| {name} | {split_rate(runs, **case):.1%} |", flush=True)
    for horizon, dates in ((3, 120), (6, 120), (12, 120), (12, 360), (5, 750)):
        case = {"macro": True, "shocks": True, "horizon": horizon, "dates": dates}
        read, told = (split_rate(runs, told=told, **case) for told in (False, True))
        name = f"the same, horizon {horizon} over {dates} dates"
        print(f"| {name} | {told:.1%} given the horizon, {read:.1%} without |", flush=True)
    print("\n| criterion | the real split | a noise split |\n|---|---|---|")
    for kind in trees.CriterionBase.__subclasses__():
        real, false = root_splits(runs, kind())
        print(f"| {kind.__name__} | {real:.1%} | {false:.1%} |", flush=True)


if __name__ == "__main__":
    main()
