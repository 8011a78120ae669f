"""All folds of `frontier` beside LightGBM's: `python benchmarks/bench_frontier.py STUDY...`.

Both fit on one thread from the same prepared folds, and predict the validation rows.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from harness import heading, report, timed
from yardstick import YARDSTICK, YARDSTICK_LABEL, scratch_runner

from panelgrove.assets.models import market_states
from panelgrove.cache.ranked import StoredPanel
from panelgrove.cache.runner import Runner
from panelgrove.models import FrontierModel, PanelModel, fit_fold
from panelgrove.models.own import as_model
from panelgrove.numerics.parallel import as_worker
from panelgrove.panel.fold import Fold, read_folds
from panelgrove.panel.panel import Panel
from panelgrove.study.models import ClassModel

TARGET = 10


def folds(runner: Runner) -> Iterator[tuple[Panel, Fold]]:
    regimes = ["regime_probabilities"] if "regime_probabilities" in runner.graph else []
    runner.build_all("fold_triage", *regimes)
    stored = StoredPanel.of(runner.require("labeled_panel"), runner.study)
    for fold in read_folds(runner.require("folds").read("folds")):
        triage, *daily = (runner.require(n, [fold.fold]).read(n) for n in ("fold_triage", *regimes))
        states = None
        if daily:
            features = runner.require("market_features").read("market_features")
            decisions = fold.decision_times(stored.calendar)
            states, _ = market_states(features, daily[0], decisions, runner.study)
        panel = stored.load(fold.train_start, fold.val_end)
        yield panel.replace(ledger=triage, market=states), fold


def fit_and_predict(model: PanelModel, panel: Panel, fold: Fold) -> None:
    fit_fold({"model": model}, panel, fold).predictions("model")


def time_folds(study_file: Path) -> None:
    with scratch_runner(study_file) as runner, as_worker():
        peer = as_model(ClassModel.model_validate(YARDSTICK).build(), fit_label=YARDSTICK_LABEL)
        times = [
            [timed(fit_and_predict, model, *data).cpu for model in (FrontierModel(), peer)]
            for data in folds(runner)
        ]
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
