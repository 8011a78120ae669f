"""The audit: replace everything that was not yet known at a cut, rerun, and see what moves."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from panelgrove.assets.graph import study_stages
from panelgrove.audit.comparison import first_difference
from panelgrove.audit.scrambling import write_scrambled
from panelgrove.cache.entry import Entry
from panelgrove.cache.runner import Runner
from panelgrove.errors import GuardError
from panelgrove.records.holdout import HoldoutRecord
from panelgrove.study import Study, load_study

BLIND_SPOT = (
    "It cannot see a leak that is already inside your features, such as a figure dated before it "
    "was public, nor a wrong label.timing."
)

log = logging.getLogger(__name__)

View = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Finding:
    cut: str
    tables: int
    problem: str | None

    @property
    def passed(self) -> bool:
        return self.problem is None

    def __str__(self) -> str:
        return f"{self.cut}: {self.problem or f'all {self.tables} tables are the same'}."


def audit_study(study_file: Path, folder: Path, fold: int = 0) -> list[Finding]:
    """Run the study's own stages three times in scratch folders. No result is shown or kept."""
    study = load_study(study_file)
    study.fold_numbers(fold)
    record = HoldoutRecord(study_file, folder)
    folder.mkdir(parents=True, exist_ok=True)
    with _scratch_run(study, folder, record) as real:
        log.info("Running the study as it is.")
        stages = [s.name for s in real.stages.values() if s.needs and s.group != "publishing"]
        real.build_all(*stages)
        return [_cut_at_seal(real, stages), _cut_in_fold(real, fold)]


def _cut_at_seal(real: Runner, stages: list[str]) -> Finding:
    seal = real.require("folds").read("seal").item()
    tables = [
        (stage, fold, table, _development if table == "row_accounting" else None)
        for stage in stages
        for fold in real.folds_of(stage)
        for table in real.require(stage, fold).tables
    ]
    with _scrambled_run(real, seal - timedelta(days=1)) as other:
        problem = _rerun(other, stages, None) or _first_moved(real, other, tables)
    return Finding(f"Cut at the seal, {seal}", len(tables), problem)


def _cut_in_fold(real: Runner, fold: int) -> Finding:
    window = real.require("folds").read("folds").row(fold, named=True)
    inside = pl.col("timestamp").is_between(window["val_start"], window["val_end"])
    decisions = real.require("folds").read("calendar").filter(inside)["decision_time"]
    cut = decisions[(len(decisions) - 1) // 2]
    views: dict[tuple[str, str], View | None] = {
        ("fold_triage", "fold_triage"): None,
        ("regime_probabilities", "regime_models"): None,
        ("regime_probabilities", "regime_probabilities"): (
            lambda table: table.filter(pl.col("timestamp") <= cut)
        ),
        ("regime_designs", "regime_importances"): None,
        ("panel_trees", "fitted_models"): None,
        ("panel_trees", "predictions"): (
            lambda table: table.filter(pl.col("decision_time") <= cut).drop("label")
        ),
    }
    tables = [(s, fold, table, view) for (s, table), view in views.items() if s in real.stages]
    with _scrambled_run(real, cut) as other:
        problem = _rerun(other, [stage for stage, *_ in tables], [fold])
        problem = problem or _first_moved(real, other, tables)
        if not (problem or _first_moved(real, other, [("panel_trees", fold, "predictions", None)])):
            problem = "nothing after the cut changed either, so this audit shows nothing"
    return Finding(f"Cut inside fold {fold}'s validation window, {cut}", len(tables), problem)


def _development(accounting: pl.DataFrame) -> pl.DataFrame:
    return accounting.filter(pl.col("reason").str.starts_with("development"))


def _rerun(runner: Runner, stages: list[str], folds: list[int] | None) -> str | None:
    try:
        runner.build_all(*stages, folds=folds)
    except GuardError as error:
        return f"a check failed. {error}"
    return None


def _first_moved(
    real: Runner, other: Runner, tables: Sequence[tuple[str, int | None, str, View | None]]
) -> str | None:
    for stage, fold, table, view in tables:
        difference = _difference(real.require(stage, fold), other.require(stage, fold), table, view)
        if difference is not None:
            return f"table {table}{'' if fold is None else f' of fold {fold}'}, {difference}"
    return None


def _difference(real: Entry, other: Entry, table: str, view: View | None) -> str | None:
    if real.tables[table].digest == other.tables[table].digest:
        return None
    frames = real.read(table), other.read(table)
    return first_difference(*(frames if view is None else map(view, frames)))


@contextmanager
def _scratch_run(study: Study, parent: Path, record: HoldoutRecord) -> Iterator[Runner]:
    with (
        TemporaryDirectory(prefix=".audit-", dir=parent) as scratch,
        Runner(study, study_stages(study), Path(scratch), record) as runner,
    ):
        yield runner


@contextmanager
def _scrambled_run(real: Runner, cut: date) -> Iterator[Runner]:
    log.info("Running it again, with everything not known by %s replaced.", cut)
    inputs = real.store.scratch()
    with _scratch_run(write_scrambled(real.study, cut, inputs, 0), inputs, real.record) as runner:
        yield runner
