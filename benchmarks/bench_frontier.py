"""All folds of `frontier` beside LightGBM's: `python benchmarks/bench_frontier.py STUDY...`.

Both fit on one thread from the same prepared folds, and predict the validation rows.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import heading, report, timed
from yardstick import YARDSTICK, YARDSTICK_LABEL, scratch_runner

from panelgrove.assets.models import market_states
from panelgrove.cache.ranked import load_ranked
from panelgrove.cache.runner import Runner
from panelgrove.models.fitting import fit_model
from panelgrove.models.preparation import FoldData, PreparedFold
from panelgrove.numerics.parallel import as_worker
from panelgrove.panel.fold import read_folds
from panelgrove.study import Study
from panelgrove.study.models import ClassModel

TARGET = 10


def folds(runner: Runner) -> Iterator[FoldData]:
    regimes = ["regime_probabilities"] if "regime_probabilities" in runner.graph else []
    runner.build_all("fold_triage", *regimes)
    panel = runner.require("labeled_panel")
    for fold in read_folds(runner.require("folds").read("folds")):
        triage, *daily = (runner.require(n, [fold.fold]).read(n) for n in ("fold_triage", *regimes))
        states = None
        if daily:
            features = runner.require("market_features").read("market_features")
            decisions = fold.decision_times(panel.read("calendar"))
            states, _ = market_states(features, daily[0], decisions, runner.study)
        yield FoldData(load_ranked(panel, fold.train_start, fold.val_end), fold, triage, states)


def fit_and_predict(model: str | ClassModel, study: Study, data: FoldData) -> None:
    prepared = PreparedFold(data, study)
    fitted, _ = fit_model(model, prepared)
    fitted.predict_columns(prepared.columns(prepared.validation), len(prepared.validation_rows))


def time_folds(study_file: Path) -> None:
    with scratch_runner(study_file) as runner, as_worker():
        theirs = runner.study.model_copy(update={"fit_label": YARDSTICK_LABEL})
        ours = partial(fit_and_predict, "frontier", runner.study)
        peer = partial(fit_and_predict, ClassModel.model_validate(YARDSTICK), theirs)
        times = [(timed(ours, data).cpu, timed(peer, data).cpu) for data in folds(runner)]
    report(str(study_file), *map(sum, zip(*times, strict=True)), TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="+", type=Path, help="Study files.")
    studies = parser.parse_args().studies
    heading("all folds", "LightGBM, CPU s", "frontier, CPU s", "ratio", "target")
    for study_file in studies:
        time_folds(study_file)


if __name__ == "__main__":
    main()
