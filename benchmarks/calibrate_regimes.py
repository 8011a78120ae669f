"""How often the regime stage finds something where there is nothing.

python benchmarks/calibrate_regimes.py [--runs 200]
"""

import argparse
from datetime import date
from itertools import product

import numpy as np
import polars as pl
from harness import heading, row
from scipy.signal import lfilter

from panelgrove.regimes import RegimeModel, hurst_exponent, ic_by_regime, market_features

DAYS = 2520
FEATURES_PER_RUN = 20
NOISES = {
    "equal noise": (1, 0),
    "volatile x3": (3, 0),
    "calm x3": (1 / 3, 0),
    "AR(1) 0.3": (1, 0.3),
}


def calendar(rows: int) -> np.ndarray:
    return np.datetime64(date(2000, 1, 1)) + np.arange(rows)


def no_regimes_share(tail: float | None, inputs: list[str], runs: int) -> float:
    """The share of independent series, normal or Student t, in which no regimes are found."""
    found = 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        noise = rng.standard_t(tail, DAYS) if tail else rng.standard_normal(DAYS)
        market = pl.DataFrame({"timestamp": calendar(DAYS), "close": np.exp(noise.cumsum() / 100)})
        days = market_features(market).select(inputs).drop_nulls()
        found += RegimeModel().fit(days).regimes_found_
    return 1 - found / runs


def rejection_rate(
    periods: int, horizon: int, noise_ratio: float, persistence: float, runs: int
) -> str:
    """The share of tests under 5% when the mean IC is the same in both states."""
    p_values = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        spells = rng.geometric([1 / 9, 1 / 4], (periods, 2)).ravel()
        state = np.repeat(np.tile([0, 1], periods), spells)[:periods]
        shocks = rng.normal(0, 0.05, (FEATURES_PER_RUN, periods + horizon - 1))
        shocks = lfilter([1], [1, -persistence], shocks)
        overlapping = np.lib.stride_tricks.sliding_window_view(shocks, horizon, axis=1).mean(axis=2)
        series = pl.DataFrame(
            {
                "feature": np.repeat(np.arange(FEATURES_PER_RUN), periods),
                "timestamp": np.tile(calendar(periods), FEATURES_PER_RUN),
                "ic": (0.02 + overlapping * np.where(state, noise_ratio, 1)).ravel(),
            }
        )
        states = pl.DataFrame({"timestamp": calendar(periods), "state": state})
        p_values += ic_by_regime(series, states, horizon=horizon)["p_value"].drop_nulls().to_list()
    return f"{np.mean(np.array(p_values) < 0.05):.1%}" if p_values else "withheld"


def rejection_rates(runs: int) -> None:
    heading("periods", "horizon", *NOISES)
    for periods, horizon in product((12, 24, 120, 312), (1, 3, 12)):
        rates = (rejection_rate(periods, horizon, *noise, runs) for noise in NOISES.values())
        row(periods, horizon, *rates)


def mean_hurst(runs: int) -> float:
    walk = np.exp(np.random.default_rng(0).normal(0, 0.01, 500 * runs).cumsum())
    return pl.DataFrame({"close": walk}).select(hurst_exponent("close").mean()).item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    for inputs in (["returns", "volatility"], ["returns"]):
        for name, tail in {"normal": None, "t(5)": 5, "t(3)": 3}.items():
            share = no_regimes_share(tail, inputs, runs)
            print(f"no regimes found, {name} noise, inputs {inputs}: {share:.1%}", flush=True)
    rejection_rates(runs)
    print(f"mean Hurst exponent of a random walk: {mean_hurst(runs):.3f}")


if __name__ == "__main__":
    main()
