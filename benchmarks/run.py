"""The benchmarks, as Markdown tables: `python benchmarks/run.py [SUITE...] [--study FILE]`."""

import argparse
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import cold_run, variant
from harness import load_market

BESIDE_PEERS = ("study", "evaluation", "regimes", "trees", "data")
SUITES = (*BESIDE_PEERS, "scale", "interfaces")


class Markets:
    """Each simulated market is written when first needed, by a process of its own."""

    def __init__(self, folder: Path, reference: Path | None) -> None:
        self.folder, self.reference = folder, reference

    def __getitem__(self, name: str) -> Path:
        if name == "reference" and self.reference is not None:
            return self.reference.resolve()
        study_file = self.folder / name / "study.yaml"
        if not study_file.exists():
            script = Path(__file__).with_name("markets.py")
            subprocess.run([sys.executable, script, name, study_file.parent], check=True)
        return study_file


def heading(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def scale(markets: Markets) -> None:
    heading("market", "seconds", "peak GB")
    folder = markets.folder / "scale"
    for name in ("small", "reference", "tall", "wide", "daily"):
        trees = {} if name == "wide" else {"regressors": "all"}
        study = variant(markets[name], folder, trees=trees)
        cost = cold_run(study, folder / "results")
        print(f"| {name} | {cost.seconds:.1f} | {cost.gigabytes:.1f} |", flush=True)
        shutil.rmtree(folder)


def interfaces(markets: Markets) -> None:
    from bench_interfaces import interface_seconds

    sizes = ("small", "reference", "large")
    columns = [interface_seconds(load_market(markets[size])) for size in sizes]
    heading("seconds", *sizes)
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.2g}' for column in columns)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"Of {', '.join(SUITES)}. Default: all.")
    parser.add_argument("--study", type=Path, help="A study to use as the reference market.")
    parser.add_argument("--keep", type=Path, help="A folder that keeps the simulated markets.")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    with TemporaryDirectory() as scratch:
        markets = Markets(arguments.keep or Path(scratch), arguments.study)
        for suite in arguments.suites or SUITES:
            if suite in BESIDE_PEERS:
                heading(suite, "peer, s", "ours, s", "ratio", "target")
                import_module(f"bench_{suite}").run(load_market(markets["reference"]))
            else:
                {"scale": scale, "interfaces": interfaces}[suite](markets)


if __name__ == "__main__":
    main()
