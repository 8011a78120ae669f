"""What the benchmarks share: the market they run on, measuring a call, and printing tables."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import Any, NamedTuple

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
    """timestamp, close and any vix."""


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


class Timed(NamedTuple):
    wall: float
    cpu: float
    result: Any


def timed(work: Callable[..., object], *arguments: object) -> Timed:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work(*arguments)
    return Timed(time.perf_counter() - wall, time.process_time() - cpu, result)


def seconds(work: Callable[[], object], patience: float = 3) -> float:
    """The best of five calls: fewer once `patience` seconds are spent, more within a sixth."""
    times: list[float] = []
    while sum(times) < (patience if len(times) < 5 else patience / 6):
        times.append(timed(work).wall)
    return min(times)


def added_bytes(work: Callable[[], object], in_use: Callable[[], int], every: float) -> int:
    """The most that `in_use` rises during the work, sampled `every` so many seconds."""
    samples, done = [in_use()], Event()

    def watch() -> None:
        while not done.wait(every):
            samples.append(in_use())

    watcher = Thread(target=watch)
    watcher.start()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    return max(*samples, in_use()) - samples[0]


def compare(
    name: str, ours: Callable[[], object], peer: Callable[[], object], target: float
) -> None:
    """Print one table row. Our side is called once first, so that compiling is not timed."""
    ours()
    report(name, seconds(ours), seconds(peer), target)


def report(name: str, ours: float, peer: float, target: float) -> None:
    ratio = peer / ours
    row(name, f"{peer:.3g}", f"{ours:.3g}", f"{ratio:.1f}x", f"{target:g}x{missed(ratio < target)}")


def missed(is_missed: bool) -> str:
    return " (missed)" if is_missed else ""


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
