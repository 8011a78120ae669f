"""Each stage's time as a default study gets wider: `python benchmarks/bench_widths.py`.

Four times the features should cost at most six times the time. Times are CPU seconds.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from yardstick import scratch_runner

from panelgrove.simulation import simulate_market

LIMIT, NAMED_FEATURES, SHOWN = 6, 8, 0.02


def stage_seconds(features: int, firms: int, train: int, folds: int) -> dict[str, float]:
    market = simulate_market(firms, train + 12 * folds + 40, noise=features - NAMED_FEATURES)
    seconds = {}
    with TemporaryDirectory() as folder:
        study_file = market.write(Path(folder), folds=folds, train=train)
        with scratch_runner(study_file) as runner:
            for name in runner.graph.upstream("report"):
                start = time.process_time()
                runner.build_all(name)
                seconds[name] = time.process_time() - start
    return seconds | {"whole study": sum(seconds.values())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--features", nargs="+", type=int, default=[150, 500])
    parser.add_argument("--train", nargs="+", type=int, default=[120, 36])
    parser.add_argument("--firms", type=int, default=300)
    parser.add_argument("--folds", type=int, default=5)
    given = parser.parse_args()
    stage_seconds(20, 100, 36, 2)  # So that imports and compiling are not timed.
    for train in given.train:
        for features in given.features:
            sizes = given.firms, train, given.folds
            narrow, wide = (stage_seconds(width, *sizes) for width in (features, 4 * features))
            print(f"\n| {train} months | {features} features | {4 * features} | ratio |")
            print("|---|---|---|---|")
            for name, seconds in wide.items():
                if seconds >= SHOWN * wide["whole study"]:
                    ratio = seconds / narrow[name]
                    verdict = "" if ratio <= LIMIT else " (missed)"
                    print(
                        f"| {name} | {narrow[name]:.2f} | {seconds:.2f} | {ratio:.1f}x{verdict} |"
                    )


if __name__ == "__main__":
    main()
