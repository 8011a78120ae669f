"""How often the evaluation finds something where there is nothing. Prints Markdown tables."""

from itertools import product

import numpy as np
import polars as pl
from harness import heading, row

from panelgrove.evaluation import bootstrap_interval, mean_test, triage
from panelgrove.simulation import simulate_market

SERIES, BOOTSTRAPPED, MARKETS = 20_000, 4_000, 200
SHAPES = list(product((12, 24, 120, 312), (1, 3, 12)))


def mean_tests() -> None:
    """Each value is the sum of `horizon` independent normals, and neighbours share all but one."""
    heading("periods", "horizon", "`p_value`", "bootstrap interval", "`hac_p`")
    for n, horizon in SHAPES:
        totals = np.random.default_rng(n + horizon).normal(size=(SERIES, n + horizon)).cumsum(1)
        series = totals[:, horizon:] - totals[:, :-horizon]
        tests = [mean_test(values, horizon=horizon) for values in series]
        bounds = [bootstrap_interval(values, horizon=horizon) for values in series[:BOOTSTRAPPED]]
        low, high = np.transpose(bounds)
        rates = (
            share_under(0.05, np.array([test.p_value for test in tests])),
            share_under(0, np.minimum(-low, high)),
            share_under(0.05, np.array([test.hac_p for test in tests])),
        )
        row(n, horizon, *rates)


def share_under(limit: float, values: np.ndarray) -> str:
    return "withheld" if np.isnan(values).all() else f"{np.mean(values < limit):.1%}"


def search(firms: int, months: int, noise: int, seed: int) -> pl.DataFrame:
    market = simulate_market(firms, months, seed, planted=False, noise=noise)
    names = {"label": "next_return", "date": "timestamp", "entity": "symbol"}
    quick = {"tradable": False, "settings": {"bootstrap_draws": 200}}
    return triage(market.panel, features=market.features, **names, **quick).search_accounting


def null_markets() -> None:
    heading("firms", "months", "features", "any confirmed", "unconfirmed", "noise estimate")
    for firms, months, noise in [(300, 180, 8), (150, 120, 49)]:
        found = pl.concat(search(firms, months, noise, seed) for seed in range(MARKETS))
        means = (f"{found[name].mean():.2f}" for name in ("unconfirmed", "unconfirmed_by_noise"))
        row(firms, months, found["candidates"][0], f"{(found['confirmed'] > 0).mean():.1%}", *means)


def main() -> None:
    mean_tests()
    null_markets()


if __name__ == "__main__":
    main()
