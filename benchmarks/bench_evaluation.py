"""Feature evaluation beside ml4t-diagnostic, Polars and pandas: speed, memory and agreement."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import psutil
from harness import Market, added_bytes, load_market, report, row, seconds
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from panelgrove.evaluation import (
    Triage,
    false_discovery,
    rank_ic,
    tradability,
    triage,
)
from panelgrove.panel.panel import Panel
from panelgrove.portfolio import ProportionalCosts
from panelgrove.study.triage import TriageSettings

KEYS = ["timestamp", "symbol"]
MIN_OBS, GROUPS = 30, 5


@dataclass(frozen=True)
class PeerTriage:
    ic: pl.DataFrame
    """feature, timestamp and ic."""
    tests: pl.DataFrame
    """feature, ic_mean, hac_t, hac_p and fdr_p."""
    shapes: pl.DataFrame
    """feature, group, mean_label and median_label."""
    correlation: pd.DataFrame
    clusters: dict[str, int]


def peer_ic(panel: pl.DataFrame, features: list[str]) -> pl.DataFrame:
    """The IC series by ml4t-diagnostic, which takes one feature at a time."""
    from ml4t.diagnostic.metrics import cross_sectional_ic_series

    names = {"ret_col": "label", "date_col": "timestamp", "entity_col": "symbol"}
    labels = panel.select(*KEYS, "label")
    return pl.concat(
        cross_sectional_ic_series(
            panel.select(*KEYS, feature), labels, pred_col=feature, min_obs=MIN_OBS, **names
        ).select(pl.lit(feature).alias("feature"), "timestamp", pl.col("ic").fill_nan(None))
        for feature in features
    ).sort("feature", "timestamp")


def polars_ic(panel: pl.DataFrame, features: list[str]) -> pl.DataFrame:
    correlations = (pl.corr(feature, "label", method="spearman") for feature in features)
    return panel.group_by("timestamp").agg(correlations)


def peer_triage(panel: pl.DataFrame, features: list[str]) -> PeerTriage:
    """IC and its tests by ml4t-diagnostic, shapes by Polars, and redundancy by pandas.

    `panel` has timestamp, symbol, label and the features. Features under the coverage floor are
    skipped, and the correlations pool up to about 400 evenly spaced dates.
    """
    from ml4t.diagnostic.evaluation.stats import benjamini_hochberg_fdr
    from ml4t.diagnostic.metrics import compute_ic_hac_stats

    covered = [name for name in features if panel[name].count() >= 0.7 * panel.height]
    ic = peer_ic(panel, covered).drop_nulls()
    rows = []
    for (feature,), series in ic.group_by("feature", maintain_order=True):
        test = compute_ic_hac_stats(series, label_horizon=1)
        rows.append((feature, test["mean_ic"], test["t_stat"], test["p_value"]))
    tests = pl.DataFrame(rows, ["feature", "ic_mean", "hac_t", "hac_p"], orient="row")
    adjusted = benjamini_hochberg_fdr(tests["hac_p"].to_list(), return_details=True)
    tests = tests.with_columns(fdr_p=pl.Series(adjusted["adjusted_p_values"]))

    dates = panel["timestamp"].unique().sort()
    sampled = dates.gather_every(max(len(dates) // 200, 1)).implode()
    pooled = panel.filter(pl.col("timestamp").is_in(sampled)).select(covered).to_pandas()
    correlation = pooled.corr("spearman")
    distances = squareform(1 - correlation.abs().fillna(0).to_numpy(), checks=False)
    clusters = hierarchy.fcluster(hierarchy.linkage(distances, "single"), 0.3, "distance")
    shapes = pl.concat(_peer_shape(panel, feature) for feature in covered)
    return PeerTriage(ic, tests, shapes, correlation, dict(zip(covered, clusters, strict=True)))


def _peer_shape(panel: pl.DataFrame, feature: str) -> pl.DataFrame:
    # In whole numbers, because Polars' floor division of floats can give 2390.0 // 2390 = 0.
    place = (2 * pl.col(feature).rank() - 2).cast(pl.Int64) * GROUPS // (2 * pl.len())
    return (
        panel.select("timestamp", feature, "label")
        .drop_nulls()
        .group_by("timestamp", group=place.over("timestamp") + 1)
        .agg(mean_label=pl.mean("label"), median_label=pl.median("label"))
        .group_by("group")
        .agg(pl.mean("mean_label", "median_label"))
        .with_columns(feature=pl.lit(feature))
    )


def our_ic(market: Market) -> pl.DataFrame:
    return rank_ic(market.panel, features=market.features, label="label", date="timestamp")


def our_triage(market: Market, *, tradable: bool = False) -> Triage:
    names = {"label": "label", "date": "timestamp", "entity": "symbol"}
    return triage(market.panel, features=market.features, tradable=tradable, **names)


def largest_difference(ours: pl.DataFrame, peer: pl.DataFrame, keys: list[str]) -> float:
    """Over every row and column of `peer`. A value that only one side has gives NaN."""
    columns = [name for name in peer.columns if name not in keys]
    both = peer.join(ours, on=keys, how="left", suffix="_ours")
    ours_too = [f"{name}_ours" for name in columns]
    return float(np.abs(both[columns].to_numpy() - both[ours_too].to_numpy()).max())


def check_agreement(ours: Triage, peer: PeerTriage) -> float:
    """The peer adjusts Newey-West p-values, which our ledger shows but does not decide by."""
    tested = ours.ledger.drop_nulls("hac_p")
    tests = tested.with_columns(fdr_p=pl.Series(false_discovery(tested["hac_p"].to_numpy())))
    difference = np.max(
        [
            largest_difference(ours.ic_timeseries, peer.ic, ["feature", "timestamp"]),
            largest_difference(tests, peer.tests, ["feature"]),
            largest_difference(ours.feature_shapes, peer.shapes, ["feature", "group"]),
        ]
    )
    if not difference < 1e-9:
        raise AssertionError(f"ICs, tests or shapes differ from the peers' by {difference}.")
    return float(difference)


def tradability_seconds(market: Market, ours: Triage) -> float:
    """The four trading tables, from the ranks that the ledger has already paid for."""
    names = {"label": "label", "date": "timestamp", "entity": "symbol"}
    panel = Panel(market.panel, features=market.features, **names)
    known = ours.ledger, ours.feature_correlations

    def work() -> object:
        return tradability(panel, *known, TriageSettings(), ProportionalCosts())

    work()
    return seconds(work)


def peak_memory(market: Market) -> float:
    """The panel and the most that a whole `triage` adds to it, in panels of float64.

    Run in a fresh process, which has no freed memory to reuse. A small run comes first, so that
    loading the compiled kernels is not counted.
    """
    few_dates = market.panel.filter(pl.col("timestamp").rank("dense") <= 2)
    our_triage(Market(market.study_file, few_dates, market.features, market.daily), tradable=True)
    memory = psutil.Process().memory_info
    added = added_bytes(lambda: our_triage(market, tradable=True), lambda: memory().rss, 0.001)
    return 1 + added / (8 * market.panel.height * len(market.features))


def run(market: Market) -> None:
    panel, features = market.panel, market.features
    ours = our_triage(market)
    ic_time, triage_time = seconds(lambda: our_ic(market)), seconds(lambda: our_triage(market))
    name = f"IC series, {len(features)} features"
    report(f"{name} (ml4t-diagnostic)", ic_time, seconds(lambda: peer_ic(panel, features)), 20)
    report(f"{name} (Polars)", ic_time, seconds(lambda: polars_ic(panel, features)), 3)
    peer: list[PeerTriage] = []
    peer_time = seconds(lambda: peer.append(peer_triage(panel, features)))
    report(
        "IC, shapes and redundancy (ml4t-diagnostic, Polars, pandas)", triage_time, peer_time, 30
    )
    trading_time = tradability_seconds(market, ours)
    report("Tradability (against our own IC, shapes and redundancy)", trading_time, triage_time, 1)
    command = [sys.executable, __file__, str(market.study_file)]
    peak = float(subprocess.run(command, check=True, capture_output=True).stdout)
    row("Peak memory of `triage`, the panel included", "", f"{peak:.2f} panels", "", "under 3")
    difference = check_agreement(ours, peer[0])
    row("Largest difference in IC, tests and shapes", "", f"{difference:.1e}", "", "under 1e-9")


if __name__ == "__main__":
    print(peak_memory(load_market(Path(sys.argv[1]))))
