"""The record of trials: a JSON file for each, in a folder beside the study file.

A file is named by its content and appears in one step, so kills and other runs cannot damage the
record, and two copies of it merge by copying files.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from panelgrove.cache.code import package_digest
from panelgrove.cache.digest import value_digest
from panelgrove.cache.durable import write_durably
from panelgrove.cache.location import Location
from panelgrove.cache.runner import Runner
from panelgrove.cache.settings import settings_digest, settings_in_force, settings_values
from panelgrove.cache.sources import RESULT_KEYS, stamp
from panelgrove.errors import InputError
from panelgrove.records.events import Event, lock, present_event, same_labels
from panelgrove.records.finished import flat_settings
from panelgrove.records.holdout import writable
from panelgrove.study import Study

SUFFIX = ".trials"
_KEYS = [key for key in RESULT_KEYS if key != "live"]
_FILE = re.compile(r"[0-9a-f]{16}\.json")


class Series(BaseModel, frozen=True):
    """One model of a trial: its validation figures, and its tested return by date."""

    model: str
    ic_mean: float | None = None
    source: Literal["fund", "paper"] | None = None
    basis: str | None = None
    annual_return: float | None = None
    sharpe: float | None = None
    sharpe_net: float | None = None
    p_value: float | None = None
    p_holm: float | None = None
    earned: list[date] = []
    returns: list[float] = []


class Trial(BaseModel, frozen=True):
    """What one run tried and saw on development data."""

    format: Literal[1] = 1
    run: Event
    """When it first ran, and on which data, as the holdout record says it."""
    inputs: str
    """A digest of the settings, files and code, by which a sweep knows what it has done."""
    settings: dict[str, str]
    settings_digest: str
    label_digest: str
    span: int
    """The periods over which one value of a series was earned."""
    whole: bool
    """False if the run stopped short of the return that the study tests."""
    models: list[Series]
    features: dict[str, float | None]
    candidates: dict[str, float | None]
    """Like `features`: each one's p-value."""

    @cached_property
    def name(self) -> str:
        """A digest of the settings and the results, which rounding errors do not change."""
        series = [(s.model, s.earned, _rounded([s.ic_mean, *s.returns])) for s in self.models]
        tests = sorted(zip(self.features, _rounded(self.features.values()), strict=True))
        return value_digest([self.settings_digest, series, tests])[:16]

    def __str__(self) -> str:
        """What a stage's state counts of it."""
        return f"{self.name} {self.candidates}"


def _rounded(values: Iterable[float | None]) -> list[str | None]:
    return [None if value is None else f"{value:z.7f}" for value in values]


class TrialRecord:
    """A study's trials. The results folder takes them while the study's own is read-only.

    Example:
        >>> TrialRecord(Location.of("never_run.yaml", None)).own()
        []
    """

    def __init__(self, location: Location) -> None:
        self.folder = location.study_file.with_name(location.study_file.stem + SUFFIX)
        self.spare = location.folder / self.folder.name

    def own(self) -> list[Trial]:
        """Every run that this study recorded, the oldest first."""
        return _in_order([*_read_folder(self.folder), *_read_folder(self.spare)])

    def add(self, trial: Trial) -> None:
        """Record a trial. One that is run again keeps its time, and any tests of candidates."""
        home = self.folder if self.folder.is_dir() else self.folder.parent
        path = (self.folder if writable(home) else self.spare) / f"{trial.name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        with lock(path):
            kept = next((each for each in self.own() if each.name == trial.name), None)
            if kept is not None:
                run = trial.run.model_copy(update={"time": kept.run.time})
                candidates = kept.candidates | trial.candidates
                trial = trial.model_copy(update={"run": run, "candidates": candidates})
            if kept is None or trial.model_dump() != kept.model_dump():
                write_durably(path, trial.model_dump_json().encode())

    def search(self, present: Trial) -> list[Trial]:
        """The trials on the same data as `present`, which is among them, the oldest first.

        Those of other studies count if they lie beside this one, or beside its data.
        """
        home = self.folder.parent
        label = (home / (present.run.label_file or "")).resolve()
        folders = {self.folder, self.spare}
        folders |= {path for place in (home, label.parent) for path in place.glob(f"*{SUFFIX}")}
        found = []
        for folder in sorted(folders):
            start = home if folder == self.spare else folder.parent
            for trial in _read_folder(folder):
                same_file = (start / (trial.run.label_file or "")).resolve() == label
                found += [trial] if _same_data(present, trial, same_file) else []
        trials: list[Trial] = []
        for trial in _in_order(found):
            _place(trial, trials)
        if all(trial.name != present.name for trial in trials):
            _place(present, trials, present=True)
        return trials


def _place(trial: Trial, trials: list[Trial], present: bool = False) -> None:
    """Add a trial to `trials`, or let it replace the one that it repeats.

    Finishing a partial run is no new trial, and nor is running one again as the seal rolls.
    """
    for at, other in reversed(list(enumerate(trials))):
        if other.settings_digest != trial.settings_digest:
            continue
        # A run that stopped short of the ledger names no feature.
        names = other.features.keys(), trial.features.keys()
        same_names = names[0] == names[1] or not all(names)
        rolled = same_names and other.run.seal != trial.run.seal
        if not present and (_is_part(trial, other) or (rolled and other.whole > trial.whole)):
            return
        if rolled or _is_part(other, trial):
            trials[at] = trial
            return
    trials.append(trial)


def _is_part(part: Trial, whole: Trial) -> bool:
    """Whether a partial run saw nothing that the other did not. A fund stands for its paper."""

    def seen(trial: Trial) -> set[tuple[object, ...]]:
        returns = (s for s in trial.models if s.source == "fund" or not funded)
        figures = [("ic", s.model, s.ic_mean) for s in trial.models]
        figures += [("return", s.model, s.annual_return) for s in returns]
        figures += [("feature", *test) for test in trial.features.items()]
        return {figure for figure in figures if figure[-1] is not None}

    funded = any(series.source == "fund" for series in whole.models)
    return not part.whole and seen(part) <= seen(whole)


def _same_data(one: Trial, other: Trial, same_file: bool) -> bool:
    """Whether two trials read the same data. Labels made differently are judged by their file."""
    ours, theirs = one.run, other.run
    return (
        ours.data_digest == theirs.data_digest != "incomplete"
        or ours.label_mark == theirs.label_mark
        or (same_file and one.label_digest != other.label_digest)
        or same_labels(ours.label_sample or "", theirs.label_sample or "")
    )


def _in_order(trials: list[Trial]) -> list[Trial]:
    return list({trial.name: trial for trial in sorted(trials, key=_age)}.values())


def _age(trial: Trial) -> tuple[object, ...]:
    return trial.run.time, trial.name


def _read_folder(folder: Path) -> list[Trial]:
    paths = (path for path in folder.glob("*.json") if _FILE.fullmatch(path.name))
    return [_read(path, stamp(path)) for path in paths]


@lru_cache(maxsize=4096)
def _read(path: Path, _stamp: object) -> Trial:
    try:
        return Trial.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(
            f"The trial {path} is damaged, or from a later panelgrove. Upgrade, or restore it from "
            "version control or a backup. Deleting it would flatter the other trials."
        ) from error


def trial_inputs(runner: Runner) -> str:
    """A digest of all that the runner's trial depends on."""
    estimators = runner.estimators.digest(settings_values(runner.study, _KEYS))
    return value_digest([runner.identity(), estimators, package_digest()])


def present_trial(runner: Runner, returns_of: Runner | None = None) -> Trial | None:
    """What is current of the study, or None if nothing has been tested.

    Args:
        runner: The study's runner.
        returns_of: One that holds the same fund, made more cheaply.
    """

    def table(name: str, holder: Runner = runner) -> pl.DataFrame:
        maker = holder.graph.makers.get(name)
        entry = holder.current(maker) if maker else None
        return pl.DataFrame() if entry is None else entry.read(name).fill_nan(None)

    def p_values(rows: pl.DataFrame) -> dict[str, float | None]:
        """A suspected leak has no `fdr_p`, and its p-value would lower the bar for the others."""
        return {r["feature"]: None if r["fdr_p"] is None else r["p_value"] for r in rows.to_dicts()}

    study, holder = runner.study, returns_of or runner
    funded = table("fund_scores", holder).height > 0
    kind, holder = ("fund", holder) if funded else ("portfolio", runner)
    scores, dated = table(f"{kind}_scores", holder), table(f"{kind}_returns", holder)
    ics = {row["model"]: row["ic_mean"] for row in table("model_scores").to_dicts()}
    models = {model: Series(model=model, ic_mean=ic) for model, ic in ics.items()}
    for row in scores.to_dicts():
        model, basis = row["model"], row["basis"]
        column = "active" if funded else basis
        rows = dated.filter(model=model).drop_nulls([column, "earned"]).sort("earned")
        models[model] = Series(
            ic_mean=ics.get(model),
            source="fund" if funded else "paper",
            annual_return=row[f"annual_{basis}"],
            sharpe=row["information_ratio" if funded else f"sharpe_{basis}"],
            earned=rows["earned"].to_list(),
            returns=rows[column].to_list(),
            **{key: row[key] for key in ("model", "basis", "sharpe_net", "p_value", "p_holm")},
        )
    features = p_values(table("triage_ledger"))
    if not models and not features:
        return None
    unfunded = not study.has_fund or (returns_of or runner).is_current("fund_scores")
    marked = "returns" in runner.require("labeled_panel").tables
    return Trial(
        run=present_event(runner),
        inputs=trial_inputs(runner),
        settings=_settings(study),
        settings_digest=settings_digest(study, _KEYS),
        label_digest=settings_digest(study, ["label", "panel.frequency", "prices"]),
        span=1 if marked else study.label.horizon,
        whole=bool(features and ics and scores.width and unfunded),
        models=list(models.values()),
        features=features,
        candidates=p_values(table("candidate_verdicts")),
    )


def _settings(study: Study) -> dict[str, str]:
    return flat_settings(settings_in_force(study, include=set(_KEYS), by_alias=True))


@dataclass(frozen=True)
class Search:
    """Several trials on the same data, and the one among them that has the study's settings."""

    trials: list[Trial]
    current: Trial

    def __str__(self) -> str:
        """What a stage's state counts of it: the returns, which finishing a run does not change."""
        tested = [[(s.model, s.p_value, s.p_holm) for s in trial.models] for trial in self.trials]
        return f"{self.trials.index(self.current)} {tested}"


def recorded_search(runner: Runner) -> Search | None:
    """The search around the last trial of these settings, or None if that trial stands alone.

    It is read from the record, so no stage need be current.
    """
    record, digest = TrialRecord(runner.location), settings_digest(runner.study, _KEYS)

    def last_tested(trials: list[Trial]) -> Trial | None:
        own = (trial for trial in reversed(trials) if trial.settings_digest == digest)
        return next((trial for trial in own if any(s.returns for s in trial.models)), None)

    if (last := last_tested(record.own())) is None:
        return None
    trials = record.search(last)
    return Search(trials, last_tested(trials) or last) if len(trials) > 1 else None


def keep_trial(runner: Runner) -> None:
    """Record what is current of the study."""
    if (trial := present_trial(runner)) is not None:
        TrialRecord(runner.location).add(trial)
