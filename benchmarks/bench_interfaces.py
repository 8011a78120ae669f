"""The seconds of every command and public function, with a column for each input."""

import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from bench_prices import study_bars
from command_calls import Workspace, price_commands, standalone_commands, study_commands
from commands import cold_run, variant
from harness import heading, load_market, row, seconds
from library_calls import price_calls, study_calls

PATIENCE = 0.3
"""A function that takes longer than this is called once."""


def column(study_file: Path, bars: Path | None, first: bool) -> dict[str, float]:
    """The first input also pays for compiling and importing, in a pass that is not timed."""
    market = load_market(study_file)
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        space = Workspace.of(market, folder / "study")
        if first:
            cold_run(variant(study_file, folder / "warm"), folder / "warm" / "results")
        times = {name: cost.seconds for name, cost in study_commands(space)}
        calls = list(study_calls(market, space))
        if bars is not None:
            prices = folder / "prices.yaml"
            times |= {name: cost.seconds for name, cost in price_commands(bars, prices)}
            calls += price_calls(*study_bars(prices))
        if first:
            times |= dict(standalone_commands(space))
            for _, call in calls:
                call()
        return times | {name: seconds(call, PATIENCE) for name, call in calls}


def run(inputs: Mapping[str, tuple[Path, Path | None]]) -> None:
    """Each input is a study file, and any file of daily bars."""
    columns: list[dict[str, float]] = []
    for name, files in inputs.items():
        print(f"Timing {name}.", file=sys.stderr)
        columns.append(column(*files, first=not columns))
    heading("seconds", *inputs)
    for name in dict.fromkeys(name for times in columns for name in times):
        row(name, *(_figure(times[name]) if name in times else "" for times in columns))


def _figure(taken: float) -> str:
    return f"{taken:.1f}" if taken >= 1 else f"{taken:.3f}" if taken >= 0.0005 else "<0.001"
