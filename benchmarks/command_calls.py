"""Every command, each timed once in a process of its own."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from commands import Cost, cold_run, cost, variant
from harness import Market

from panelgrove.study import load_study

Costs = Iterator[tuple[str, Cost]]
panelgrove = partial(cost, "panelgrove")


@dataclass(frozen=True)
class Workspace:
    """Copies of a study file, so that the holdout that is opened is not the study's own."""

    study: Path
    results: Path
    extended: Path
    """The study with a joined file, a universe, a candidate and factors."""
    extended_results: Path
    factors: Path

    @classmethod
    def of(cls, market: Market, folder: Path) -> "Workspace":
        study = variant(market.study_file, folder)
        panel, rng = load_study(study).panel, np.random.default_rng(0)
        keys = pl.read_parquet(panel.path, columns=["timestamp", "symbol"])
        joined, factors = folder / "joined.parquet", folder / "factors.parquet"
        keys.with_columns(joined=rng.normal(size=keys.height)).write_parquet(joined)
        dates = keys["timestamp"].unique().sort()
        returns = {name: rng.normal(0.005, 0.04, len(dates)) for name in ("market", "SMB", "HML")}
        dates.to_frame().with_columns(**returns).write_parquet(factors)
        section = panel.model_dump(mode="json", exclude_defaults=True)
        extended = variant(
            study,
            folder / "extended",
            panel=section | {"join": [{"path": str(joined)}]},
            universe={"where": "joined > -2"},
            candidates=["joined"],
            factors={"path": str(factors)},
        )
        return cls(study, folder / "results", extended, extended.with_name("results"), factors)


def study_commands(space: Workspace) -> Costs:
    at, folder = (space.study, "--out", space.results), space.study.parent
    study = load_study(space.study)
    files = filter(None, (study.panel.path, study.label.path))
    yield "`panelgrove init`", panelgrove("init", *files, "--out", folder / "proposed.yaml")
    yield "`panelgrove run`, cold", cold_run(space.study, space.results)
    yield "`panelgrove run`, unchanged", panelgrove("run", *at)
    variables = {
        "PANELGROVE_STUDY": str(space.study),
        "PANELGROVE_OUT": str(folder / "by_dagster"),
        "DAGSTER_HOME": str(space.results / "dagster"),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    job = ("job", "execute", "-m", "panelgrove.definitions", "-j", "study")
    yield "`dagster job execute`, cold", cost("dagster", *job, variables=variables)
    yield (
        "`panelgrove run`, cold, with a joined file, a universe, a candidate and factors",
        cold_run(space.extended, space.extended_results),
    )
    yield "`panelgrove compare`", panelgrove("compare", space.results, space.extended_results)
    costs = ("--vary", "portfolio.cost_bps=0,5,20,40")
    yield "`panelgrove sweep`, four costs", panelgrove("sweep", *at, *costs)
    yield "`panelgrove trials`", panelgrove("trials", *at)
    yield "`panelgrove audit`", panelgrove("audit", *at)
    yield "`panelgrove holdout`", panelgrove("holdout", *at, "--reason", "benchmark")
    yield "`panelgrove score`", panelgrove("score", *at)


def price_commands(bars: Path, study: Path) -> Costs:
    yield "`panelgrove init`, daily prices", panelgrove("init", bars, "--out", study)
    yield "`panelgrove run`, cold, daily prices", cold_run(study, study.with_name("prices"))
    at = study, "--out", study.with_name("prices")
    yield "`panelgrove score`, daily prices to orders", panelgrove("score", *at)


def standalone_commands(space: Workspace) -> Iterator[tuple[str, float]]:
    """The seconds of those that read no input's rows."""
    yield "`panelgrove --help`", panelgrove("--help").seconds
    yield "`panelgrove demo`", panelgrove("demo", "--out", space.study.with_name("demo")).seconds
    nothing_compiled = {"NUMBA_CACHE_DIR": str(space.study.with_name("kernels"))}
    first = panelgrove("demo", "--out", space.study.with_name("first"), variables=nothing_compiled)
    yield "`panelgrove demo`, the first after installing", first.seconds
    yield "`panelgrove ui`, until it answers", _ui_seconds(space)


def _ui_seconds(space: Workspace) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ("ui", space.study, "--out", space.results, "--port", str(port))
    command, start = [sys.executable, "-m", "panelgrove", *options], time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        answered = any("The UI is at" in line for line in server.stderr)
        taken = time.perf_counter() - start
        server.terminate()
        server.communicate()
    if not answered:
        raise RuntimeError("The UI did not start.")
    return taken
