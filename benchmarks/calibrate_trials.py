"""How often the best of 50 trials earns by luck, and how often a real signal is still found.

python benchmarks/calibrate_trials.py STUDY [--searches 300] [--periods 120] [--horizons 1 3 6 12]

A trial is a long-short portfolio of a random, persistent score on the study's real returns, before
costs, which would only hide false discoveries. A real signal is that with a known mean added.
"""

import argparse
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from calibrate_placebos import development_labels
from harness import heading, row

from panelgrove.best import LEVEL
from panelgrove.numerics.inference import holm, mean_test
from panelgrove.records.events import Event
from panelgrove.records.search import search_tests
from panelgrove.records.trials import Series, Trial

TRIALS, PERSISTENCE = 50, 0.98
CASES = {
    "50 unrelated placebos": (0.0, 0.0),
    "50 variants of one placebo": (0.9, 0.0),
    "50 variants of a signal with a Sharpe ratio of 1": (0.9, 1.0),
    "50 variants of a signal with a Sharpe ratio of 1.5": (0.9, 1.5),
}
"""The correlation of the trials' scores, and the true Sharpe ratio."""


def real_returns(study: Path, periods: int) -> np.ndarray:
    """The last development periods, by firm, with NaN where a firm has no return."""
    rows = development_labels(study)
    returns = np.full((rows["period"].max() + 1, rows["firm"].max() + 1), np.nan, np.float32)
    returns[rows["period"], rows["firm"]] = rows["label"].to_numpy()
    returns = returns[-periods:]
    return returns[:, ~np.isnan(returns).all(axis=0)]


def portfolios(returns: np.ndarray, correlation: float, rng: np.random.Generator) -> np.ndarray:
    """Each trial's return in each period: its top fifth of firms less its bottom fifth."""
    shape, series = (TRIALS + 1, returns.shape[1]), []
    state = rng.standard_normal(shape, dtype=np.float32)
    for period in returns:
        listed = ~np.isnan(period)
        scores = (correlation**0.5 * state[0] + (1 - correlation) ** 0.5 * state[1:])[:, listed]
        top, bottom = scores > 0.84, scores < -0.84
        series.append(top @ period[listed] / top.sum(1) - bottom @ period[listed] / bottom.sum(1))
        shocks = rng.standard_normal(shape, dtype=np.float32)
        state = PERSISTENCE * state + (1 - PERSISTENCE**2) ** 0.5 * shocks
    return np.array(series, dtype=float)


def verdicts(series: np.ndarray, horizon: int) -> list[bool]:
    """Whether some trial earns: taken alone, by Holm's adjustment, and by `p_search`."""
    days = pl.date_range(date(1900, 1, 31), date(2100, 1, 1), "1mo", eager=True)[: len(series)]
    run, tried = Event.model_construct(frequency="monthly"), []
    for number, returns in enumerate(series.T):
        p = mean_test(returns, horizon=horizon).p_value
        figures = {"annual_return": returns.mean(), "p_value": p, "p_holm": p}
        one = Series(model="", earned=days.to_list(), returns=returns.tolist(), **figures)
        named = {"settings_digest": str(number), "models": [], "features": {}}
        tried.append((Trial.model_construct(run=run, span=horizon, **named), one))
    alone, gains = np.array([one.p_value for _, one in tried]), series.mean(axis=0) > 0
    return [(p[gains] < LEVEL).any() for p in (alone, holm(alone), search_tests(tried)[0])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path, help="Of monthly returns, with a horizon of 1.")
    parser.add_argument("--searches", type=int, default=300)
    parser.add_argument("--periods", type=int, default=120)
    parser.add_argument("--horizons", type=int, nargs="+", default=[1, 3, 6, 12])
    arguments = parser.parse_args()
    returns, found = real_returns(arguments.study, arguments.periods), {}
    for seed in range(arguments.searches):
        rng = np.random.default_rng(seed)
        drawn = {rho: portfolios(returns, rho, rng) for rho in (0.0, 0.9)}
        for horizon in arguments.horizons:
            for name, (rho, sharpe) in CASES.items():
                if sharpe and (horizon > 1 or seed % 3):
                    continue
                series = drawn[rho] + sharpe * drawn[rho].std(axis=0) / 12**0.5
                windows = np.lib.stride_tricks.sliding_window_view(series, horizon, axis=0)
                found.setdefault((name, horizon), []).append(verdicts(windows.mean(2), horizon))
    heading("trials", "horizon", "searches", "earns, taken alone", "by Holm", "by `p_search`")
    for case, searches in found.items():
        row(*case, len(searches), *(f"{rate:.1%}" for rate in np.mean(searches, axis=0)))


if __name__ == "__main__":
    main()
