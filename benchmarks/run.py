"""The benchmarks, as Markdown tables: `python benchmarks/run.py [SUITE...] [--study FILE]`."""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import Cost, cold_run, variant
from harness import heading, load_market, missed, row
from markets import BARS, MONTHLY

from panelgrove.study import load_study

BESIDE_PEERS = ("study", "evaluation", "regimes", "trees", "data")
INPUTS = {
    "scale": ("small", "reference", "tall", "wide", "daily"),
    "interfaces": ("small", "reference", "large"),
}
SUITES = (*BESIDE_PEERS, *INPUTS)
SMALL_SECONDS, TALL_RATIO = 4, 12


class Markets:
    """Each simulated market is written when first needed, by a process of its own."""

    def __init__(self, folder: Path, reference: Path | None) -> None:
        self.folder, self.reference = folder, reference

    def __getitem__(self, name: str) -> Path:
        if name == "reference" and self.reference is not None:
            return self.reference.resolve()
        return self._written(name, "study.yaml")

    def bars(self, name: str) -> Path:
        return self._written(name, BARS)

    def _written(self, name: str, file: str) -> Path:
        path = self.folder / name / file
        if not path.exists():
            script = Path(__file__).with_name("markets.py")
            subprocess.run([sys.executable, script, name, path], check=True)
        return path


def scale(markets: Markets, names: Sequence[str]) -> None:
    """A cold run with default settings on each market."""
    folder, costs = markets.folder / "scale", {}

    def run(name: str) -> Cost:
        cost = cold_run(variant(markets[name], folder), folder / "results")
        shutil.rmtree(folder)
        return cost

    run("small")  # So that compiling is not timed.
    heading("market", "seconds", "peak GB", "target")
    for name in names:
        cost = costs[name] = run(name)
        target = f"under {SMALL_SECONDS} s{missed(cost.seconds >= SMALL_SECONDS)}"
        row(name, f"{cost.seconds:.1f}", f"{cost.gigabytes:.1f}", target if name == "small" else "")
    if {"reference", "tall"} <= costs.keys() and markets.reference is None:
        ratio = costs["tall"].seconds / costs["reference"].seconds
        target = f"at most {TALL_RATIO}x{missed(ratio > TALL_RATIO)}"
        row("ten times the rows: tall over reference", f"{ratio:.1f}x", "", target)


def interfaces(
    markets: Markets, names: Sequence[str], real: Path | None, prices: Path | None
) -> None:
    import bench_interfaces

    inputs = {name: (markets[name], markets.bars(name)) for name in names}
    if real is not None:
        inputs[load_study(real).name] = real.resolve(), prices and prices.resolve()
    bench_interfaces.run(inputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"Of {', '.join(SUITES)}. Default: all.")
    parser.add_argument("--study", type=Path, help="A study to use as the reference market.")
    parser.add_argument("--keep", type=Path, help="A folder that keeps the simulated markets.")
    parser.add_argument(
        "--inputs",
        nargs="*",
        choices=(*MONTHLY, "daily"),
        help="The simulated markets of scale and interfaces.",
    )
    parser.add_argument("--real", type=Path, help="A study that interfaces times as well.")
    parser.add_argument("--prices", type=Path, help="A file of daily bars to go with --real.")
    arguments = parser.parse_args()
    suites = arguments.suites or SUITES
    if unknown := set(suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    if "interfaces" in suites and "daily" in (arguments.inputs or ()):
        parser.error("interfaces takes monthly markets")
    with TemporaryDirectory() as scratch:
        markets = Markets((arguments.keep or Path(scratch)).resolve(), arguments.study)
        for suite in suites:
            names = INPUTS.get(suite, ()) if arguments.inputs is None else arguments.inputs
            if suite == "scale":
                scale(markets, names)
            elif suite == "interfaces":
                interfaces(markets, names, arguments.real, arguments.prices)
            else:
                heading(suite, "peer, s", "ours, s", "ratio", "target")
                import_module(f"bench_{suite}").run(load_market(markets["reference"]))


if __name__ == "__main__":
    main()
