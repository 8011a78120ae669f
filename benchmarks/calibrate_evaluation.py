"""How often the evaluation finds something where there is nothing. Prints Markdown tables."""

import numpy as np
import polars as pl

from panelgrove.evaluation import bootstrap_interval, mean_test, triage
from panelgrove.simulation import simulate_market

SERIES, BOOTSTRAPPED, MARKETS = 20_000, 2_000, 200
SHAPES = [(312, 1), (312, 12), (120, 12), (1000, 21), (120, 1), (24, 1), (12, 1), (6, 1), (24, 12)]


def mean_tests() -> None:
    """Each value is the sum of `horizon` independent normals, and neighbours share all but one."""
    print("| periods | horizon | `p_value` | `hac_p` | bootstrap interval |\n|---|---|---|---|---|")
    for n, horizon in SHAPES:
        totals = np.random.default_rng(n + horizon).normal(size=(SERIES, n + horizon)).cumsum(1)
        series = totals[:, horizon:] - totals[:, :-horizon]
        tests = [mean_test(values, horizon=horizon) for values in series]
        bounds = [bootstrap_interval(values, horizon=horizon) for values in series[:BOOTSTRAPPED]]
        rates = (
            np.mean([test.p_value < 0.05 for test in tests]),
            np.mean([test.hac_p < 0.05 for test in tests]),
            np.mean([not low <= 0 <= high for low, high in bounds]),
        )
        print(f"| {n} | {horizon} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


def search(firms: int, months: int, noise: int, seed: int) -> pl.DataFrame:
    market = simulate_market(firms, months, seed, planted=False, noise=noise)
    names = {"label": "next_return", "date": "timestamp", "entity": "symbol"}
    return triage(market.panel, features=market.features, tradable=False, **names).search_accounting


def null_markets() -> None:
    print("\n| firms | months | features | any confirmed | unconfirmed | noise estimate |")
    print("|---|---|---|---|---|---|")
    for firms, months, noise in [(150, 312, 49), (300, 180, 8), (150, 120, 49)]:
        found = pl.concat(search(firms, months, noise, seed) for seed in range(MARKETS))
        print(
            f"| {firms} | {months} | {found['candidates'][0]} "
            f"| {(found['confirmed'] > 0).mean():.1%} | {found['unconfirmed'].mean():.2f} "
            f"| {found['unconfirmed_by_noise'].mean():.2f} |",
            flush=True,
        )


def main() -> None:
    mean_tests()
    null_markets()


if __name__ == "__main__":
    main()
