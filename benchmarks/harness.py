"""What the benchmarks share: the market they run on, and timing two functions side by side."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from panelgrove.study import load_study


@dataclass(frozen=True)
class Market:
    """The development rows of a study with clean Parquet files and a forward label."""

    study_file: Path
    panel: pl.DataFrame
    """timestamp, symbol, the features and label."""
    features: list[str]
    daily: pl.DataFrame
    """timestamp, close and vix."""


def load_market(study_file: Path) -> Market:
    study = load_study(study_file)
    keys = ["timestamp", "symbol"]
    panel = pl.read_parquet(study.panel.path)
    if study.label.path is not None:
        panel = panel.join(pl.read_parquet(study.label.path), on=keys)
    known = pl.col("timestamp").dt.offset_by("1mo").dt.month_end()
    panel = panel.rename({study.label.column: "label"}).filter(known < study.holdout.start)
    features = [c for c in panel.columns if c not in (*keys, "label", study.panel.group)]
    daily = pl.read_parquet(study.market.path).filter(pl.col("timestamp") < study.holdout.start)
    return Market(study_file, panel.sort(keys).rechunk(), features, daily)


def seconds(work: Callable[[], object]) -> float:
    """The best of five calls: fewer if they take over three seconds, and more if under a half."""
    times: list[float] = []
    while sum(times) < (3 if len(times) < 5 else 0.5):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def compare(
    name: str, ours: Callable[[], object], peer: Callable[[], object], target: float
) -> None:
    """Print one table row. Our side is called once first, so that compiling is not timed."""
    ours()
    report(name, seconds(ours), seconds(peer), target)


def report(name: str, ours: float, peer: float, target: float) -> None:
    ratio = peer / ours
    verdict = "" if ratio >= target else " (missed)"
    print(f"| {name} | {peer:.3g} | {ours:.3g} | {ratio:.1f}x | {target:g}x{verdict} |", flush=True)
