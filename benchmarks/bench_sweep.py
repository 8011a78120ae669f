"""The CPU time of sweeps of twenty variants, in cold runs of the same study.

python benchmarks/bench_sweep.py STUDY

Each sweep starts from a copy of the study's finished results. Nothing is written beside STUDY.
"""

import argparse
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import cost, variant
from harness import heading, missed, row

from panelgrove.study import load_study

PAPER = ["portfolio.cost_bps=0,5,15,25,50", "portfolio.speed=0.25,0.5,0.75,1"]
FUND = ["fund.capital=1e7,3e7,2e8,5e8,1e9", "fund.max_position=0.01,0.02,0.03,0.05"]
MODEL = ["trees.max_depth=1,2,4,5", "trees.min_samples=50,200,400,800,1600"]


def cpu_seconds(*arguments: object) -> float:
    return cost("panelgrove", *arguments).cpu_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    study = parser.parse_args().study
    portfolio = FUND if load_study(study).has_fund else PAPER
    with TemporaryDirectory() as name:
        # The first run compiles the kernels.
        for folder in ("warm", "cold"):
            cold = cpu_seconds("run", variant(study, Path(name, folder, "study")))
        heading("work", "CPU seconds", "cold studies", "target")
        row("A cold study", f"{cold:.1f}", 1, "")
        for kind, options, target in (("portfolio", portfolio, 2), ("model", MODEL, 8)):
            copy = shutil.copytree(Path(name, "cold"), Path(name, kind)) / "study" / "study.yaml"
            spent = cpu_seconds("sweep", copy, *(f"--vary={option}" for option in options))
            ratio = f"{spent / cold:.1f}{missed(spent >= target * cold)}"
            row(f"Twenty variants of the {kind}", f"{spent:.1f}", ratio, f"under {target}")


if __name__ == "__main__":
    main()
